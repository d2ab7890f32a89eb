package runtimespec

import (
	"path/filepath"
	"slices"

	"entry/internal/confine"
	"entry/internal/confine/shellout"
	"entry/internal/policy"
	"entry/internal/procenv"
)

// Paths returns what the rules hide and allow on this machine, with globs expanded. Hidden too
// are the sources, and the files that variables such as GOOGLE_APPLICATION_CREDENTIALS name.
func Paths(rules *shellout.Rules, env []procenv.Var) (hidden, allowed []string) {
	expand := func(patterns []string) (paths []string) {
		for _, pattern := range patterns {
			pattern = confine.Anchor(pattern, procenv.Get(env, "HOME"))
			matches, _ := filepath.Glob(pattern) // config has checked it
			paths = append(append(paths, pattern), matches...)
		}
		return paths
	}
	for _, path := range expand(rules.Hide) {
		hidden = append(hidden, path)
		for _, suffix := range confine.SideFiles() {
			hidden = append(hidden, path+suffix)
		}
	}
	strict := rules.Policy
	strict.Mode = policy.Strict
	for i, verdict := range strict.JudgeAll(env) {
		if verdict.Class == policy.Pointer {
			hidden = append(hidden, policy.PointsAt(env[i])...)
		}
	}
	return slices.Concat(hidden, rules.Sources), expand(rules.AllowRead)
}
