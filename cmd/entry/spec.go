package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"entry/internal/config"
	"entry/internal/credpath/credfile"
	"entry/internal/notice"
	"entry/internal/policy"
	"entry/internal/sandbox"
	"entry/internal/spec"
)

func newSpecCommand(env []policy.Var) *cobra.Command {
	cmd := &cobra.Command{
		Use: "spec", Short: "Build a runtime spec's environment, or audit a finished spec",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newSpecEnvCommand(env), newSpecCheckCommand(env))
	return cmd
}

func newSpecEnvCommand(env []policy.Var) *cobra.Command {
	cmd := &cobra.Command{Use: "env [flags]", Short: "Print a process.env array with no secret in it", Args: cobra.NoArgs}
	settings := config.Flags(cmd.Flags(), "mode", "strip", "keep", "quiet", "config")
	extra := cmd.Flags().StringArray("env", nil, "set a variable, as `NAME=VALUE`; a secret is left out")
	imageConfig := cmd.Flags().String("image-config", "", "start from the variables in this image config `FILE`; - is stdin")
	cmd.RunE = func(*cobra.Command, []string) error {
		rules, err := sandbox.Learn(env, settings)
		if err != nil {
			return err
		}
		from := spec.Sources{Host: env}
		if from.Extra, err = spec.ParseFlags(*extra, env); err != nil {
			return err
		}
		if *imageConfig != "" {
			if from.Image, err = readDocument(*imageConfig, spec.ImageEnv); err != nil {
				return err
			}
		}
		array, withheld, err := spec.Env(rules.Policy, from)
		if err != nil {
			return err
		}
		if len(withheld) > 0 && !rules.Quiet {
			fmt.Fprintln(os.Stderr, "entry: withheld", notice.Printable(notice.List(withheld)))
		}
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(array)
	}
	return cmd
}

func newSpecCheckCommand(env []policy.Var) *cobra.Command {
	cmd := &cobra.Command{
		Use: "check [flags] CONFIG.json", Args: cobra.ExactArgs(1),
		Short: "Find what would let a container see a credential; exit 1 on a finding",
	}
	settings := config.Flags(cmd.Flags(), "strip", "keep", "hide", "allow_read", "config")
	asJSON := cmd.Flags().Bool("json", false, "write JSON")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		rules, err := sandbox.Learn(env, settings)
		if err != nil {
			return err
		}
		s, err := readDocument(args[0], spec.Parse)
		if err != nil {
			return err
		}
		findings := spec.Check(s, filepath.Dir(args[0]), rules.Policy, credfile.NewScanner(spec.Paths(rules, env)))
		if err := spec.Report(os.Stdout, findings, *asJSON); err != nil || len(findings) == 0 {
			return err
		}
		return notice.Status(1)
	}
	return cmd
}

// readDocument parses a JSON file, or stdin for "-".
func readDocument[T any](name string, parse func([]byte) (T, error)) (document T, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return document, err
		}
		defer file.Close()
	}
	data, err := spec.ReadAll(file)
	if err == nil {
		document, err = parse(data)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return document, err
}
