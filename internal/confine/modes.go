package confine

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"entry/internal/sysio"
)

// barredByMode reports whether plain permissions already do what a target asks.
func (t *tree) barredByMode(path string, stat *unix.Stat_t, target target) bool {
	if target.protect && isReadOnly(path) {
		return true
	}
	if !t.modesBind || t.User.UID == 0 {
		return false
	}
	isDir, fixed := sysio.Is(stat, unix.S_IFDIR), true
	for dir := path; dir != "/"; {
		dir = filepath.Dir(dir)
		var above unix.Stat_t
		if unix.Stat(dir, &above) != nil {
			continue
		}
		if t.User.barred(dir, &above, maySearch) && (stat.Nlink <= 1 || isDir) {
			return true
		}
		fixed = fixed && t.User.barred(dir, &above, mayWrite)
	}
	switch {
	case target.protect: // a folder's mode says nothing of the files in it
		return fixed && !isDir && (stat.Mode == 0 || t.User.barred(path, stat, mayWrite))
	case stat.Mode == 0:
		return false
	case isDir:
		return t.User.barred(path, stat, maySearch)
	case sysio.Is(stat, unix.S_IFSOCK):
		return t.User.barred(path, stat, mayWrite)
	case !t.User.barred(path, stat, mayRead):
		return false
	}
	if target.source {
		t.byMode = append(t.byMode, path)
	}
	return true
}

// KeepBarred takes from a source, which its mode had hidden from the user, the
// read permission that a rotation gave it. It reports whether it had to.
func (u User) KeepBarred(path string) (changed bool, err error) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || u.barred(path, &stat, mayRead) {
		return false, nil
	}
	if int(stat.Uid) == u.UID {
		err = unix.Chown(path, unix.Geteuid(), -1)
	}
	if err == nil {
		err = unix.Chmod(path, stat.Mode&0o700)
	}
	return true, err
}

// mayWriteIn reports whether the child could make an entry in a folder.
func (t *tree) mayWriteIn(dir string) bool {
	var stat unix.Stat_t
	return unix.Stat(dir, &stat) == nil && !isReadOnly(dir) && (!t.modesBind || !t.User.barred(dir, &stat, mayWrite))
}

func isReadOnly(path string) bool {
	var where unix.Statfs_t
	return unix.Statfs(path, &where) == nil && where.Flags&unix.ST_RDONLY != 0
}

// isFixed reports whether nobody can rename or link a file: it is on a read-only
// mount, or is a mount itself.
func isFixed(path string) bool {
	var stat unix.Statx_t
	return isReadOnly(path) ||
		unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// hasDistantLink reports whether a file has a name outside its folder that the
// child could open. Those of a file that is mounted alone are on the host.
func hasDistantLink(path string, stat *unix.Stat_t) bool {
	left := uint64(stat.Nlink) //nolint:unconvert // narrower on arm64
	if left <= 1 || isFixed(path) {
		return false
	}
	dir := filepath.Dir(path)
	names, _ := sysio.Names(unix.AT_FDCWD, dir)
	for _, name := range names {
		var other unix.Stat_t
		if unix.Lstat(filepath.Join(dir, name), &other) == nil && sysio.ID(&other) == sysio.ID(stat) {
			left--
		}
	}
	return left > 0
}

// checkWorkingDir refuses rules under which the child could not work in its own
// folder. / is exempt: every rule freezes it, and it is the default of an image.
func (t *tree) checkWorkingDir() error {
	dir, err := t.Dir, error(nil)
	if dir == "" {
		dir, err = unix.Getwd()
	} else if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || dir == "/" {
		return nil //nolint:nilerr // there is no folder to break
	}
	n, denied := t.root.find(dir)
	switch {
	case denied&read != 0:
		return fmt.Errorf("the working directory %s is hidden; start elsewhere, or leave it readable with --allow-read", dir)
	case denied != 0 || !n.isFrozen() || !t.mayWriteIn(dir):
		return nil
	}
	path, leaf := n.culprit(dir)
	if leaf.deny&write != 0 {
		return fmt.Errorf("protecting %s would stop new files in the working directory %s; "+
			"move it elsewhere, mount it read-only, or accept changes to it with --no-confine", path, dir)
	}
	return fmt.Errorf("hiding %s would make new files in the working directory %s unreadable; move it elsewhere, such as /run/secrets, "+
		"start in another folder, make it readable by root alone and add --user, or leave it readable with --allow-read %[1]s", path, dir)
}

// culprit returns the first path below a frozen folder that freezes it.
func (n *node) culprit(path string) (string, *node) {
	first := ""
	for name, child := range n.children {
		if (child.deny|child.below)&(read|create) != 0 && (first == "" || name < first) {
			first = name
		}
	}
	if n.deny != 0 || first == "" {
		return path, n
	}
	return n.children[first].culprit(filepath.Join(path, first))
}
