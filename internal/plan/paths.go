package plan

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy"
	"entry/internal/policy/credpath"
	"entry/internal/procenv"
	"entry/internal/sys"
)

// Paths is a list of the user's paths and globs.
type Paths struct {
	Patterns []string // absolute, with a home folder in place of ~
	// Matches holds what the patterns match now. One that matches nothing stands
	// for itself, which covers a file that is made later.
	Matches []string
}

// All returns the patterns and what they match.
func (p Paths) All() []string { return sorted(slices.Concat(p.Patterns, p.Matches)) }

// expand reads patterns, in which a leading ~ stands for each of homes.
func expand(patterns, homes []string) (paths Paths) {
	for _, pattern := range patterns {
		if !inHome(pattern) {
			paths.Patterns = append(paths.Patterns, pattern)
			continue
		}
		for _, home := range homes {
			paths.Patterns = append(paths.Patterns, anchor(pattern, home))
		}
	}
	paths.Patterns = slices.Compact(paths.Patterns)
	for _, pattern := range paths.Patterns {
		matches := glob(pattern)
		if len(matches) == 0 {
			matches = []string{pattern}
		}
		paths.Matches = append(paths.Matches, matches...)
	}
	return paths
}

var sideFiles = [...]string{"-wal", "-shm", "-journal"}

// IsSideFile reports whether a path is named as a file that goes with a database.
func IsSideFile(path string) bool {
	return slices.ContainsFunc(sideFiles[:], func(suffix string) bool { return strings.HasSuffix(path, suffix) })
}

// withSideFiles adds the files that go with a database, which hold its latest rows.
func (p Paths) withSideFiles() Paths {
	all := Paths{slices.Clone(p.Patterns), slices.Clone(p.Matches)}
	for _, suffix := range sideFiles {
		for _, pattern := range p.Patterns {
			all.Patterns = append(all.Patterns, pattern+suffix)
		}
		for _, path := range p.Matches {
			if isDatabase(path) || exists(path+suffix) {
				all.Matches = append(all.Matches, path+suffix)
			}
		}
	}
	return all
}

// isDatabase reports whether a file is named as one whose side files come and go with its use.
func isDatabase(path string) bool {
	return slices.Contains([]string{".db", ".db3", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(path)))
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

func inHome(pattern string) bool { return strings.HasPrefix(pattern, "~") }

// anchor puts a home folder in place of a leading ~.
func anchor(pattern, home string) string {
	if inHome(pattern) {
		return filepath.Join("/", home, pattern[1:])
	}
	return pattern
}

// pointedAt returns the credential files that a view's variables name, but for those that a plan grants.
func (r *Resolver) pointedAt(v *view, plan Plan) (files []string) {
	for i, verdict := range v.verdicts {
		variable := r.in.Env[i]
		if verdict.Class != policy.Pointer || plan.Gets(variable.Name) {
			continue
		}
		files = append(files, pointsAt(variable, r.getenv("HOME"))...)
	}
	return files
}

// NameFiles returns each NAME_FILE that points at a secret outside /run/secrets, with an absolute path.
// No grant has made it a source, so any process may read the file, and print it.
func (r *Resolver) NameFiles() (variables []procenv.Var) {
	for _, v := range r.in.Env {
		if !strings.HasSuffix(v.Name, "_FILE") || slices.Contains(r.rules.Policy.Keep, v.Name) {
			continue
		}
		for _, file := range pointsAt(v, r.getenv("HOME")) {
			if filepath.Dir(strings.TrimPrefix(file, "/var")) != credpath.SecretsDir {
				variables = append(variables, procenv.Var{Name: v.Name, Value: file})
			}
		}
	}
	return variables
}

// mountedSecrets returns /run/secrets, if anything is in it.
func mountedSecrets() []string {
	names, err := sys.Names(unix.AT_FDCWD, credpath.SecretsDir)
	if len(names) == 0 && !errors.Is(err, unix.EACCES) {
		return nil
	}
	return []string{credpath.SecretsDir}
}

// serviceAccounts returns the pod's service accounts that only happen to lie in a source, as they do in
// /run/secrets. A source's secrets are its own files, so hiding it is no reason to take these from the command.
func serviceAccounts(plan Plan) (dirs []string) {
	if len(plan.Sources) == 0 {
		return nil
	}
	for _, dir := range credpath.ServiceAccountDirs() {
		spellings := []string{dir, strings.TrimPrefix(dir, "/var")}
		isSourced := func(path string) bool {
			return slices.ContainsFunc(spellings, func(dir string) bool { return credpath.Within(path, dir) })
		}
		isHidden := func(path string) bool {
			holds := func(dir string) bool { return credpath.Within(dir, path) }
			return isSourced(path) || slices.ContainsFunc(spellings, holds)
		}
		isMeant := slices.ContainsFunc(plan.Sources, isSourced) ||
			slices.ContainsFunc(slices.Concat(plan.Hidden.Matches, plan.Optional), isHidden)
		if !isMeant && (exists(spellings[0]) || exists(spellings[1])) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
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
