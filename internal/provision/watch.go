package provision

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/cli"
	"entry/internal/provision/source"
	"entry/internal/reaper/loop"
	"entry/internal/sys"
	"entry/internal/sys/pathwalk"
)

// What to hear of: the entries that come and go in each folder above a source, and
// for the source also its content and its mode.
const (
	entries = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_EXCL_UNLINK | unix.IN_MASK_ADD
	content = entries | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
)

// keepWithdrawn is for how many rotations that withdraw names their values stay masked.
// A writer's temporary files in a folder are such names, each a new one.
const keepWithdrawn = 16

// Watcher keeps a store up to date with its sources.
type Watcher struct {
	store   *Store
	loop    *loop.Loop
	log     *cli.Log
	changed func(names []string)
	inotify int
	places  map[place]*placeState
	stale   map[*openSource]bool

	again     *loop.Timer // set while a source changes faster than it can be read
	doubt     *loop.Timer // set while a writer is awaited
	withdrawn [][]string  // oldest first
}

// place is an entry of a watched folder, or a watched file.
type place struct {
	watch int
	name  string // anyEntry, an entry's name, or "" for the watched file itself
}

const anyEntry = "/"

type placeState struct {
	path    string // of what is watched
	sources []*openSource
	writing map[string]bool // the entries that have been written to and not yet closed
}

// Watch calls changed after each rotation, with the names whose value differs.
// It returns nil if no source can rotate. Sync catches up with what came before.
func (s *Store) Watch(l *loop.Loop, log *cli.Log, changed func(names []string)) (*Watcher, error) {
	w := &Watcher{store: s, loop: l, log: log, changed: changed, stale: map[*openSource]bool{}}
	for _, src := range s.sources {
		if src.rotates {
			w.stale[src] = true
		}
	}
	if len(w.stale) == 0 {
		return nil, nil
	}
	var err error
	w.inotify, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the sources, so they will not rotate (see fs.inotify.max_user_instances): %w", err)
	}
	return w, l.Watch(w.inotify, loop.Readable, w.Sync)
}

// rewatch watches each step of the way to each source, as it is now.
func (w *Watcher) rewatch() {
	before := w.places
	w.places = map[place]*placeState{}
	for _, src := range w.store.sources {
		if !src.rotates {
			continue
		}
		for _, path := range append([]string{src.path}, src.outside...) {
			route, _ := pathwalk.Resolve(path) // the part that resolves is what can be watched
			for _, step := range append(route.Links, route.Real) {
				// Any folder above it may be replaced too.
				for events := uint32(content); step != "/"; step, events = filepath.Dir(step), entries {
					w.add(src, filepath.Dir(step), filepath.Base(step), events, before)
				}
			}
			if src.isDir && path == src.path {
				w.add(src, route.Real, anyEntry, content, before)
			} else {
				w.add(src, route.Real, "", content, before) // a file that is mounted alone tells only its folder on the host
			}
		}
	}
	live := map[int]bool{}
	for p := range w.places {
		live[p.watch] = true
	}
	for p := range before {
		if !live[p.watch] {
			_, _ = unix.InotifyRmWatch(w.inotify, uint32(p.watch))
		}
	}
}

func (w *Watcher) add(src *openSource, path, name string, events uint32, before map[place]*placeState) {
	watch, err := unix.InotifyAddWatch(w.inotify, path, events)
	if errors.Is(err, unix.ENOSPC) && !src.failing {
		src.failing = true
		w.log.Warnf("cannot watch %s, so it may not rotate; raise fs.inotify.max_user_watches", path)
	}
	if err != nil {
		return
	}
	p := place{watch, name}
	if w.places[p] == nil {
		w.places[p] = &placeState{path: path, writing: map[string]bool{}}
		if old := before[p]; old != nil {
			w.places[p].writing = old.writing
		}
	}
	if state := w.places[p]; !slices.Contains(state.sources, src) {
		state.sources = append(state.sources, src)
	}
}

// drain marks the sources that the queued events touch.
func (w *Watcher) drain() {
	var buffer [4096]byte
	for range 1024 { // a busy folder must not hold up the loop for good
		n, _ := unix.Read(w.inotify, buffer[:])
		if n <= 0 {
			return
		}
		for events := buffer[:n]; len(events) > 0; {
			watch, mask := int(int32(binary.NativeEndian.Uint32(events))), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])
			events = events[end:]
			if mask&unix.IN_Q_OVERFLOW != 0 {
				for _, state := range w.places {
					clear(state.writing)
					w.touch(state, "", 0)
				}
			}
			w.touch(w.places[place{watch, name}], name, mask)
			if name == "" || name[0] != '.' || name == "..data" {
				w.touch(w.places[place{watch, anyEntry}], name, mask)
			}
		}
	}
}

