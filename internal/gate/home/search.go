// Package home finds the secrets in a home folder, and gives the shell a home that works without them.
//
// All that it keeps is in ~/.entry-shell:
//
//	home/     the shell's own home, where mounts are not allowed
//	copies/   the cleaned copies, where they are
//	state/    what the last search saw; commands may only read it
package home

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credpath"
	"entry/internal/policy/detect"
	"entry/internal/sys"
)

const folderName = ".entry-shell"

// The bounds of a search. Each tool's folder has its own, so that no cache can use up another's.
const (
	mostFolders       = 1000
	mostEntries       = 300
	deepestInSettings = 5 // below a folder whose name starts with a dot
	deepestElsewhere  = 2
	deepestCode       = 2
)

// Secrets are the files of a home folder that a shell's commands may not read.
type Secrets struct {
	Home   string
	Hidden []string // credentials, and folders of nothing else
	Mixed  []string // settings with secrets among them

	memory *memory
	links  []string // the symlinks that the search met
}

// StateFolder returns where the shell keeps what its commands must not change.
func StateFolder(home string) string { return filepath.Join(home, folderName, "state") }

// IsOwn reports whether a folder is a shell's own home.
func IsOwn(dir string) bool { return strings.HasSuffix(dir, "/"+folderName+"/home") }

// Search looks through a home folder. It leaves out projects, whose applications load their own
// secrets: each folder that looks like one, and the working folder, unless a secret was found there before.
// With asLastSeen, a file that held a secret for the last search still counts.
func Search(home, workDir string, asLastSeen bool) Secrets {
	s := search{Secrets: Secrets{Home: home, memory: recall(home)}, workDir: workDir, roots: []string{home}}
	s.memory.isBelieved = asLastSeen
	for _, name := range credpath.KeyDirs() {
		if dir := filepath.Join(home, name); unix.Access(dir, unix.F_OK) == nil {
			s.Hidden = append(s.Hidden, dir)
		}
	}
	for i := 0; i < min(len(s.roots), mostFolders); i++ {
		s.searchRoot(s.roots[i])
	}
	// A command must not get a file out of the search with new neighbours, or by closing its folder.
	for _, file := range s.memory.secretsNotSeen() {
		s.judge(file)
	}
	for _, name := range credpath.Files() {
		first, _, _ := strings.Cut(name, "/")
		if s.isPartial[filepath.Join(home, first)] || s.isPartial[home] {
			s.judge(filepath.Join(home, name))
		}
	}
	slices.Sort(s.Hidden)
	slices.Sort(s.Mixed)
	return s.Secrets
}

type search struct {
	Secrets
	workDir   string
	roots     []string
	isPartial map[string]bool // the folders directly in the home folder that were not searched to their end
}

func (s *search) searchRoot(root string) {
	isShared := s.isShared(root)
	inSettings := strings.HasPrefix(root, s.Home+"/.")
	deepest, limit := deepestElsewhere, mostEntries
	switch {
	case isShared:
		limit = 10 * mostEntries
	case inSettings && unix.Access(root+"/.git", unix.F_OK) == nil: // an installation, such as ~/.nvm
		deepest = 1
	case inSettings:
		deepest = deepestInSettings
	case s.isProject(root):
		return
	}
	isListed := false
	visit := func(path string, entry fs.DirEntry) (skip bool) {
		isListed = true
		if entry.Type() == fs.ModeSymlink {
			s.links = append(s.links, path)
		}
		isFolder := entry.IsDir() || isShared && entry.Type() == fs.ModeSymlink && isDir(path)
		switch {
		case !isFolder:
			// Further down, a config.js is part of an installed program, which a cleaned copy would break.
			isNearTop := inSettings && strings.Count(path[len(root):], "/") <= deepestCode
			if detect.IsSettings(path) || isNearTop && detect.IsSettingsInCode(path) {
				s.judge(path)
			}
		case slices.Contains(s.Hidden, path), entry.Name() == folderName, entry.Name() == ".git":
		case isClosedByOwner(path):
			s.Hidden = append(s.Hidden, path)
		case isShared:
			s.roots = append(s.roots, path)
		default:
			return strings.Count(path[len(root):], "/") >= deepest || !inSettings && s.isProject(path)
		}
		return true
	}
	_, complete := detect.Search{MaxEntries: limit, Skip: visit}.Run(root)
	// A folder that cannot be listed may still be entered.
	if !complete || !isListed && unix.Access(root, unix.R_OK) != nil {
		s.markPartial(root)
	}
}

func (s *search) markPartial(root string) {
	if s.isPartial == nil {
		s.isPartial = map[string]bool{}
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(root[len(s.Home):], "/"), "/")
	s.isPartial[filepath.Join(s.Home, first)] = true
}

// isShared reports whether each folder in dir belongs to another tool.
func (s *search) isShared(dir string) bool {
	switch strings.TrimPrefix(dir, s.Home) {
	case "", "/.config", "/.cache", "/.local", "/.local/share", "/.local/state":
		return true
	}
	return false
}

func (s *search) isProject(dir string) bool {
	return dir == s.workDir || IsProject(dir) || unix.Access(dir+"/.env", unix.F_OK) == nil
}

// IsProject reports whether a folder has the files of one.
func IsProject(dir string) bool {
	names, _ := sys.Names(unix.AT_FDCWD, dir)
	return slices.ContainsFunc(names, func(name string) bool {
		switch name {
		case ".git", ".hg", "package.json", "go.mod", "Cargo.toml", "pyproject.toml", "requirements.txt",
			"Gemfile", "composer.json", "pom.xml", "Makefile", "Dockerfile", "compose.yaml", "docker-compose.yml":
			return true
		}
		return false
	})
}

// isClosedByOwner reports whether only a chmod, which a command may do, stands between this user and a path.
func isClosedByOwner(path string) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return false
	}
	return stat.Mode&0o400 == 0 || sys.Is(&stat, unix.S_IFDIR) && stat.Mode&0o100 == 0
}

func (s *search) judge(file string) {
	kind, isNew := s.memory.kindOf(file)
	switch {
	case !isNew, kind == detect.Harmless:
	case kind == detect.Credential, detect.IsDotenv(file):
		s.Hidden = append(s.Hidden, file)
	default:
		s.Mixed = append(s.Mixed, file)
	}
}

// All returns each path with a secret.
func (s Secrets) All() []string { return slices.Concat(s.Hidden, s.Mixed) }

// AreBelow reports whether a folder holds one of the secrets, also through a link, as a repository of dotfiles does.
func (s Secrets) AreBelow(dir string) bool {
	return slices.ContainsFunc(s.All(), func(file string) bool {
		if credpath.Within(file, dir) {
			return true
		}
		if !slices.ContainsFunc(s.links, func(link string) bool { return credpath.Within(file, link) }) {
			return false
		}
		target, _ := filepath.EvalSymlinks(file)
		return credpath.Within(target, dir)
	})
}

// Remember saves what the search saw for the next one, if the home has a state folder. The caller must
// keep its commands from changing that folder, or they could have a secret pass for a harmless file.
func (s Secrets) Remember() {
	if !maps.Equal(s.memory.before, s.memory.now) {
		_ = saveTable(s.memory.file, s.memory.now) // the next search then reads the files again
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
