// Package shell is the stand-in for bash: it gates a command line, confines as
// entry exec does with the home folder's credentials hidden too, and becomes the
// real shell. It also gives the gate its settings.
package shell

import (
	"os"
	"path/filepath"
	"slices"

	"entry/internal/config"
	"entry/internal/confine"
	"entry/internal/confine/shellout"
	"entry/internal/gate"
	"entry/internal/gate/effect"
	"entry/internal/policy"
	"entry/internal/policy/credpath"
	"entry/internal/procenv"
	"entry/internal/provision"
)

// A Policy is the rules in force for one command, and where that starts.
type Policy struct {
	Dir string

	rules *shellout.Rules
	env   []procenv.Var
	own   config.Settings // from flags
	hide  []string        // the rules' hidden paths, with the side files of the user's
}

// Learn returns the rules of entry exec, with the shell's additions.
func Learn(env []procenv.Var, flags *config.Layer) (*Policy, error) {
	rules, err := shellout.Learn(env, flags)
	if err != nil {
		return nil, err
	}
	p := &Policy{rules: rules, env: env}
	if err := flags.Apply(&p.own); err != nil {
		return nil, err
	}
	p.Dir, err = os.Getwd()
	if err != nil {
		p.Dir = effect.Unknown // it was removed, and bash still runs there
	}
	homes := homes(env)
	rules.Hide, rules.Protect = anchored(rules.Hide, homes), anchored(rules.Protect, homes)
	p.hide = withSideFiles(rules.Hide)
	for _, home := range homes {
		files := p.credentialsIn(home)
		rules.Hide, p.hide = append(rules.Hide, files...), append(p.hide, files...)
		for _, name := range credpath.Public() {
			rules.AllowRead = append(rules.AllowRead, filepath.Join(home, name))
		}
	}
	if rules.File != "" {
		rules.Protect = append(rules.Protect, rules.File)
	}
	return p, nil
}

// anchored returns patterns with a leading ~ as each of the homes.
func anchored(patterns, homes []string) (all []string) {
	if len(homes) == 0 {
		homes = []string{"/"}
	}
	for _, pattern := range patterns {
		for _, home := range homes {
			all = append(all, confine.Anchor(pattern, home))
		}
	}
	return slices.Compact(all)
}

func withSideFiles(patterns []string) (all []string) {
	for _, pattern := range patterns {
		all = append(all, pattern)
		for _, suffix := range confine.SideFiles() {
			all = append(all, pattern+suffix)
		}
	}
	return all
}

// Judge returns a *gate.Refusal for the first act that may not happen.
func (p *Policy) Judge(acts ...effect.Act) error {
	s := gate.Settings{
		Hidden:   slices.Concat(p.hide, p.rules.Sources, p.pointedAt(), []string{credpath.SecretsDir}),
		Readable: anchored(p.rules.AllowRead, []string{procenv.Get(p.env, "HOME")}),
		// A new settings file would rule the next command.
		Protected: append(withSideFiles(p.rules.Protect), config.DefaultFile),
		Withheld:  slices.Clone(p.rules.Policy.Known),
		Refuse:    p.rules.Refuse,
	}
	for i, verdict := range p.rules.Policy.JudgeAll(p.env) {
		if v := p.env[i]; verdict.Withheld() {
			s.Withheld = append(s.Withheld, v.Name)
		} else {
			s.Env = append(s.Env, v.Name+"="+v.Value)
		}
	}
	granted := provision.GrantedNames(&p.own, procenv.Getter(p.env))
	s.Withheld = slices.DeleteFunc(s.Withheld, func(name string) bool {
		return procenv.Get(p.rules.ShellEnv, name) != "" || slices.Contains(granted, name) ||
			slices.ContainsFunc(p.own.Grant, func(g config.Grant) bool { return policy.Match(g.Name, name) })
	})
	g := gate.New(s)
	for _, act := range acts {
		if err := g.Judge(act); err != nil {
			return err
		}
	}
	return nil
}
