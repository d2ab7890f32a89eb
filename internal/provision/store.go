// Package provision is the secret store: it reads the sources, follows their
// rotation, resolves grants and packs each delivery. Nothing here writes to a disk.
package provision

import (
	"maps"
	"slices"

	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/policy/secret"
	"entry/internal/procenv"
	"entry/internal/provision/source"
)

// keepOld is how many earlier values of each secret stay masked.
const keepOld = 8

// Store holds the environment and every secret.
type Store struct {
	env    []procenv.Var // less entry's settings, and the names that a source defines
	policy policy.Policy
	view   *View    // under policy; nil when out of date
	named  []string // granted by name, and so secrets whatever they look like

	feeds    []*feed
	sourced  map[string]source.Secret
	withheld map[string]Withheld // from env, under any policy that was asked about
	old      map[string][]secret.Value
}

// View is the environment under one policy.
type View struct {
	Ordinary []procenv.Var // shared: clone it before a change
	Withheld []Withheld
}

// Withheld is a variable that a child gets only by a grant.
type Withheld struct {
	secret.Named
	policy.Verdict
}

// Open takes in the environment and reads the sources. known names more secrets.
func Open(env []procenv.Var, settings *config.Settings, known ...string) (*Store, error) {
	s := &Store{
		env:    slices.DeleteFunc(slices.Clone(env), func(v procenv.Var) bool { return config.IsVariable(v.Name) }),
		policy: settings.Policy(), withheld: map[string]Withheld{},
	}
	if err := s.openFeeds(settings); err != nil {
		return nil, err
	}
	for _, name := range GrantedNames(settings, s.Getenv) {
		if err := s.openNameFile(name); err != nil {
			return nil, err
		}
		if !slices.Contains(s.policy.Keep, name) && s.policy.Judge(name, s.Getenv(name)).Class != policy.Pointer {
			s.named = append(s.named, name)
		}
	}
	s.policy.Known = append(slices.Clone(s.named), known...)
	s.View(config.Process{})
	for i := range settings.Services { // what only a service withholds counts for Holds too
		s.View(settings.Services[i].Process)
	}
	return s, nil
}

// View returns the environment under the top-level policy and a service's own keys.
func (s *Store) View(own config.Process) *View {
	plain := own.Mode == "" && len(own.Strip)+len(own.Keep) == 0
	if plain && s.view != nil {
		return s.view
	}
	p := s.policy
	p.Strip, p.Keep = slices.Concat(p.Strip, own.Strip), slices.Concat(p.Keep, own.Keep)
	if own.Mode != "" {
		p.Mode = own.Mode
	}
	view, names := &View{Ordinary: make([]procenv.Var, 0, len(s.env))}, map[string]bool{}
	for i, verdict := range p.JudgeAll(s.env) {
		switch v := s.env[i]; {
		case !verdict.Withheld():
			view.Ordinary = append(view.Ordinary, v)
		case names[v.Name]:
			s.remember(v.Name, secret.New(v.Value)) // a duplicate: the first is the one that is granted
		default:
			w := Withheld{secret.Named{Name: v.Name, Value: secret.New(v.Value)}, verdict}
			view.Withheld, names[v.Name] = append(view.Withheld, w), true
			if earlier, ok := s.withheld[v.Name]; !ok || earlier.Class != policy.Secret {
				s.withheld[v.Name] = w
			}
		}
	}
	if len(names) > 0 { // a name is withheld whole, also where one of its duplicates looks harmless
		view.Ordinary = slices.DeleteFunc(view.Ordinary, func(v procenv.Var) bool { return names[v.Name] })
	}
	if plain {
		s.view = view
	}
	return view
}

// Getenv returns a variable of the start-up environment, secret or not.
func (s *Store) Getenv(name string) string { return procenv.Get(s.env, name) }

// Lookup returns the present value of a name.
func (s *Store) Lookup(name string) (found source.Secret, ok bool) {
	found, ok = s.sourced[name]
	if ok {
		return found, true
	}
	w, ok := s.withheld[name]
	if !ok {
		i := slices.IndexFunc(s.env, func(v procenv.Var) bool { return v.Name == name })
		ok = i >= 0
		if ok {
			w.Named = secret.Named{Name: name, Value: secret.New(s.env[i].Value)}
		}
	}
	return source.Secret{Named: w.Named, Stored: w.Value}, ok
}

// Holds reports whether there is anything to keep from a child.
func (s *Store) Holds() bool { return len(s.withheld)+len(s.feeds) > 0 }

// Sourced returns the names that the sources define, in order.
func (s *Store) Sourced() []string { return slices.Sorted(maps.Keys(s.sourced)) }

// Names returns every name that is a secret here, whether or not it has a value.
func (s *Store) Names() []string {
	names := slices.AppendSeq(slices.Clone(s.named), maps.Keys(s.sourced))
	names = slices.AppendSeq(names, maps.Keys(s.old))
	for name, w := range s.withheld {
		if w.Class == policy.Secret {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IsSecret reports whether a name's value is to be masked. A pointer's is not.
func (s *Store) IsSecret(name string) bool {
	_, sourced := s.sourced[name]
	return sourced || s.withheld[name].Class == policy.Secret
}

// Secrets returns the values to mask: the present ones, then the last few earlier ones.
func (s *Store) Secrets() (all []secret.Named) {
	names := s.Names()
	for _, name := range names {
		if s.IsSecret(name) {
			found, _ := s.Lookup(name)
			all = append(all, found.Named)
		}
	}
	for _, name := range names {
		for _, value := range s.old[name] {
			all = append(all, secret.Named{Name: name, Value: value})
		}
	}
	return all
}

// remember keeps a value that is no longer served, for masking.
func (s *Store) remember(name string, value secret.Value) {
	if s.old == nil {
		s.old = map[string][]secret.Value{}
	}
	old := slices.DeleteFunc(s.old[name], func(v secret.Value) bool { return v.Reveal() == value.Reveal() })
	s.old[name] = append(slices.Delete(old, 0, max(0, len(old)-keepOld+1)), value)
}

// merge lays the feeds over each other and over the environment, and returns the names that changed.
func (s *Store) merge() (changed []string) {
	sourced := map[string]source.Secret{}
	for _, f := range s.feeds {
		for _, found := range f.secrets {
			if earlier, ok := sourced[found.Name]; ok {
				s.remember(found.Name, earlier.Value)
			}
			sourced[found.Name] = found
		}
	}
	for name, was := range s.sourced {
		if now, ok := sourced[name]; !ok || now.Stored.Reveal() != was.Stored.Reveal() {
			changed = append(changed, name)
			s.remember(name, was.Value)
		}
	}
	for name := range sourced {
		if _, ok := s.sourced[name]; !ok {
			changed = append(changed, name)
		}
	}
	s.sourced = sourced
	s.dropEnv(func(v procenv.Var) bool {
		_, shadowed := sourced[v.Name]
		if shadowed {
			s.remember(v.Name, secret.New(v.Value))
			delete(s.withheld, v.Name)
		}
		return shadowed
	})
	slices.Sort(changed)
	return changed
}

func (s *Store) dropEnv(drop func(procenv.Var) bool) {
	before := len(s.env)
	s.env = slices.DeleteFunc(s.env, drop)
	if len(s.env) != before {
		s.view = nil
	}
}
