package plan

import (
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/proxy/route"
)

// Container is the plans of all that an init starts, as of its own start.
type Container struct {
	Command  *Member // nil if there is none
	Services []*Member
	Shells   []Grant // for the command's exec and shell children
	Shared   []Grant // for other containers
	// ShellRoutes holds those of Shells that go by proxy, with no placeholder yet.
	ShellRoutes []route.Grant
	// Ungranted holds the names that are withheld, and that nobody gets.
	Ungranted []string
}

// Member is a process of a container, and its first plan.
type Member struct {
	Process *Process
	Plan    Plan
}

// Members returns the command, if there is one, and the services.
func (c *Container) Members() []*Member {
	if c.Command == nil {
		return c.Services
	}
	return append([]*Member{c.Command}, c.Services...)
}

// Container checks all the processes of an init. It has no command if argv is empty.
func (r *Resolver) Container(argv []string) (c *Container, err error) {
	c = new(Container)
	if len(argv) > 0 {
		c.Command, err = r.member(r.Command(argv))
		if err != nil {
			return nil, err
		}
		c.Shells, _, err = r.Grants(r.Shells())
		if err != nil {
			return nil, err
		}
		if err := r.addShellRoutes(c); err != nil {
			return nil, err
		}
	}
	for i := range r.in.Settings.Services {
		service, err := r.member(r.Service(&r.in.Settings.Services[i]))
		if err != nil {
			return nil, err
		}
		c.Services = append(c.Services, service)
	}
	c.Shared, _, err = r.Grants(r.Peers())
	if err != nil {
		return nil, err
	}
	c.Ungranted = r.ungranted(c)
	return c, nil
}

func (r *Resolver) member(p *Process, err error) (*Member, error) {
	if err != nil {
		return nil, err
	}
	plan, err := r.Plan(p)
	return &Member{p, plan}, err
}

func (r *Resolver) ungranted(c *Container) []string {
	granted, inEnv := map[string]bool{policy.Ticket: true}, map[string]bool{}
	for _, h := range c.holders() {
		for _, g := range h.grants {
			granted[g.Name] = true
			inEnv[g.Name] = inEnv[g.Name] || g.Delivery == config.ByEnv
		}
	}
	view := r.view(config.Process{})
	_, copies := view.inherited(func(name string) bool { return inEnv[name] })
	names := slices.Concat(view.withheld, r.in.Sourced, copies)
	return slices.DeleteFunc(names, func(name string) bool { return granted[name] })
}

// holder is someone with grants.
type holder struct {
	name   string
	grants []Grant
}

func (c *Container) holders() (holders []holder) {
	if c.Command != nil {
		holders = append(holders, holder{c.Command.Plan.Name, c.Command.Plan.Grants})
	}
	holders = append(holders, holder{"its shells", c.Shells}, holder{"other containers", c.Shared})
	for _, service := range c.Services {
		holders = append(holders, holder{strings.TrimPrefix(service.Plan.Name, servicePrefix), service.Plan.Grants})
	}
	return holders
}
