package confine

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"entry/internal/sys"
)

// barredByMode reports whether plain permissions already do what a target asks.
func (t *tree) barredByMode(path string, stat *unix.Stat_t, target target) bool {
	if target.protect && isReadOnly(path) {
		return true
	}
	if !t.modesBind {
		return false
	}
	isDir, fixed := sys.Is(stat, unix.S_IFDIR), true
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
	case isDir && t.User.barred(path, stat, maySearch):
		return true
	case isDir:
		// A folder can gain a readable file, so the modes of its files count only where no rule can be had.
		if !target.source || t.abi >= MinABI || t.mayWriteIn(path) || len(t.User.readable(path)) > 0 {
			return false
		}
	case sys.Is(stat, unix.S_IFSOCK):
		return t.User.barred(path, stat, mayWrite)
	case !t.User.barred(path, stat, mayRead):
		return false
	}
	if target.source {
		t.byMode = append(t.byMode, path)
	}
	return true
}

// readable returns the files at or below a path whose mode does not bar the user.
// It follows no link below the path: what one leads to is a source of its own.
func (u User) readable(path string) (files []string) {
	var stat unix.Stat_t
	switch {
	case unix.Stat(path, &stat) != nil:
		return nil
	case !sys.Is(&stat, unix.S_IFDIR) && u.barred(path, &stat, mayRead),
		sys.Is(&stat, unix.S_IFDIR) && u.barred(path, &stat, maySearch):
		return nil
	}
	names, err := sys.Names(unix.AT_FDCWD, path)
	if err != nil {
		return []string{path}
	}
	for _, name := range names {
		if entry := filepath.Join(path, name); unix.Lstat(entry, &stat) == nil && !sys.Is(&stat, unix.S_IFLNK) {
			files = append(files, u.readable(entry)...)
		}
	}
	return files
}

// KeepBarred takes from a source, which its mode had hidden from the user, the
// read permission that a rotation gave it. It reports whether it had to.
func (u User) KeepBarred(source string) (changed bool, err error) {
	for _, path := range u.readable(source) {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil {
			continue
		}
		changed = true
		if int(stat.Uid) == u.UID {
			err = errors.Join(err, unix.Chown(path, unix.Geteuid(), -1))
		}
		err = errors.Join(err, unix.Chmod(path, stat.Mode&0o700))
	}
	return changed, err
}

// tampering returns the rights with which the child could have a source give it
// another secret under the name that it was granted, as `mv OTHER MINE` would.
func (t *tree) tampering(path string, stat *unix.Stat_t) (rights access) {
	edit := write
	if t.abi < truncateABI {
		edit &^= truncate
	}
	switch {
	case sys.Is(stat, unix.S_IFREG) && t.mayWrite(path, stat):
		return edit
	case !sys.Is(stat, unix.S_IFDIR) || !t.mayWrite(path, stat):
		return 0
	}
	// Compose mounts each file alone in a writable folder. There only a new symlink could do it.
	names, _ := sys.Names(unix.AT_FDCWD, path)
	isPlain := func(name string) bool { return !isMount(filepath.Join(path, name)) }
	if len(names) > 0 && !slices.ContainsFunc(names, isPlain) {
		return symlink
	}
	return edit | unlink | link | symlink
}

// mayWriteIn reports whether the child could make an entry in a folder.
func (t *tree) mayWriteIn(dir string) bool {
	var stat unix.Stat_t
	return unix.Stat(dir, &stat) == nil && t.mayWrite(dir, &stat)
}

func (t *tree) mayWrite(path string, stat *unix.Stat_t) bool {
	return !isReadOnly(path) && (!t.modesBind || !t.User.barred(path, stat, mayWrite))
}

func isReadOnly(path string) bool {
	var where unix.Statfs_t
	return unix.Statfs(path, &where) == nil && where.Flags&unix.ST_RDONLY != 0
}

// isFixed reports whether nobody can rename or link a file: it is on a read-only
// mount, or is a mount itself.
func isFixed(path string) bool { return isReadOnly(path) || isMount(path) }

func isMount(path string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	return err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// hasDistantLink reports whether a file has a name outside its folder that the
// child could open. Those of a file that is mounted alone are on the host.
func hasDistantLink(path string, stat *unix.Stat_t) bool {
	left := uint64(stat.Nlink) //nolint:unconvert // narrower on arm64
	if left <= 1 || isFixed(path) {
		return false
	}
	dir := filepath.Dir(path)
	names, _ := sys.Names(unix.AT_FDCWD, dir)
	for _, name := range names {
		var other unix.Stat_t
		if unix.Lstat(filepath.Join(dir, name), &other) == nil && sys.ID(&other) == sys.ID(stat) {
			left--
		}
	}
	return left > 0
}
