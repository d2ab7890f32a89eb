package confine

import (
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/policy/credpath"
	"entry/internal/sys/pathwalk"
)

// isAllowed reports whether AllowRead covers a whole target. It compares names
// and follows no link, since a workload may have planted one.
func (t *tree) isAllowed(written, resolved string) bool {
	return slices.ContainsFunc(t.AllowRead, func(pattern string) bool {
		for _, path := range [...]string{written, resolved} {
			for ; path != "/"; path = filepath.Dir(path) {
				if matched, _ := filepath.Match(pattern, path); matched || pattern == "/" || inRun(pattern) == path {
					return true
				}
			}
		}
		return false
	})
}

// inRun spells a path below /var/run as its link leads.
func inRun(path string) string {
	if rest, ok := strings.CutPrefix(path, "/var/run/"); ok {
		return "/run/" + rest
	}
	return path
}

// allowWithin records what AllowRead leaves readable in a hidden folder, and
// reports whether any pattern is for that folder.
func (t *tree) allowWithin(written, resolved string) (applies bool) {
	for _, pattern := range t.AllowRead {
		rest, ok := strings.CutPrefix(pattern, written+"/")
		if !ok {
			rest, ok = strings.CutPrefix(inRun(pattern), resolved+"/")
			if !ok {
				continue
			}
		}
		applies = true
		matches, _ := filepath.Glob(resolved + "/" + rest)
		for _, path := range matches {
			route, err := pathwalk.Resolve(path)
			// Kubernetes mounts each key as a link, so a name that the user spelled out is followed.
			spelledOut := path == resolved+"/"+rest && !credpath.IsPublic(pattern)
			if err == nil && strings.HasPrefix(route.Real, resolved+"/") && (spelledOut || route.Real == path) {
				t.allowed = append(t.allowed, route.Real)
			}
		}
	}
	return applies
}
