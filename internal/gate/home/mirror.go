package home

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy/detect"
)

// A mirror is a folder with links to a home's files, and cleaned copies of them.
//
// Commands change it as they like, and nothing is confined yet while it is brought up to date. So each
// change goes through an os.Root, which no link that a command has left can lead out of.
type mirror struct {
	home, dir string
	root      *os.Root
	lock      *os.File
	// placed says, by name below dir, what was put there: a link, a folder, or the stamp and digest of a copy.
	// What is in it and not in dir was removed by a command, and stays so.
	before, placed map[string]string
}

const (
	aLink   = "link"
	aFolder = "folder"
)

func openMirror(home, dir string) (m *mirror, err error) {
	m = &mirror{home: home, dir: dir}
	isNew := unix.Access(dir, unix.F_OK) != nil
	if isNew {
		_ = os.MkdirAll(dir, 0o700) // the open reports it
	}
	m.lock, err = os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.Flock(int(m.lock.Fd()), unix.LOCK_EX) // where there are no locks, a shell at worst repeats another's work
	m.root, err = os.OpenRoot(dir)
	if err != nil {
		m.lock.Close()
		return nil, err
	}
	m.before = map[string]string{}
	if !isNew {
		m.before = loadTable(dir + ".placed")
	}
	m.placed = maps.Clone(m.before)
	return m, nil
}

func (m *mirror) close() error {
	defer m.lock.Close()
	defer m.root.Close()
	if maps.Equal(m.before, m.placed) {
		return nil
	}
	return saveTable(m.dir+".placed", m.placed)
}

// makeRoom removes the link that was placed at name, if it is still there.
func (m *mirror) makeRoom(name string) {
	if target, _ := m.root.Readlink(name); target == filepath.Join(m.home, name) {
		_ = m.root.Remove(name) // the step that needs the room reports it
	}
}

// link places a link, unless a command has made something of that name.
func (m *mirror) link(name string) error {
	if m.placed[name] == aLink {
		return nil
	}
	err := m.root.Symlink(filepath.Join(m.home, name), name)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	m.placed[name] = aLink
	return nil
}

// withdraw takes away the link to a file that has come to hold a credential.
func (m *mirror) withdraw(name string) {
	if m.placed[name] == aLink {
		m.makeRoom(name)
		delete(m.placed, name)
	}
}

// folder places a folder, and reports whether there is one: a command may have removed it since.
func (m *mirror) folder(name string) bool {
	if m.placed[name] != aFolder {
		m.makeRoom(name)
		_ = m.root.Mkdir(name, 0o700) // a command's own will do
		m.placed[name] = aFolder
	}
	info, err := os.Lstat(filepath.Join(m.dir, name))
	return err == nil && info.IsDir()
}

// copy places a cleaned copy. It replaces an earlier one only if the settings in the original have
// changed, and then keeps as NAME.entry-old whatever a command had made of that.
func (m *mirror) copy(name string) error {
	original := filepath.Join(m.home, name)
	var stat unix.Stat_t
	if unix.Stat(original, &stat) != nil {
		return nil
	}
	oldStamp, oldDigest, _ := strings.Cut(m.placed[name], "=")
	stamp := settledStampOf(&stat)
	if stamp != "" && stamp == oldStamp {
		return nil
	}
	result, err := detect.File(original)
	if err != nil {
		return nil // it is hidden from this process too
	}
	cleaned := result.Cleaned()
	if digestOf(cleaned) != oldDigest {
		err = m.replace(name, cleaned, oldDigest, fs.FileMode(stat.Mode).Perm()|0o600)
	}
	if err == nil {
		m.placed[name] = stamp + "=" + digestOf(cleaned)
	}
	return err
}

func (m *mirror) replace(name string, content []byte, oldDigest string, mode fs.FileMode) error {
	m.makeRoom(name)
	if m.isChanged(name, oldDigest) {
		if err := m.root.Rename(name, name+".entry-old"); err != nil {
			return err
		}
	}
	_ = m.root.Remove(name) // there may be none
	if err := m.root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return m.root.WriteFile(name, content, mode)
}

// isChanged reports whether something stands at name that is not the copy with this digest.
func (m *mirror) isChanged(name, digest string) bool {
	info, err := m.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > detect.MaxContent {
		return err == nil
	}
	content, _ := m.root.ReadFile(name)
	return digestOf(content) != digest
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
