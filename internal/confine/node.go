package confine

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// access is a set of Landlock's file system rights.
type access uint64

const (
	read     access = unix.LANDLOCK_ACCESS_FS_READ_FILE
	connect  access = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	write    access = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | truncate
	truncate access = unix.LANDLOCK_ACCESS_FS_TRUNCATE
	refer    access = unix.LANDLOCK_ACCESS_FS_REFER // link or rename from one folder to another
	unlink   access = unix.LANDLOCK_ACCESS_FS_REMOVE_FILE
	rmdir    access = unix.LANDLOCK_ACCESS_FS_REMOVE_DIR
	link     access = unix.LANDLOCK_ACCESS_FS_MAKE_REG
	symlink  access = unix.LANDLOCK_ACCESS_FS_MAKE_SYM
	create   access = link | symlink | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK

	ofFiles = read | connect | write // the rights that a rule on a file may hold

	// The versions that brought a right.
	truncateABI, scopeABI, connectABI = 3, 6, 9
)

// node is a path at or above something that is denied.
//
// Landlock can only allow, and a right on a folder reaches all below it. So a
// right is denied by leaving it off each folder from / down, and giving it to
// their other entries. Those folders also lose refer and rmdir: nothing on the
// way to a hidden file can move, so its path still names it for the next child.
type node struct {
	children map[string]*node
	deny     access // at and below this path
	below    access // denied somewhere below it
	source   bool
}

// insert denies rights at a path, and pin in its folder. It returns the path's node.
func (n *node) insert(path string, deny, pin access) *node {
	for name := range strings.SplitSeq(path[1:], "/") {
		n.below |= deny | pin | refer | rmdir
		if n.children[name] == nil {
			if n.children == nil {
				n.children = map[string]*node{}
			}
			n.children[name] = new(node)
		}
		n = n.children[name]
	}
	if deny != 0 {
		n.deny |= deny | refer | rmdir
	}
	return n
}

// find returns the node of a path, if any, and what is denied there.
func (n *node) find(path string) (found *node, denied access) {
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" {
			break
		}
		n = n.children[name]
		if n == nil {
			break
		}
		denied |= n.deny
	}
	return n, denied
}

func (n *node) denies(path string, rights access) bool {
	_, denied := n.find(path)
	return denied&rights == rights
}

// isFrozen reports whether a new entry in the folder would be of no use.
func (n *node) isFrozen() bool { return n != nil && n.deny == 0 && n.below&(read|create) != 0 }

func (n *node) frozen(path string) (dirs []string) {
	if n.isFrozen() {
		dirs = append(dirs, path)
		for name, child := range n.children {
			dirs = append(dirs, child.frozen(filepath.Join(path, name))...)
		}
	}
	return dirs
}
