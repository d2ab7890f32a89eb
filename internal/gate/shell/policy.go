// Package shell is the stand-in for bash: it gates a command line, confines as
// entry exec does with the home folder's credentials hidden too, and runs the
// real shell with its output masked. It also gives the gate its settings.
package shell

import (
	"cmp"
	"os"
	"slices"

	"github.com/moby/sys/user"

	"entry/internal/config"
	"entry/internal/confine/shellout"
	"entry/internal/gate"
	"entry/internal/gate/effect"
	"entry/internal/gate/home"
	"entry/internal/gate/hook"
	"entry/internal/plan"
	"entry/internal/procenv"
)

// Policy is the plan of one shell, and where that starts.
type Policy struct {
	Dir string

	caller   *shellout.Caller
	plan     plan.Plan
	env      []procenv.Var
	homes    []home.Secrets
	isNested bool // it starts inside another shell
}

// Learn returns the policy for a shell with these arguments or, with none, for the gate.
func Learn(env []procenv.Var, flags *config.Layer, argv []string) (p *Policy, err error) {
	p = &Policy{env: env}
	p.caller, err = shellout.Learn(env, flags)
	if err != nil {
		return nil, err
	}
	p.Dir, err = os.Getwd()
	if err != nil {
		p.Dir = effect.Unknown // it was removed, and bash still runs there
	}
	p.isNested = shellout.IsInShell(env)
	var found plan.Found
	for _, dir := range p.caller.Homes() {
		if home.IsOwn(dir) {
			continue
		}
		// A hook that runs inside the shell sees cleaned copies, but judges a tool that sees the originals.
		secrets := home.Search(dir, p.Dir, p.isNested && argv == nil)
		p.homes = append(p.homes, secrets)
		found.Hidden, found.Mixed = append(found.Hidden, secrets.Hidden...), append(found.Mixed, secrets.Mixed...)
	}
	p.plan, err = p.caller.Shell(argv, found)
	return p, err
}

// Judge returns a *gate.Refusal for the first act that may not happen, where no confinement stands behind the gate.
func (p *Policy) Judge(acts ...effect.Act) error { return p.judge(false, acts...) }

// JudgeCall judges a tool call. A command that its CLI is going to run in this shell is judged as that will.
func (p *Policy) JudgeCall(call hook.Call) error {
	var isOurs bool
	switch own := findOwn(); call.Shell {
	case hook.NoShell:
		return p.Judge(call.Acts...)
	case hook.FromVariable:
		isOurs = own.is(cmp.Or(procenv.Get(p.env, "CLAUDE_CODE_SHELL"), procenv.Get(p.env, "SHELL")))
	case hook.FromPasswd:
		account, err := user.LookupUid(os.Geteuid())
		isOurs = err == nil && own.is(account.Shell)
	case hook.FromPath:
		isOurs = own.isFirstBash(procenv.Get(p.env, "PATH"))
	}
	// A CLI that runs its hooks in this shell does so with its commands too.
	return p.judge(isOurs || p.isNested, call.Acts...)
}

func (p *Policy) judge(isInShell bool, acts ...effect.Act) error {
	guard := p.plan.Guard
	s := gate.Settings{
		Hidden: guard.Hidden, Readable: guard.Readable, Protected: guard.Protected,
		Withheld: guard.Withheld, Refuse: guard.Refuse,
	}
	if isInShell && guard.IsEnforced {
		s.Confined, s.Exposed, s.Cleaned = true, p.plan.Exposed(), guard.Cleaned
	}
	for _, secrets := range p.homes {
		s.Protected = append(slices.Clip(s.Protected), home.StateFolder(secrets.Home))
	}
	for _, v := range p.plan.Env {
		if v.Name == "HOME" && home.IsOwn(v.Value) {
			v.Value = cmp.Or(p.plan.Getenv(plan.RealHomeVar), v.Value)
		}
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
