package config

import (
	"maps"
	"slices"
	"strings"
)

// checkDependencies refuses what could never start. It drops an optional dependency that is not there.
func checkDependencies(services []Service) error {
	byName := make(map[string]*Service, len(services))
	for i := range services {
		byName[services[i].Name.Text] = &services[i]
	}
	for i := range services {
		isAbsent := func(d Dependency) bool { return d.Optional && byName[d.Name.Text] == nil }
		services[i].DependsOn = slices.DeleteFunc(services[i].DependsOn, isAbsent)
	}
	finished := map[*Service]bool{} // false while it is on the path
	var visit func(s *Service, path []string) error
	visit = func(s *Service, path []string) error {
		if finished[s] {
			return nil
		}
		finished[s], path = false, append(path, s.Name.Text)
		for _, d := range s.DependsOn {
			target, at := byName[d.Name.Text], d.Name.At
			done, visited := finished[target]
			switch {
			case target == nil:
				err := unknown("service", d.Name.Text, slices.Sorted(maps.Keys(byName)))
				return at.Errorf("%s depends on %s: %w", s.Name.Text, d.Name.Text, err)
			case visited && !done:
				cycle := append(path[slices.Index(path, d.Name.Text):], d.Name.Text)
				return at.Errorf("the services depend on each other in a cycle: %s", strings.Join(cycle, " -> "))
			case d.Condition == Healthy && len(target.Health.Test) == 0:
				return at.Errorf("%s awaits a healthy %s, which has no healthcheck", s.Name.Text, d.Name.Text)
			case d.Condition == Completed && target.Restart.OnSuccess:
				return at.Errorf("%s awaits the completion of %s, which always restarts", s.Name.Text, d.Name.Text)
			}
			target.awaited = target.awaited || d.Condition == Completed
			if err := visit(target, path); err != nil {
				return err
			}
		}
		finished[s] = true
		return nil
	}
	for i := range services {
		if err := visit(&services[i], nil); err != nil {
			return err
		}
	}
	return nil
}
