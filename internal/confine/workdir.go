package confine

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// checkWorkingDir refuses rules under which the child could not work in its own
// folder. / is exempt: every rule freezes it, and it is the default of an image.
func (t *tree) checkWorkingDir() error {
	dir, err := unix.Getwd()
	if t.Dir != "" {
		dir, err = filepath.Abs(t.Dir)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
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
	if leaf.deny&read == 0 {
		return fmt.Errorf("protecting %s would stop new files in the working directory %s; "+
			"move it elsewhere, mount it read-only, or accept changes to it with --no-confine", path, dir)
	}
	return fmt.Errorf("hiding %s would make new files in the working directory %s unreadable; "+
		"move it elsewhere, such as /run/secrets, start in another folder, "+
		"make it readable by root alone and add --user, or leave it readable with --allow-read %[1]s", path, dir)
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
