package shellout

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy"
	"entry/internal/policy/secret"
	"entry/internal/procenv"
	"entry/internal/provision"
)

// copies names the variables that contain a secret which the command does not get.
// Most loaders of a .env expand NOTE=${API_TOKEN}.
func (r *Rules) copies(ordinary []procenv.Var, secrets []secret.Named, granted []provision.Granted) map[string]bool {
	passed := map[string]bool{}
	for _, g := range granted {
		passed[g.Name] = true
	}
	byStart := map[string][]string{}
	for _, s := range secrets {
		value := s.Value.Reveal()
		if len(value) < policy.Unmistakable || passed[s.Name] || slices.Contains(r.ShellEnv, procenv.Var{Name: s.Name, Value: value}) {
			continue
		}
		if value[0] != '/' || unix.Access(value, unix.F_OK) != nil { // a withheld folder may well be part of PATH
			byStart[value[:policy.Unmistakable]] = append(byStart[value[:policy.Unmistakable]], value)
		}
	}
	found := map[string]bool{}
	for _, v := range ordinary {
		for rest := v.Value; len(rest) >= policy.Unmistakable && len(byStart) > 0; rest = rest[1:] {
			if slices.ContainsFunc(byStart[rest[:policy.Unmistakable]], func(value string) bool { return strings.HasPrefix(rest, value) }) {
				if !slices.Contains(r.Policy.Keep, v.Name) {
					found[v.Name] = true
				}
				break
			}
		}
	}
	return found
}
