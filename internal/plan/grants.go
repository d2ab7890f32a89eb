package plan

import (
	"fmt"
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/policy/agentkeys"
)

// Grant gives a process one secret that exists.
type Grant struct {
	config.Grant
	ByName bool // the user wrote this very name
}

// NamedGrants returns, in order, the names that settings grant other than by a glob.
func NamedGrants(settings *config.Settings, getenv func(string) string) (names []string) {
	grants := slices.Concat(settings.Grant, settings.ShellGrant, settings.Share)
	workers := slices.Clone(settings.Worker)
	for i := range settings.Services {
		grants = append(grants, settings.Services[i].Grant...)
		workers = append(workers, settings.Services[i].Worker...)
	}
	for _, g := range grants {
		if !policy.IsGlob(g.Name) {
			names = append(names, g.Name)
		}
	}
	for _, w := range workers {
		keys, _ := workerKeys(w, getenv)
		for _, name := range keys {
			if getenv(name) != "" || getenv(name+"_FILE") != "" {
				names = append(names, name)
			}
		}
	}
	return sorted(names)
}

func workerKeys(g config.Grant, getenv func(string) string) (names []string, broad bool) {
	worker, _ := agentkeys.Parse(g.Name) // config has checked it
	return worker.Keys(getenv)
}

// rank says how particular a grant is. The most particular grant of a secret picks its delivery.
type rank uint8

const (
	byName rank = iota
	byWorker
	byGlob
	byPassthrough
)

// grantList collects the grants of one process, the most particular first.
type grantList struct {
	*Resolver
	ranks  map[string]rank
	seen   map[config.Grant]bool
	grants []Grant
	notes  []string
}

// Grants returns the secrets that a process gets now, and what the user should know of that.
func (r *Resolver) Grants(p *Process) (grants []Grant, notes []string, err error) {
	list := grantList{Resolver: r, ranks: map[string]rank{}, seen: map[config.Grant]bool{}}
	for _, g := range p.grants {
		if !policy.IsGlob(g.Name) && !list.add(g, g.Name, byName) {
			return nil, nil, r.missing(p, g)
		}
	}
	for _, g := range p.grants {
		if !policy.IsGlob(g.Name) {
			list.addWithMates(g, g.Name, byWorker)
		}
	}
	for _, g := range p.workers {
		list.addWorker(g, r.getenvOf(p))
	}
	for _, g := range p.grants {
		if policy.IsGlob(g.Name) {
			list.addGlob(g, r.view(p.own))
		}
	}
	for _, name := range p.passthrough {
		list.addPassthrough(name, len(p.workers) > 0)
	}
	for _, g := range list.grants {
		if g.Delivery == config.ByEnv && list.seen[config.Grant{Name: g.Name, Delivery: config.ByProxy}] {
			return nil, nil, g.At.Errorf("%s is granted both by env and by proxy; choose one", g.Name)
		}
	}
	return list.grants, list.notes, nil
}

// Available returns what grants come to, and passes over those of a secret that is not there.
func (r *Resolver) Available(wanted []config.Grant) (grants []Grant) {
	for _, g := range wanted {
		found, _, _ := r.Grants(&Process{grants: []config.Grant{g}})
		grants = append(grants, found...)
	}
	return grants
}

// add grants a name as g says, unless a more particular grant has it, and reports whether the name exists.
func (l *grantList) add(g config.Grant, name string, at rank) (exists bool) {
	if !l.exists(name) {
		return false
	}
	key := config.Grant{Name: name, Delivery: g.Delivery}
	if earlier, has := l.ranks[name]; has && earlier < at || l.seen[key] {
		return true
	}
	l.ranks[name], l.seen[key] = at, true
	g.Name = name
	l.grants = append(l.grants, Grant{Grant: g, ByName: at == byName})
	return true
}

// addWithMates also grants what the name is of no use without, such as the other half of an AWS key.
func (l *grantList) addWithMates(g config.Grant, name string, at rank) {
	l.add(g, name, at)
	for _, mate := range policy.Together(name) {
		l.add(g, mate, at)
	}
}

func (l *grantList) addWorker(g config.Grant, getenv func(string) string) {
	keys, broad := workerKeys(g, getenv)
	found := false
	for _, name := range keys {
		if l.add(g, name, byWorker) {
			found = true
		}
	}
	switch {
	case broad:
		l.note("the worker %s names no provider, so it gets the key of every known model provider", g.Name)
	case !found && len(keys) > 0:
		l.note("the worker %s got no key: it takes %s", g.Name, strings.Join(keys, ", "))
	}
}

func (l *grantList) addGlob(g config.Grant, v *view) {
	for _, name := range slices.Concat(v.withheld, l.in.Sourced) {
		if policy.Match(g.Name, name) && !policy.ExactGrantOnly(name) && name != policy.Ticket {
			l.addWithMates(g, name, byGlob)
		}
	}
}

func (l *grantList) addPassthrough(name string, toWorker bool) {
	_, has := l.ranks[name]
	switch {
	case has || !l.exists(name):
	case policy.ExactGrantOnly(name):
		l.note("ENTRY_PASSTHROUGH cannot add %s; that takes --grant %[1]s", name)
	case toWorker && agentkeys.IsProviderKey(name):
		l.note("ENTRY_PASSTHROUGH cannot give a worker %s, which is another provider's key", name)
	default:
		l.addWithMates(config.Grant{Delivery: config.ByEnv, At: "ENTRY_PASSTHROUGH"}, name, byPassthrough)
	}
}

func (l *grantList) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func (r *Resolver) missing(p *Process, g config.Grant) error {
	hint := "set it, or " + g.Name + "_FILE, or define it in a source"
	if near, ok := config.Nearest(g.Name, slices.Concat(r.view(p.own).withheld, r.in.Sourced)); ok {
		hint = "did you mean " + near + "?"
	}
	return g.At.Errorf("%s is granted but not set; %s", g.Name, hint)
}
