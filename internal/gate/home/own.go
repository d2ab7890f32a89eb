package home

import (
	"errors"
	"fmt"
	"maps"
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

	secrets          Secrets
	hidden, readable []string
	frozen           map[string]bool // by name below the home folder, which is "."
}

// MakeState makes the state folder, and reports whether it can be used. Without
// it a shell remembers nothing, and its own home lies among the temporary files.
func (s Secrets) MakeState() bool {
	state := StateFolder(s.home)
	if unix.Access(state, unix.F_OK) == nil {
		return true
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

// HasOwn reports whether an earlier shell had its own home here, which may hold what its commands made.
func (s Secrets) HasOwn() bool {
	return unix.Access(filepath.Join(s.home, folderName, "home.placed"), unix.F_OK) == nil
}

// MakeOwn makes the shell's own home, or brings it up to date. Beside the secrets, hidden
// and protected list what else will freeze its folders. readable lists the exceptions to hidden.
func (s Secrets) MakeOwn(hidden, protected, readable []string) (*Own, error) {
	o := &Own{secrets: s, hidden: slices.Concat(s.Hidden, hidden), readable: readable, frozen: map[string]bool{".": true}}
	for _, path := range slices.Concat(o.hidden, s.Mixed, protected, readable) {
		name, isInHome := strings.CutPrefix(path, s.home+"/")
		if isInHome && !strings.HasPrefix(name, folderName) && (!slices.Contains(readable, path) || o.isInHidden(path)) {
			o.freezeAbove(name)
		}
	}
	base, err := s.baseFolder()
	if err != nil {
		return nil, err
	}
	o.Dir = filepath.Join(base, "home")
	m, err := openMirror(s.home, o.Dir)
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

func (o *Own) freezeAbove(name string) {
	for dir := filepath.Dir(name); !o.frozen[dir]; dir = filepath.Dir(dir) {
		o.frozen[dir] = true
	}
}

func (o *Own) isInHidden(path string) bool {
	return slices.ContainsFunc(o.hidden, func(hidden string) bool { return credpath.Within(path, hidden) })
}

// baseFolder returns ~/.entry-shell or, where that cannot be used, a folder of this user's in /var/tmp or /tmp.
func (s Secrets) baseFolder() (string, error) {
	if s.MakeState() {
		return filepath.Join(s.home, folderName), nil
	}
	for _, temporary := range []string{"/var/tmp", "/tmp"} {
		dir := fmt.Sprintf("%s/entry-%d-%.8s", temporary, os.Geteuid(), digestOf([]byte(s.home)))
		_ = os.Mkdir(dir, 0o700) // the test below covers it
		var stat unix.Stat_t
		if unix.Lstat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid() && stat.Mode == unix.S_IFDIR|0o700 {
			return filepath.Join(dir, folderName), nil
		}
	}
	return "", fmt.Errorf("neither %s, /var/tmp nor /tmp can be written", s.home)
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
		case slices.Contains(o.readable, path):
			err = errors.Join(err, m.link(name))
		case o.isInHidden(path):
			m.withdraw(name)
		case slices.Contains(o.secrets.Mixed, path), isGitConfig(name):
			err = errors.Join(err, m.copy(name))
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
	home := o.secrets.home
	if !credpath.Within(filepath.Clean(path), home) {
		return path
	}
	name, _ := filepath.Rel(home, path)
	first := name // the first step on the way that is not frozen
	for first != "." && !o.frozen[filepath.Dir(first)] {
		first = filepath.Dir(first)
	}
	isMissing := func() bool { return unix.Access(filepath.Join(home, first), unix.F_OK) != nil }
	if o.frozen[name] || slices.Contains(o.secrets.Mixed, path) || isGitConfig(name) || isMissing() {
		return filepath.Join(o.Dir, name)
	}
	return path
}

// StandIns returns, by the path of each file that mixes settings with secrets, a cleaned copy for a mount to
// show in its place. Commands can append to it there, but nothing can rename a file over a mount. As git
// saves that way, it gets another copy of its settings, at the path for GIT_CONFIG_GLOBAL.
func (s Secrets) StandIns() (standIns map[string]string, gitConfig string, err error) {
	standIns, err = s.copyMixed(filepath.Join(StateFolder(s.home), "copies"), s.Mixed)
	if original := s.home + "/.gitconfig"; err == nil && slices.Contains(s.Mixed, original) {
		var copies map[string]string
		copies, err = s.copyMixed(filepath.Join(s.home, folderName, "git"), []string{original})
		gitConfig = copies[original]
	}
	return standIns, gitConfig, err
}

func (s Secrets) copyMixed(dir string, files []string) (map[string]string, error) {
	copies := map[string]string{}
	if len(files) == 0 {
		return copies, nil
	}
	m, err := openMirror(s.home, dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name := strings.TrimPrefix(file, s.home+"/")
		err = errors.Join(err, m.copy(name))
		copies[file] = filepath.Join(dir, name)
	}
	maps.DeleteFunc(copies, func(_, path string) bool { return unix.Access(path, unix.F_OK) != nil })
	return copies, errors.Join(err, m.close())
}
