// Package shell is the stand-in for bash: it gates a command line, confines as
// entry exec does with the home folder's credentials hidden too, and becomes the
// real shell. It also gives the gate its settings.
package shell

import (
	"os"

	"entry/internal/config"
	"entry/internal/confine/shellout"
	"entry/internal/gate"
	"entry/internal/gate/effect"
	"entry/internal/plan"
	"entry/internal/procenv"
)

// Policy is the plan of one shell, and where that starts.
type Policy struct {
	Dir string

	caller *shellout.Caller
	plan   plan.Plan
}

// Learn returns the policy for a shell with these arguments.
func Learn(env []procenv.Var, flags *config.Layer, argv []string) (p *Policy, err error) {
	p = new(Policy)
	p.caller, err = shellout.Learn(env, flags)
	if err != nil {
		return nil, err
	}
	p.Dir, err = os.Getwd()
	if err != nil {
		p.Dir = effect.Unknown // it was removed, and bash still runs there
	}
	var found []string
	for _, home := range p.caller.Homes() {
		found = append(found, credentialsIn(home)...)
	}
	p.plan, err = p.caller.Shell(argv, found)
	return p, err
}

// Judge returns a *gate.Refusal for the first act that may not happen.
func (p *Policy) Judge(acts ...effect.Act) error {
	guard := p.plan.Guard
	s := gate.Settings{
		Hidden: guard.Hidden, Readable: guard.Readable, Protected: guard.Protected,
		Withheld: guard.Withheld, Refuse: guard.Refuse,
	}
	for _, v := range p.plan.Env {
		s.Env = append(s.Env, v.Name+"="+v.Value)
	}
	g := gate.New(s)
	for _, act := range acts {
		if err := g.Judge(act); err != nil {
			return err
		}
	}
	return nil
}
