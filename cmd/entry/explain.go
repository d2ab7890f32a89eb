package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"entry/internal/cli"
	"entry/internal/config"
	"entry/internal/plan"
	"entry/internal/procenv"
	"entry/internal/provision"
	"entry/internal/supervisor/workload"
)

func newExplainCommand(env []procenv.Var) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags]",
		Short: "List each variable's verdict and rule, never a value",
		Long:  "Takes the init's flags, and shows what its command would get.",
		Args:  cobra.NoArgs,
	}
	asJSON, flags := cmd.Flags().Bool("json", false, "print JSON"), config.Flags(cmd.Flags())
	cmd.RunE = func(*cobra.Command, []string) error {
		_, store, err := loadStore(env, flags)
		if err != nil {
			return err
		}
		rows, err := explain(store)
		if err != nil {
			return cli.Mask(err, store.Secrets())
		}
		if *asJSON {
			return printJSON(rows)
		}
		out := bufio.NewWriter(os.Stdout)
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tVERDICT\tRULE")
		for _, row := range rows {
			if len(row.Grants) > 0 {
				row.Rule += "; granted to " + strings.Join(row.Grants, ", ")
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", cli.Printable(row.Name), row.Verdict, cli.Printable(row.Rule))
		}
		return cmp.Or(table.Flush(), out.Flush())
	}
	return cmd
}

// explain makes the init's plans and checks, and so fails where the init would.
func explain(store *provision.Store) ([]plan.Explanation, error) {
	container, err := store.Resolver().Container([]string{"COMMAND"})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(workload.Check(store, container), workload.CheckConfinement(container)); err != nil {
		return nil, err
	}
	return store.Resolver().Explain(container), nil
}

// loadStore reads the settings and the secrets as the init would.
func loadStore(env []procenv.Var, flags *config.Layer) (*config.Settings, *provision.Store, error) {
	settings, err := config.Load(config.Defaults(""), flags, env)
	if err != nil {
		return nil, nil, err
	}
	store, err := openStore(env, &settings)
	return &settings, store, err
}
