package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"entry/internal/cli"
	"entry/internal/procenv"
	"entry/internal/supervisor"
	"entry/internal/supervisor/control"
)

func newStatusCommand([]procenv.Var) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "List the services of the running init", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(*cobra.Command, []string) error {
		services, err := askStatus()
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(services)
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "SERVICE\tSTATE\tHEALTH\tPID\tUP\tRESTARTS\tLAST EXIT")
		for _, s := range services {
			pid, up, exit := "-", "-", "-"
			if s.Pid != 0 {
				pid, up = strconv.Itoa(s.Pid), (time.Duration(s.Uptime) * time.Second).String()
			}
			if s.ExitCode != nil {
				exit = strconv.Itoa(*s.ExitCode)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%s\n",
				cli.Printable(s.Name), s.State, cmp.Or(s.Health, "-"), pid, up, s.Restarts, exit)
		}
		return table.Flush()
	}
	return cmd
}

func newHealthCommand([]procenv.Var) *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if each service is up and healthy, else 1",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			services, err := askStatus()
			if err != nil {
				return cli.WithCode(1, err) // the only failure that HEALTHCHECK defines
			}
			for _, s := range services {
				if fault := supervisor.Fault(s); fault != "" {
					fmt.Printf("%s is %s\n", cli.Printable(s.Name), fault)
					err = cli.Status(1)
				}
			}
			return err
		},
	}
}

// askStatus returns the services of the running init.
func askStatus() ([]control.Service, error) {
	client, err := control.FindInit()
	if err != nil {
		return nil, err
	}
	reply, err := client.Ask(control.Request{Verb: control.GetStatus})
	return append([]control.Service{}, reply.Services...), err
}
