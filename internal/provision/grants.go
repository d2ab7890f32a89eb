package provision

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/cli"
	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/policy/agentkeys"
	"entry/internal/procenv"
	"entry/internal/supervisor/control"
)

// Claim is all that was granted to one process.
type Claim struct {
	Grants, Workers []config.Grant
	Passthrough     []string
	Getenv          func(string) string // for the variables that steer a worker
}

// Uses reports whether the claim has a delivery, even if for no secret.
func (c Claim) Uses(delivery config.Delivery) bool {
	is := func(g config.Grant) bool { return g.Delivery == delivery }
	return slices.ContainsFunc(c.Grants, is) || slices.ContainsFunc(c.Workers, is)
}

// Granted is a grant of one secret that exists.
type Granted struct {
	config.Grant
	ByName bool // the user wrote this very name
}

func workerKeys(g config.Grant, getenv func(string) string) (names []string, broad bool) {
	w, _ := agentkeys.Parse(g.Name) // the settings have been checked
	return w.Keys(getenv)
}

// Resolve returns what a claim comes to now, and what the user should know of it.
// The most particular grant of a secret picks its delivery: a name, a worker, a glob.
func (s *Store) Resolve(view *View, c Claim) (granted []Granted, notes []string, err error) {
	r := resolver{store: s, rank: map[string]int{}, seen: map[config.Grant]bool{}}
	exact, globs := split(c.Grants)
	for _, g := range exact {
		if !r.add(g, g.Name, true) {
			return nil, nil, s.missing(view, g)
		}
	}
	r.level++
	for _, g := range exact {
		r.addWithMates(g, g.Name)
	}
	for _, g := range c.Workers {
		keys, broad := workerKeys(g, c.Getenv)
		found := false
		for _, name := range keys {
			found = r.add(g, name, false) || found
		}
		switch {
		case broad:
			notes = append(notes, fmt.Sprintf("the worker %s names no provider, so it gets the key of every known model provider", g.Name))
		case !found && len(keys) > 0:
			notes = append(notes, fmt.Sprintf("the worker %s got no key: it takes %s", g.Name, strings.Join(keys, ", ")))
		}
	}
	r.level++
	for _, g := range globs {
		for _, name := range s.withheldNames(view) {
			if policy.Match(g.Name, name) && !policy.ExactGrantOnly(name) && name != control.TicketVar {
				r.addWithMates(g, name)
			}
		}
	}
	r.level++
	for _, name := range c.Passthrough {
		_, exists := s.Lookup(name)
		switch _, has := r.rank[name]; {
		case !exists || has:
		case policy.ExactGrantOnly(name):
			notes = append(notes, fmt.Sprintf("ENTRY_PASSTHROUGH cannot add %s; that takes --grant %[1]s", name))
		case len(c.Workers) > 0 && agentkeys.IsProviderKey(name):
			notes = append(notes, fmt.Sprintf("ENTRY_PASSTHROUGH cannot give a worker %s, which is another provider's key", name))
		default:
			r.addWithMates(config.Grant{Delivery: config.ByEnv, At: "ENTRY_PASSTHROUGH"}, name)
		}
	}
	for _, g := range r.granted {
		if g.Delivery == config.ByEnv && r.seen[config.Grant{Name: g.Name, Delivery: config.ByProxy}] {
			return nil, nil, g.At.Errorf("%s is granted both by env and by proxy; choose one", g.Name)
		}
	}
	return r.granted, notes, nil
}

func split(grants []config.Grant) (exact, globs []config.Grant) {
	for _, g := range grants {
		if policy.IsGlob(g.Name) {
			globs = append(globs, g)
		} else {
			exact = append(exact, g)
		}
	}
	return exact, globs
}

type resolver struct {
	store   *Store
	level   int
	rank    map[string]int // the level at which a name was first granted
	seen    map[config.Grant]bool
	granted []Granted
}

// add grants a name as g says, and reports whether it exists.
func (r *resolver) add(g config.Grant, name string, byName bool) bool {
	if _, exists := r.store.Lookup(name); !exists {
		return false
	}
	key := config.Grant{Name: name, Delivery: g.Delivery}
	if rank, has := r.rank[name]; (!has || rank == r.level) && !r.seen[key] {
		g.Name, r.rank[name], r.seen[key] = name, r.level, true
		r.granted = append(r.granted, Granted{g, byName})
	}
	return true
}

func (r *resolver) addWithMates(g config.Grant, name string) {
	r.add(g, name, false)
	for _, mate := range policy.Together(name) {
		r.add(g, mate, false)
	}
}

// withheldNames returns the names that need a grant under a view.
func (s *Store) withheldNames(view *View) []string {
	names := make([]string, 0, len(view.Withheld))
	for _, w := range view.Withheld {
		names = append(names, w.Name)
	}
	return append(names, s.Sourced()...)
}

func (s *Store) missing(view *View, g config.Grant) error {
	hint := "set it, or " + g.Name + "_FILE, or define it in a source"
	if near, ok := config.Nearest(g.Name, s.withheldNames(view)); ok {
		hint = "did you mean " + near + "?"
	}
	return g.At.Errorf("%s is granted but not set; %s", g.Name, hint)
}

// Ungranted returns the names that a view withholds and that none of granted has.
func (s *Store) Ungranted(view *View, granted []Granted) []string {
	has := map[string]bool{control.TicketVar: true}
	for _, g := range granted {
		has[g.Name] = true
	}
	return slices.DeleteFunc(s.withheldNames(view), func(name string) bool { return has[name] })
}

// Pointed returns the files that the view's withheld pointers lead to, but for granted ones.
func (v *View) Pointed(granted []Granted) (paths []string) {
	for _, w := range v.Withheld {
		if w.Class == policy.Pointer && !slices.ContainsFunc(granted, func(g Granted) bool { return g.Name == w.Name }) {
			for _, path := range policy.PointsAt(procenv.Var{Name: w.Name, Value: w.Value.Reveal()}) {
				if path, err := filepath.Abs(path); err == nil {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// GrantedNames returns the names that settings grant other than by a glob.
func GrantedNames(settings *config.Settings, getenv func(string) string) (names []string) {
	grants, workers := slices.Concat(settings.Grant, settings.ShellGrant, settings.Share), slices.Clone(settings.Worker)
	for i := range settings.Services {
		grants, workers = append(grants, settings.Services[i].Grant...), append(workers, settings.Services[i].Worker...)
	}
	exact, _ := split(grants)
	for _, g := range exact {
		names = append(names, g.Name)
	}
	for _, w := range workers {
		keys, _ := workerKeys(w, getenv)
		for _, name := range keys {
			if getenv(name) != "" || getenv(name+"_FILE") != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Vars returns the grants by env, with their values.
func (s *Store) Vars(granted []Granted) (vars []procenv.Var) {
	for _, g := range granted {
		if found, ok := s.Lookup(g.Name); ok && g.Delivery == config.ByEnv {
			vars = append(vars, procenv.Var{Name: g.Name, Value: found.Value.Reveal()})
		}
	}
	return vars
}

// WithheldNotice tells which names were withheld and how to pass one on. It is empty for none.
func WithheldNotice(names []string, grantAs string) string {
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("withheld %s (to pass one on, add %s)", cli.List(names), fmt.Sprintf(grantAs, cli.Word(names[0])))
}
