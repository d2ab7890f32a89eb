package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/policy/credpath"
	"entry/internal/sys/pathwalk"
)

// allowance is a file or folder that stays readable inside a hidden folder.
type allowance struct {
	path    string // inside the folder's real path; it may be a link
	real    string
	volume  string // the Kubernetes volume that it is a key of, if any
	implied bool   // nobody asked for it: it only shares a volume with something hidden
}

// isAllowed reports whether AllowRead covers a whole target. It compares names
// and follows no link, since a workload may have planted one.
func (c *child) isAllowed(written, resolved string) bool {
	return slices.ContainsFunc(c.AllowRead, func(pattern string) bool {
		fixed := pattern[:strings.IndexAny(pattern+"*", `*?[\`)]
		for _, path := range [...]string{written, resolved} {
			if !strings.HasPrefix(path, fixed) && !strings.HasPrefix(usualSpelling(path), usualSpelling(pattern)) {
				continue
			}
			for ; path != "/"; path = filepath.Dir(path) {
				matched, _ := filepath.Match(pattern, path)
				if matched || pattern == "/" || usualSpelling(pattern) == usualSpelling(path) {
					return true
				}
			}
		}
		return false
	})
}

// usualSpelling gives one name to the paths that the system's own links join:
// /var/run leads to /run, and /run/secrets may lead to where it was moved.
func usualSpelling(path string) string {
	if credpath.Within(path, "/var/run") {
		return strings.TrimPrefix(path, "/var")
	}
	if credpath.Within(path, movedSecretsDir) {
		return credpath.SecretsDir + strings.TrimPrefix(path, movedSecretsDir)
	}
	return path
}

// allowedIn returns what AllowRead leaves readable in a hidden folder.
func (c *child) allowedIn(t target) (allowed []allowance) {
	for _, pattern := range c.AllowRead {
		rest, isInside := strings.CutPrefix(usualSpelling(pattern), usualSpelling(t.Real)+"/")
		if !isInside {
			rest, isInside = strings.CutPrefix(pattern, t.path+"/")
		}
		if !isInside {
			continue
		}
		// Only the rest is a glob, and it may be a plain name too, such as [id].
		names, _ := fs.Glob(os.DirFS(t.Real), rest)
		if !slices.Contains(names, rest) {
			names = append(names, rest)
		}
		for _, name := range names {
			path := filepath.Join(t.Real, name)
			route, err := pathwalk.Resolve(path)
			if err != nil || !route.Exists {
				continue
			}
			// A link is followed if the user spelled out its name, or if it is a key of a volume.
			a := allowance{path: path, real: route.Real, volume: volumeOf(route)}
			isSpelledOut := name == rest && !credpath.IsPublic(pattern)
			if isSpelledOut || a.real == path || a.volume != "" {
				allowed = append(allowed, wholeAccount(a))
			}
		}
	}
	return allowed
}

// wholeAccount allows all of a service account in place of its token. A rule on the
// folder outlasts the token's refresh, and the other files are public.
func wholeAccount(a allowance) allowance {
	isAccount := func(dir string) bool { return usualSpelling(dir) == usualSpelling(a.volume) }
	isToken := strings.HasSuffix(a.path, "token")
	if isToken && slices.ContainsFunc(credpath.ServiceAccountDirs(), isAccount) {
		return allowance{path: a.volume, real: a.volume}
	}
	return a
}

// isFile reports whether the allowance is for one file, which does not outlast its replacement as a folder does.
func (a allowance) isFile() bool {
	allowed := target{}.movedTo(a.real)
	return !allowed.isDir()
}
