package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/sys"
	"entry/internal/sys/pathwalk"
)

// target is a path to deny.
type target struct {
	path                      string
	source, optional, protect bool
}

// tree is the paths of a Request, resolved.
type tree struct {
	Request
	abi       int
	modesBind bool // the child has no capability that overrides permissions

	root    node
	allowed []string // resolved paths inside hidden folders
	hidden  []string
	byMode  []string
	unable  []target // this kernel cannot deny these
	mounts  mounts
}

func (t *tree) build() error {
	var targets []target
	for _, path := range t.Sources {
		targets = append(targets, target{path: path, source: true})
	}
	for _, path := range t.Hide {
		targets = append(targets, target{path: path})
	}
	for _, path := range t.Optional {
		targets = append(targets, target{path: path, optional: true})
	}
	for _, path := range t.Protect {
		targets = append(targets, target{path: path, protect: true})
	}
	// Folders come before what is in them, which then needs no rule of its own.
	slices.SortStableFunc(targets, func(a, b target) int { return strings.Compare(a.path, b.path) })
	for _, target := range targets {
		if err := t.add(target); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) home() string { return t.Getenv("HOME") }

func (t *tree) add(target target) error {
	route, err := pathwalk.Resolve(target.path)
	// A folder that the child may open again could hold a link to anywhere.
	if errors.Is(err, fs.ErrPermission) && t.barredByMode(filepath.Join(route.Real, "below"), new(unix.Stat_t), target) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot find what %s leads to, and so cannot hide or protect it: %w", target.path, err)
	}
	var stat unix.Stat_t
	_ = unix.Stat(route.Real, &stat) // a missing file has no type
	switch {
	case target.optional && !route.Exists:
		return nil
	case route.Real == "/":
		return errors.New("/ cannot be hidden or protected")
	case !target.protect && t.isAllowed(target.path, route.Real):
		return nil
	}
	isSourceFile := target.source && sys.Is(&stat, unix.S_IFREG)
	if isSourceFile && hasDistantLink(route.Real, &stat) && !t.barredByMode(route.Real, &stat, target) {
		return fmt.Errorf("%s would stay readable to children through a hard link in another folder; "+
			"use a copy of it, or accept that with --allow-read %[1]s", target.path)
	}
	if err := t.deny(target, route, &stat); err != nil || target.optional || !route.Exists {
		return err
	}
	return t.denyAliases(target, route.Real)
}

// denyAliases denies the other places at which mounts show a path, or something that is mounted inside it.
func (t *tree) denyAliases(target target, resolved string) error {
	isSpared := func(path string) bool { return !target.protect && t.isAllowed(path, path) }
	for _, part := range append([]string{resolved}, t.mounts.below(resolved)...) {
		if isSpared(part) {
			continue
		}
		for _, target.path = range t.mounts.aliases(part) {
			var stat unix.Stat_t
			if unix.Stat(target.path, &stat) != nil || isSpared(target.path) {
				continue
			}
			if err := t.deny(target, pathwalk.Route{Real: target.path, Exists: true}, &stat); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tree) deny(target target, route pathwalk.Route, stat *unix.Stat_t) error {
	isDir := sys.Is(stat, unix.S_IFDIR)
	// deny is for the path itself; pin is for its folder, so that it stays where it is.
	deny, pin, needs := read, access(0), MinABI
	switch {
	case target.protect:
		deny, pin, needs = write|create|unlink, create|unlink, truncateABI
	case sys.Is(stat, unix.S_IFSOCK):
		deny, pin, needs = connect, unlink, connectABI
	case isDir && t.allowWithin(target.path, route.Real) && !isReadOnly(route.Real):
		deny |= unlink | link | symlink // else a key could take the name of an allowed file
	case isDir, !route.Exists, isFixed(route.Real):
	case target.source:
		pin = unlink // a new link to it is found by its inode, also after a rotation
	default:
		pin = unlink | link
	}
	if target.source && t.Granted {
		deny |= t.tampering(route.Real, stat)
	}
	switch {
	case t.barredByMode(route.Real, stat, target), t.root.denies(route.Real, deny):
		return nil
	case t.abi < needs:
		t.unable = append(t.unable, target)
		return nil
	}
	if !target.protect && !t.root.denies(route.Real, deny&(read|connect)) {
		t.hidden = append(t.hidden, target.path)
	}
	n := t.root.insert(route.Real, deny, pin)
	n.source = n.source || target.source
	for _, path := range route.Links {
		// Without the link, the next child would not find what it leads to.
		if !target.optional && path != "/var/run" && t.mayWriteIn(filepath.Dir(path)) && !t.root.denies(path, read) {
			t.root.insert(path, 0, unlink)
		}
	}
	return nil
}
