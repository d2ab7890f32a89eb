package confine

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"entry/internal/sys"
)

func (c *Confinement) newRuleset(attr unix.LandlockRulesetAttr) error {
	fd, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("cannot make a Landlock ruleset: %w", errno)
	}
	c.ruleset = int(fd)
	return nil
}

func (c *Confinement) allow(fd int, rights access) error {
	attr := unix.LandlockPathBeneathAttr{Allowed_access: uint64(rights), Parent_fd: int32(fd)}
	_, _, errno := unix.RawSyscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(c.ruleset), unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	// ENOMSG is for no rights at all, and EBADFD for a file that Landlock does not govern.
	if errno != 0 && errno != unix.ENOMSG && errno != unix.EBADFD {
		c.Close()
		return fmt.Errorf("cannot add a Landlock rule: %w", errno)
	}
	return nil
}

// openPath opens an entry of a folder, and not what it links to.
func openPath(dir int, name string, stat *unix.Stat_t) (fd int, ok bool) {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil && unix.Fstat(fd, stat) != nil {
		unix.Close(fd)
		return -1, false
	}
	return fd, err == nil
}

// plainRuleset makes the ruleset that restricts least, for the sake of the domain alone.
func (c *Confinement) plainRuleset() error {
	if c.Scoped {
		// Unlike any file rule, this leaves mounts, and so bubblewrap, alone. Signals are
		// not scoped: an agent starts a server in one command and kills it in the next.
		return c.newRuleset(unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET})
	}
	return c.fileRuleset(new(tree))
}

// walker turns a tree into rules.
type walker struct {
	*Confinement
	handled access
	// excluded holds the files that no rule may name. A rule is on the inode, so one
	// on a link to a hidden file, or on another mount of a folder above it, opens it.
	excluded map[sys.FileID]access
}

func (c *Confinement) fileRuleset(t *tree) error {
	w := walker{c, t.root.below | refer, map[sys.FileID]access{}}
	for _, id := range t.Retired {
		w.excluded[id] = read
	}
	w.exclude(&t.root, "/")
	if err := c.newRuleset(unix.LandlockRulesetAttr{Handled_access_fs: uint64(w.handled)}); err != nil {
		return err
	}
	for _, path := range t.allowed {
		var stat unix.Stat_t
		if fd, ok := openPath(unix.AT_FDCWD, path, &stat); ok {
			var err error
			if sys.Is(&stat, unix.S_IFDIR) || stat.Nlink == 1 {
				err = c.allow(fd, read&w.handled)
			}
			unix.Close(fd)
			if err != nil {
				return err
			}
		}
	}
	return w.walk(unix.AT_FDCWD, "/", "", &t.root, w.handled)
}

func (w walker) exclude(n *node, path string) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) == nil {
		w.excluded[sys.ID(&stat)] |= n.deny | n.below
	}
	for name, child := range n.children {
		w.exclude(child, filepath.Join(path, name))
	}
}

// walk gives an entry of the folder dir, which is at parent, those of rights that
// it may have, and its own entries the rest. n is nil for an entry off the tree.
func (w walker) walk(dir int, name, parent string, n *node, rights access) error {
	var stat unix.Stat_t
	fd, ok := openPath(dir, name, &stat)
	if !ok {
		return nil // gone, and so unreadable if it comes back
	}
	defer unix.Close(fd)
	if n == nil {
		n = &node{}
	}
	rights &^= n.deny
	own := rights &^ n.below &^ w.excluded[sys.ID(&stat)]
	switch {
	case sys.Is(&stat, unix.S_IFLNK):
		return nil
	case !sys.Is(&stat, unix.S_IFDIR):
		return w.allow(fd, own&ofFiles)
	}
	if err := w.allow(fd, own); err != nil || rights&n.below == 0 {
		return err
	}
	path := filepath.Join(parent, name)
	names, err := sys.Names(fd, ".")
	if errors.Is(err, unix.EACCES) {
		err = fmt.Errorf("%w; hiding or protecting a path needs each folder above it to be listable", err)
	}
	if err != nil {
		w.Close()
		return fmt.Errorf("cannot list %s: %w", path, err)
	}
	for _, name := range names {
		child, rest := n.children[name], rights&^own
		if child == nil && n.mayBecomeSource(name) {
			rest &^= read
		}
		if err := w.walk(fd, name, path, child, rest); err != nil {
			return err
		}
	}
	return nil
}

// mayBecomeSource reports whether an entry beside a source looks like its next
// or last version. A rule would follow it when it is renamed over the source.
func (n *node) mayBecomeSource(name string) bool {
	if strings.HasPrefix(name, "..") { // Kubernetes' folder for each version of a volume
		return true
	}
	for source, child := range n.children {
		if !child.source {
			continue
		}
		before, after, related := strings.Cut(name, source)
		for _, mark := range [...]string{"tmp", "temp", "new", "next", "old", "bak", "orig", "sw", "~"} {
			if related && strings.Contains(before+after, mark) && !strings.Contains(after, "template") {
				return true
			}
		}
		isNumber := len(name) > 5 && strings.Trim(name, "0123456789") == ""
		if strings.HasPrefix(strings.TrimPrefix(name, "."), "tmp.") || isNumber {
			return true
		}
	}
	return false
}
