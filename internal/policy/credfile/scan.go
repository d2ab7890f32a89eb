package credfile

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credpath"
)

// Found is a credential: a file, a socket or a whole folder.
type Found struct {
	Path string // with no symlink in it
	Rule string
}

// Scanner finds the credentials on this machine. It remembers each scan.
type Scanner struct {
	hidden, allowed []string
	bases           map[string]bool // the base names, in lower case, that can complete a rule
	scans           map[string][]Found
}

// NewScanner returns a Scanner for which hidden paths are credentials too, and allowed paths are none.
func NewScanner(hidden, allowed []string) *Scanner {
	s := &Scanner{bases: map[string]bool{"config": true, "config.worktree": true, ".gitconfig": true}, scans: map[string][]Found{}}
	for _, file := range slices.Concat(hidden, credpath.ServiceAccountDirs(), []string{credpath.SecretsDir}) {
		s.hidden = append(s.hidden, Resolve(file))
	}
	for _, file := range allowed {
		s.allowed = append(s.allowed, Resolve(file))
	}
	for _, file := range slices.Concat(s.hidden, credpath.Dirs(), credpath.Files()) {
		s.bases[strings.ToLower(path.Base(file))] = true
	}
	return s
}

// Resolve makes a path absolute and, if it exists, free of symlinks.
func Resolve(file string) string {
	if !filepath.IsAbs(file) {
		cwd, _ := unix.Getwd()
		file = cwd + "/" + file
	}
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved
	}
	return filepath.Clean(file)
}

// Is reports whether a path is a credential, lies in one, or leads to one by symlink.
func (s *Scanner) Is(file string) (rule string, found bool) {
	resolved := Resolve(file)
	rule, found = s.IsAs(resolved, resolved)
	if found {
		return rule, true
	}
	return s.IsAs(resolved, file)
}

// IsAs judges what is at a resolved path as if it had another name.
func (s *Scanner) IsAs(resolved, name string) (rule string, found bool) {
	allowed, hidden := closest(s.allowed, resolved), closest(s.hidden, resolved)
	switch {
	case allowed > 0 && allowed >= hidden:
		return "", false
	case credpath.Within(resolved, credpath.SecretsDir):
		return "mounted secrets", true
	case hidden > 0:
		return "hidden path", true
	case isKubeletSecret(resolved):
		return "Kubernetes secret or token", true
	}
	info, err := os.Stat(resolved)
	base := path.Base(name)
	switch {
	case err == nil && info.IsDir():
		// A folder named .env is a Python environment.
		if _, byBase := credpath.MatchBase(strings.ToLower(base)); byBase {
			name = path.Dir(name)
		}
		return credpath.Match(name)
	case isEngineSocket(base):
		return "engine socket", true
	case err == nil && info.Mode()&os.ModeSocket != 0 && (strings.HasPrefix(base, "agent.") || strings.Contains(base, "-agent")):
		return "key agent's socket", true
	case err == nil && !info.Mode().IsRegular():
		return credpath.Match(name) // password managers serve .env through a pipe, which must not be read here
	}
	return Judge(name, OnDisk(resolved))
}

// KnownByName reports whether its rule would still hold if the folders above it had other names.
func (f Found) KnownByName() bool {
	rule, _ := new(Scanner).IsAs(f.Path, path.Base(f.Path))
	return rule == f.Rule
}

// OnDisk is the Content of a regular file.
func OnDisk(file string) Content {
	return func() ([]byte, error) {
		f, err := os.OpenFile(file, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return Head(f)
	}
}

// closest returns the length of the longest of paths that holds file, or 0.
func closest(paths []string, file string) (length int) {
	for _, dir := range paths {
		if credpath.Within(file, dir) {
			length = max(length, len(dir))
		}
	}
	return length
}

func isEngineSocket(base string) bool {
	base = strings.TrimSuffix(base, ".ttrpc")
	return slices.ContainsFunc(credpath.EngineSockets(), func(socket string) bool { return path.Base(socket) == base })
}

func isKubeletSecret(file string) bool {
	return strings.Contains(file, "/kubernetes.io~secret/") || strings.Contains(file, "/kubernetes.io~projected/kube-api-access")
}

// Scan lists, by path, the credentials below a resolved folder. A symlink with
// a credential's name gives its target, which may lie elsewhere.
func (s *Scanner) Scan(dir string) []Found {
	found, done := s.scans[dir]
	if done {
		return found
	}
	found = s.walk(dir, nil)
	if linked := s.hardLinked(found); len(linked) > 0 {
		found = s.walk(dir, linked)
	}
	slices.SortFunc(found, func(a, b Found) int { return strings.Compare(a.Path, b.Path) })
	found = slices.CompactFunc(found, func(a, b Found) bool { return a.Path == b.Path })
	s.scans[dir] = found
	return found
}

// hardLinked returns, by inode number, the credentials that have other names.
func (s *Scanner) hardLinked(found []Found) map[uint64]Found {
	all := slices.Clone(found)
	for _, file := range s.hidden {
		if rule, ok := s.IsAs(file, file); ok {
			all = append(all, Found{file, rule})
		}
	}
	linked := map[uint64]Found{}
	for _, f := range all {
		var st unix.Stat_t
		if unix.Stat(f.Path, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG && st.Nlink > 1 {
			linked[st.Ino] = f
		}
	}
	return linked
}
