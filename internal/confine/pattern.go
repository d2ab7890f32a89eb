package confine

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/sys"
)

// expand returns what patterns match now. One that matches nothing stands for
// itself, which covers a file that is made later.
func (t *tree) expand(patterns []string) (paths []string) {
	for _, pattern := range patterns {
		pattern = Anchor(pattern, t.home())
		matches := glob(pattern)
		if len(matches) == 0 {
			matches = []string{pattern}
		}
		for _, path := range matches {
			paths = append(paths, path)
			for _, suffix := range SideFiles() {
				if unix.Access(path+suffix, unix.F_OK) == nil {
					paths = append(paths, path+suffix)
				}
			}
		}
	}
	return paths
}

// SideFiles lists the suffixes of the files that go with a hidden or protected database.
func SideFiles() []string { return []string{"-wal", "-shm", "-journal"} }

// Anchor puts the home folder for a pattern's leading ~.
func Anchor(pattern, home string) string {
	if rest, ok := strings.CutPrefix(pattern, "~"); ok {
		return filepath.Join("/", home, rest)
	}
	return pattern
}

// glob is filepath.Glob for an absolute pattern, except that it keeps what it may
// not look at. Else a child could take a folder out of the next child's rules with chmod.
func glob(pattern string) []string {
	paths := []string{"/"}
	for part := range strings.SplitSeq(filepath.Clean(pattern)[1:], "/") {
		var next []string
		for _, dir := range paths {
			next = append(next, matchIn(dir, part)...)
		}
		paths = next
	}
	return paths
}

func matchIn(dir, part string) (paths []string) {
	literal := filepath.Join(dir, part)
	if err := unix.Lstat(literal, new(unix.Stat_t)); err == nil || errors.Is(err, unix.EACCES) {
		paths = append(paths, literal)
	}
	if !strings.ContainsAny(part, `*?[\`) {
		return paths
	}
	names, err := sys.Names(unix.AT_FDCWD, dir)
	if errors.Is(err, unix.EACCES) {
		return []string{literal}
	}
	for _, name := range names {
		if matched, _ := filepath.Match(part, name); matched && name != part {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	slices.Sort(paths)
	return paths
}
