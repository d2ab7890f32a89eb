package sandbox

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy"
	"entry/internal/provision"
	"entry/internal/secret"
)

// unmistakable is the length from which a copy of a secret's value is no coincidence.
const unmistakable = 16

// copies names the variables that contain a secret which the command does not get.
// Most loaders of a .env expand NOTE=${API_TOKEN}.
func (r *Rules) copies(ordinary []policy.Var, secrets []secret.Named, granted []provision.Granted) map[string]bool {
	passed := map[string]bool{}
	for _, g := range granted {
		passed[g.Name] = true
	}
	byStart := map[string][]string{}
	for _, s := range secrets {
		value := s.Value.Reveal()
		if len(value) < unmistakable || passed[s.Name] || slices.Contains(r.ShellEnv, policy.Var{Name: s.Name, Value: value}) {
			continue
		}
		if value[0] != '/' || unix.Access(value, unix.F_OK) != nil { // a withheld folder may well be part of PATH
			byStart[value[:unmistakable]] = append(byStart[value[:unmistakable]], value)
		}
	}
	found := map[string]bool{}
	for _, v := range ordinary {
		for rest := v.Value; len(rest) >= unmistakable && len(byStart) > 0; rest = rest[1:] {
			if slices.ContainsFunc(byStart[rest[:unmistakable]], func(value string) bool { return strings.HasPrefix(rest, value) }) {
				if !slices.Contains(r.Policy.Keep, v.Name) {
					found[v.Name] = true
				}
				break
			}
		}
	}
	return found
}
