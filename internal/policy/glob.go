package policy

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// IsGlob reports whether pattern can match more than one name.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Match reports whether a variable's name matches a shell glob. Letter case counts.
func Match(glob, name string) bool {
	if glob == name {
		return true
	}
	if !IsGlob(glob) {
		return false
	}
	matched, _ := path.Match(forPathMatch(glob), withoutSlash(name))
	return matched
}

func matchesAny(globs []string, name string) bool {
	for _, glob := range globs {
		if Match(glob, name) {
			return true
		}
	}
	return false
}

// CheckGlob says why a glob is malformed, if it is.
func CheckGlob(glob string) error {
	if glob == "" {
		return errors.New("the name is empty")
	}
	if _, err := path.Match(forPathMatch(glob), ""); err != nil {
		return fmt.Errorf("%q is no valid glob: each [ needs characters and a ]", glob)
	}
	return nil
}

func forPathMatch(glob string) string { return strings.ReplaceAll(withoutSlash(glob), "[!", "[^") }

// withoutSlash lets * cross the slashes in names such as npm's, by swapping
// them for a byte that no name can hold.
func withoutSlash(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
