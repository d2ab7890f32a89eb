package provision

import (
	"path/filepath"
	"slices"
	"time"

	"entry/internal/cli"
	"entry/internal/config"
	"entry/internal/plan"
	"entry/internal/policy/secret"
	"entry/internal/procenv"
	"entry/internal/provision/source"
)

// Fetched is the source that a secrets command fills.
type Fetched openSource

// Label names the command in messages. Its arguments are left out, since they may hold a token.
func (f *Fetched) Label() string { return f.label }

// AddFetched adds an empty source for a command. Of two that define a name, the later wins.
func (s *Store) AddFetched(command *config.Fetcher) *Fetched {
	src := &openSource{label: "the secrets command " + filepath.Base(command.Command[0].Text), isFetched: true}
	if command.Name != "" {
		src.label += " for " + command.Name
	}
	if s.envBeforeFetching == nil {
		s.envBeforeFetching = s.env
	}
	s.sources = append(s.sources, src)
	return (*Fetched)(src)
}

// Fill gives a command's source its first secrets.
func (s *Store) Fill(f *Fetched, secrets []source.Secret) {
	f.secrets, f.updated = secrets, time.Now()
	s.merge()
}

// Refill takes in the result of a refresh, and returns the names whose value differs.
// After a failure the source keeps its last good values.
func (s *Store) Refill(f *Fetched, secrets []source.Secret, failure error, log *cli.Log) (changed []string) {
	if !s.update(reading{source: (*openSource)(f), version: version{secrets: secrets}, err: failure}, log) {
		return nil
	}
	return s.rotate()
}

// fetchedNames returns the names that the commands have printed, but for a variable that one has only repeated.
func (s *Store) fetchedNames() map[string]bool {
	given := make(map[procenv.Var]bool, len(s.envBeforeFetching))
	for _, v := range s.envBeforeFetching {
		given[v] = true
	}
	names := map[string]bool{}
	for _, src := range s.sources {
		if !src.isFetched {
			continue
		}
		for _, found := range src.secrets {
			names[found.Name] = !given[procenv.Var{Name: found.Name, Value: found.Value.Reveal()}]
		}
	}
	return names
}

// BeforeFetching returns the store as the fetchers see it, without their own results.
// Else a fetched AWS key would take the place of the one that fetches it.
func (s *Store) BeforeFetching() *Store {
	before := &Store{settings: s.settings, env: s.envBeforeFetching, old: map[string][]secret.Named{}}
	before.sources = slices.DeleteFunc(slices.Clone(s.sources), func(src *openSource) bool { return src.isFetched })
	before.merge()
	return before
}

// Refreshers returns the plans of the secrets commands that run again, and so beside the other processes.
func (s *Store) Refreshers() (plans []plan.Plan) {
	for i, command := range s.settings.Fetchers {
		if command.Refresh > 0 {
			p, _ := s.BeforeFetching().Resolver().Fetcher(&s.settings.Fetchers[i]) // its first run has given any error
			plans = append(plans, p)
		}
	}
	return plans
}
