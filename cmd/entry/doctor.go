package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"entry/internal/cli"
	"entry/internal/doctor"
	"entry/internal/procenv"
)

func newDoctorCommand(env []procenv.Var) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [--json]",
		Short: "Look for leaks from a child's position",
		Long:  "Reports the secrets that this process can reach and was not granted: names and places, never values. Exits 1 on a finding.",
		Args:  cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		report := doctor.Examine(env)
		if *asJSON {
			err = printJSON(report)
		} else {
			_, err = fmt.Print(report)
		}
		if err == nil && len(report.Findings) > 0 {
			return cli.Status(1)
		}
		return err
	}
	return cmd
}
