package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credpath"
	"entry/internal/sys"
)

// Own is a home for the shell. Landlock freezes each folder above a hidden file, so Own has a new
// folder for each of those. In them are links to what is harmless, cleaned copies, and nothing for the rest.
type Own struct {
	Dir string

	Layout
	home   string
	frozen map[string]bool // by name below the home folder, which is "."
}

// MakeState makes the state folder, and reports whether it can be used. Without
// it a shell remembers nothing, and its own home lies among the temporary files.
func (s Secrets) MakeState() bool {
	state := StateFolder(s.Home)
	if s.HasState() {
		return unix.Access(filepath.Dir(state), unix.W_OK) == nil
	}
	// In a folder that an init has frozen, a new folder can be made but not used.
	probe := filepath.Join(state, "seen")
	err := errors.Join(os.MkdirAll(state, 0o700), os.WriteFile(probe, nil, 0o600))
	if _, errRead := os.ReadFile(probe); err != nil || errRead != nil {
		_ = os.RemoveAll(state)
		return false
	}
	return true
}

// HasState reports whether an earlier shell has made the state folder.
func (s Secrets) HasState() bool { return unix.Access(StateFolder(s.Home), unix.F_OK) == nil }

// Layout is what confinement is going to do with the files of a home folder.
type Layout struct {
	Hidden, Protected []string
	Readable          []string // the exceptions to Hidden
	Cleaned           []string // those of Hidden that get a copy
}

// MakeOwn makes the shell's own home, or brings it up to date. It may return
// a home together with an error, for the files that could not be placed in it.
func (s Secrets) MakeOwn(layout Layout) (*Own, error) {
	o := &Own{Layout: layout, home: s.Home, frozen: map[string]bool{".": true}}
	for _, path := range slices.Concat(o.Hidden, o.Protected) {
		o.freezeAbove(path)
	}
	for _, path := range o.Readable {
		if o.isInHidden(path) && unix.Access(path, unix.F_OK) == nil {
			o.freezeAbove(path)
		}
	}
	base, err := s.baseFolder()
	if err != nil {
		return nil, err
	}
	o.Dir = filepath.Join(base, "home")
	m, err := openMirror(s.Home, o.Dir)
	if err != nil {
		return nil, err
	}
	// A folder that was frozen once stays apart, since commands may have put files in its stand-in.
	for name, what := range m.placed {
		if what == aFolder && filepath.IsLocal(name) {
			o.frozen[name] = true
		}
	}
	return o, errors.Join(o.fill(m, "."), m.close())
}

func (o *Own) freezeAbove(path string) {
	name, isInHome := strings.CutPrefix(path, o.home+"/")
	if !isInHome || strings.HasPrefix(name, folderName) {
		return
	}
	for dir := filepath.Dir(name); !o.frozen[dir]; dir = filepath.Dir(dir) {
		o.frozen[dir] = true
	}
}

func (o *Own) isInHidden(path string) bool {
	return slices.ContainsFunc(o.Hidden, func(hidden string) bool { return credpath.Within(path, hidden) })
}

// baseFolder returns ~/.entry-shell or, where that cannot be used, a folder of this user's in /var/tmp or /tmp.
func (s Secrets) baseFolder() (string, error) {
	if s.MakeState() {
		return filepath.Join(s.Home, folderName), nil
	}
	for _, temporary := range []string{"/var/tmp", "/tmp"} {
		dir := fmt.Sprintf("%s/entry-%d-%.8s", temporary, os.Geteuid(), digestOf([]byte(s.Home)))
		_ = os.Mkdir(dir, 0o700) // the test below covers it
		var stat unix.Stat_t
		if unix.Lstat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid() && stat.Mode == unix.S_IFDIR|0o700 {
			return filepath.Join(dir, folderName), nil
		}
	}
	return "", fmt.Errorf("neither %s, /var/tmp nor /tmp can be written", s.Home)
}

// fill gives the stand-in of a frozen folder its entries.
func (o *Own) fill(m *mirror, dir string) (err error) {
	entries, _ := sys.Names(unix.AT_FDCWD, filepath.Join(m.home, dir)) // a folder that cannot be listed stays empty
	for _, entry := range entries {
		name := filepath.Join(dir, entry)
		path := filepath.Join(m.home, name)
		switch {
		case name == folderName:
		case o.frozen[name]:
			if m.folder(name) {
				err = errors.Join(err, o.fill(m, name))
			}
		case slices.Contains(o.Readable, path):
			err = errors.Join(err, m.link(name))
		case slices.Contains(o.Cleaned, path), isGitConfig(name) && !o.isInHidden(path):
			err = errors.Join(err, m.copy(name))
		case o.isInHidden(path):
			m.withdraw(name)
		default:
			err = errors.Join(err, m.link(name))
		}
	}
	return err
}

// isGitConfig knows the files that need a copy even with no secret. git follows
// a link before it saves, and so would make its lock file in the frozen folder.
func isGitConfig(name string) bool { return name == ".gitconfig" || name == ".config/git/config" }

// Translate returns the path in the shell's own home for one in the real home that is frozen, has a cleaned
// copy or does not exist yet. Any other path, such as a project's, works as it is and comes back unchanged.
func (o *Own) Translate(path string) string {
	home := o.home
	if !credpath.Within(filepath.Clean(path), home) {
		return path
	}
	name, _ := filepath.Rel(home, path)
	first := name // the first step on the way that is not frozen
	for first != "." && !o.frozen[filepath.Dir(first)] {
		first = filepath.Dir(first)
	}
	isMissing := func() bool { return unix.Access(filepath.Join(home, first), unix.F_OK) != nil }
	if o.frozen[name] || slices.Contains(o.Cleaned, path) || isGitConfig(name) || isMissing() {
		return filepath.Join(o.Dir, name)
	}
	return path
}

// StandIns returns, by the path of each of some files, a cleaned copy for a mount to show in its place.
func (s Secrets) StandIns(files []string) (map[string]string, error) {
	copies := map[string]string{}
	if len(files) == 0 {
		return copies, nil
	}
	m, err := openMirror(s.Home, filepath.Join(s.Home, folderName, "copies"))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name, isInHome := strings.CutPrefix(file, s.Home+"/")
		if !isInHome {
			continue
		}
		err = errors.Join(err, m.copy(name))
		var stat unix.Stat_t
		if standIn := filepath.Join(m.dir, name); unix.Lstat(standIn, &stat) == nil && sys.Is(&stat, unix.S_IFREG) {
			copies[file] = standIn
		}
	}
	return copies, errors.Join(err, m.close())
}
