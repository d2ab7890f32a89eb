package plan

import (
	"slices"

	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/procenv"
)

// Process is the settings of one process, checked. It outlasts rotations, and each of its starts has a new Plan.
type Process struct {
	name        string
	isService   bool
	own         config.Process // a service's keys, on top of the top-level ones
	grants      []config.Grant
	workers     []config.Grant
	passthrough []string

	argv, check []string
	dir         string
	user        User
	env         []procenv.Var // to add
	notes       []string
}

// Command returns the command on the command line.
func (r *Resolver) Command(argv []string) (*Process, error) {
	s := r.in.Settings
	p := &Process{name: "the command", argv: argv, grants: s.Grant, workers: s.Worker, passthrough: s.Passthrough}
	return p, p.setUser(s.User)
}

// Shells returns the command's exec and shell children, as the holders of the shell grants.
func (r *Resolver) Shells() *Process {
	return &Process{name: "its shells", grants: r.in.Settings.ShellGrant}
}

// Peers returns the containers that mount the shared socket, as the holders of what is shared.
func (r *Resolver) Peers() *Process {
	return &Process{name: "other containers", grants: r.in.Settings.Share}
}

func (p *Process) setUser(spec config.Located) (err error) {
	p.user, err = LookupUser(spec.Text)
	if err != nil {
		return spec.At.Errorf("%w", err)
	}
	p.env = procenv.Set(p.user.env(), p.env...)
	return nil
}

// getenvOf returns the variables as a process would see them if nothing were withheld.
func (r *Resolver) getenvOf(p *Process) func(string) string {
	return func(name string) string {
		if value := procenv.Get(p.env, name); value != "" {
			return value
		}
		if r.isSourced(name) {
			return r.in.Steering(name)
		}
		return r.getenv(name)
	}
}

// Plan returns what the command or a service gets if it starts now.
func (r *Resolver) Plan(p *Process) (Plan, error) {
	plan, err := r.variables(p, nil)
	if err != nil {
		return plan, err
	}
	if err := r.addRoutes(&plan, p); err != nil {
		return plan, err
	}
	plan.GrantsShells = !p.isService && len(r.in.Settings.ShellGrant) > 0
	plan.HasSecret = plan.HasSecret || plan.GrantsShells
	plan.Masking = r.masking(p, plan.HasSecret)
	if r.rules.NoConfine || p.own.NoConfine {
		return plan, nil
	}
	home := []string{plan.Getenv("HOME")}
	plan.Isolate, plan.WantsMounts = r.Holds(), len(p.workers) > 0
	plan.Sources, plan.Retired = r.rules.Sources, r.rules.Retired
	plan.Hidden = expand(slices.Concat(r.rules.Hide, p.own.Hide), home).withSideFiles()
	plan.Protected = expand(slices.Concat(r.rules.Protect, p.own.Protect), home).withSideFiles()
	plan.Allowed = expand(slices.Concat(r.rules.AllowRead, p.own.AllowRead), home)
	plan.Optional = r.pointedAt(r.view(p.own), plan)
	if p.isService {
		plan.Optional = append(plan.Optional, mountedSecrets()...)
	}
	return plan, nil
}

// variables begins a plan with the variables and the grants. given names the secrets that are put into its
// environment from elsewhere.
func (r *Resolver) variables(p *Process, given []string) (Plan, error) {
	grants, notes, err := r.Grants(p)
	if err != nil {
		return Plan{}, err
	}
	view := r.view(p.own)
	plan := Plan{
		Name: p.name, Argv: p.argv, Check: p.check, Dir: p.dir, User: p.user,
		Grants: grants, Policy: view.policy, Notes: slices.Concat(p.notes, notes),
	}
	for _, g := range slices.Concat(p.grants, p.workers) {
		plan.Asked = append(plan.Asked, g.Delivery)
		plan.HasSecret = plan.HasSecret || g.Delivery != config.ByProxy
	}
	inEnv := map[string]bool{} // has an entry for each name that the process gets at all
	for _, name := range given {
		inEnv[name] = true
	}
	for _, g := range grants {
		inEnv[g.Name] = inEnv[g.Name] || g.Delivery == config.ByEnv
		plan.HasSecret = plan.HasSecret || g.Delivery != config.ByProxy
	}
	gets := func(name string) bool {
		_, has := inEnv[name]
		return has
	}

	env, copies := view.inherited(func(name string) bool { return inEnv[name] })
	plan.Env = slices.DeleteFunc(procenv.Set(env, p.env...), func(v procenv.Var) bool { return gets(v.Name) })
	plan.Withheld = slices.DeleteFunc(slices.Concat(view.withheld, r.in.Sourced, copies), func(name string) bool {
		return gets(name) || name == policy.Ticket
	})
	return plan, nil
}

func (r *Resolver) masking(p *Process, hasSecret bool) Masking {
	switch redact := r.in.Settings.Redact; {
	case redact == config.RedactOff || !r.Holds():
		return MaskNothing
	case redact == config.RedactAll, hasSecret && p.isService:
		return MaskAll
	case hasSecret:
		return MaskLogs
	}
	return MaskNothing
}
