package main

import (
	"time"

	"github.com/spf13/cobra"

	"entry/internal/cli"
	"entry/internal/cli/companion"
	"entry/internal/procenv"
)

func newInstallCommand([]procenv.Var) *cobra.Command {
	return &cobra.Command{
		Use:   "install DIR",
		Short: "Copy entry and its companions into a folder",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			missing, err := companion.Install(args[0])
			if len(missing) > 0 {
				var log cli.Log
				log.Notef("installed", "installed without %s, not found beside entry or on PATH", cli.List(missing))
				log.Flush(time.Second)
			}
			return err
		},
	}
}