func (w *Watcher) touch(state *placeState, name string, mask uint32) {
	if state == nil {
		return
	}
	// A new file is still open; a new link or folder is whole.
	var stat unix.Stat_t
	if mask&unix.IN_MODIFY != 0 || mask&unix.IN_CREATE != 0 &&
		unix.Lstat(filepath.Join(state.path, name), &stat) == nil && sys.Is(&stat, unix.S_IFREG) && stat.Nlink == 1 && stat.Size == 0 {
		state.writing[name] = true
	} else if mask&unix.IN_ATTRIB == 0 {
		delete(state.writing, name)
	}
	for _, src := range state.sources {
		w.stale[src] = true
	}
}

// Sync reads each source that has changed and whose writer is done. A nil Watcher does nothing.
func (w *Watcher) Sync() {
	if w == nil {
		return
	}
	w.again.Stop()
	updated, again := false, true
	for try := 0; try < 8 && again; try++ {
		again = false
		w.drain()
		if len(w.stale) == 0 {
			break
		}
		w.rewatch()
		for _, src := range w.store.sources {
			if w.stale[src] && !w.isBeingWritten(src) {
				updated = w.reload(src) || updated
			}
		}
		// A reload drains the events of every source, so no wake-up will come for them.
		again = slices.ContainsFunc(w.store.sources, func(src *openSource) bool { return w.stale[src] && !w.isBeingWritten(src) })
	}
	if again {
		w.again = w.loop.After(time.Millisecond, w.Sync)
	}
	w.doubtWriters()
	if updated {
		names := w.store.merge()
		w.forgetWithdrawn(names)
		w.changed(names)
	}
}

// forgetWithdrawn notes the names that a rotation withdrew, and forgets those of long ago.
func (w *Watcher) forgetWithdrawn(changed []string) {
	defined := func(name string) bool { _, ok := w.store.sourced[name]; return ok }
	if gone := slices.DeleteFunc(slices.Clone(changed), defined); len(gone) > 0 {
		w.withdrawn = append(w.withdrawn, gone)
	}
	if len(w.withdrawn) <= keepWithdrawn {
		return
	}
	for _, name := range w.withdrawn[0] {
		lately := func(gone []string) bool { _, found := slices.BinarySearch(gone, name); return found }
		if !defined(name) && !slices.ContainsFunc(w.withdrawn[1:], lately) {
			delete(w.store.old, name)
		}
	}
	w.withdrawn = slices.Delete(w.withdrawn, 0, 1)
}

// reload reads a source, and discards that if it changed meanwhile.
func (w *Watcher) reload(src *openSource) (updated bool) {
	delete(w.stale, src)
	var stat unix.Stat_t
	if unix.Stat(src.path, &stat) == nil && sys.Is(&stat, unix.S_IFIFO) {
		return false // opening it would block the init
	}
	secrets, files, err := src.load()
	for _, path := range append(files, src.path) {
		awaitTruncation(path)
	}
	w.drain()
	if w.stale[src] {
		return false
	}
	if err == nil {
		err = w.store.checkGranted(src, secrets)
	}
	if err != nil {
		if !src.failing {
			w.log.Warnf("keeping the last good secrets of %s: %v", src.path, err)
		}
		src.failing = true
		return false
	}
	outside := src.outside
	src.accept(secrets, files)
	if !slices.Equal(outside, src.outside) {
		w.rewatch()
	}
	return true
}

// awaitTruncation returns once the event for any truncation that a read has seen is
// queued. The kernel queues it under the inode's lock, and SEEK_DATA takes that lock.
func awaitTruncation(path string) {
	if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Seek(fd, 0, unix.SEEK_DATA)
		unix.Close(fd)
	}
}

// checkGranted refuses a new version of a source that lacks a secret granted by name.
func (s *Store) checkGranted(src *openSource, secrets []source.Secret) error {
	kept := make(map[string]bool, len(secrets))
	for _, found := range secrets {
		kept[found.Name] = true
	}
	for _, was := range src.secrets {
		if _, granted := slices.BinarySearch(s.Resolver().Named(), was.Name); granted && !kept[was.Name] {
			return fmt.Errorf("it no longer defines %s, which is granted", was.Name)
		}
	}
	return nil
}
