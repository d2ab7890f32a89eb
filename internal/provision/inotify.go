package provision

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"entry/internal/sys"
	"entry/internal/sys/inotify"
	"entry/internal/sys/pathwalk"
)

// What to hear of: the entries that come and go in each folder above a source, and
// for the source also its content and its mode.
const (
	entries = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_EXCL_UNLINK | unix.IN_MASK_ADD
	content = entries | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
)

// scout learns from inotify which sources have changed, and reads them. Any of its calls can hang
// on a stalled mount or sidecar, so it runs as an errand and touches nothing of the store's.
type scout struct {
	inotify int
	sources []*openSource            // those that can rotate
	outside map[*openSource][]string // as last read
	places  map[place]*placeState
	stale   map[*openSource]bool
	// unwatched is a path that could not be watched, for want of room in the kernel.
	unwatched string
}

// reading is a new version of a source, or why there is none.
type reading struct {
	source *openSource
	version
	err error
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

// rewatch watches each step of the way to each source, as it is now.
func (s *scout) rewatch() {
	before := s.places
	s.places = map[place]*placeState{}
	for _, src := range s.sources {
		for _, path := range append([]string{src.path}, s.outside[src]...) {
			route, _ := pathwalk.Resolve(path) // the part that resolves is what can be watched
			for _, step := range append(route.Links, route.Real) {
				// Any folder above it may be replaced too.
				for events := uint32(content); step != "/"; step, events = filepath.Dir(step), entries {
					s.add(src, filepath.Dir(step), filepath.Base(step), events, before)
				}
			}
			if src.isDir && path == src.path {
				s.add(src, route.Real, anyEntry, content, before)
			} else {
				s.add(src, route.Real, "", content, before) // a file that is mounted alone tells only its folder on the host
			}
		}
	}
	live := map[int]bool{}
	for p := range s.places {
		live[p.watch] = true
	}
	for p := range before {
		if !live[p.watch] {
			_, _ = unix.InotifyRmWatch(s.inotify, uint32(p.watch))
		}
	}
}

func (s *scout) add(src *openSource, path, name string, events uint32, before map[place]*placeState) {
	watch, err := unix.InotifyAddWatch(s.inotify, path, events)
	if errors.Is(err, unix.ENOSPC) {
		s.unwatched = path
	}
	if err != nil {
		return
	}
	p := place{watch, name}
	if s.places[p] == nil {
		s.places[p] = &placeState{path: path, writing: map[string]bool{}}
		if old := before[p]; old != nil {
			s.places[p].writing = old.writing
		}
	}
	if state := s.places[p]; !slices.Contains(state.sources, src) {
		state.sources = append(state.sources, src)
	}
}

// drain marks the sources that the queued events touch.
func (s *scout) drain() {
	for event := range inotify.Drain(s.inotify) {
		if event.Mask&unix.IN_Q_OVERFLOW != 0 {
			for _, state := range s.places {
				clear(state.writing)
				s.touch(state, "", 0)
			}
		}
		name := event.Name
		s.touch(s.places[place{event.Watch, name}], name, event.Mask)
		if name == "" || name[0] != '.' || name == "..data" {
			s.touch(s.places[place{event.Watch, anyEntry}], name, event.Mask)
		}
	}
}

func (s *scout) touch(state *placeState, name string, mask uint32) {
	if state == nil {
		return
	}
	if mask&unix.IN_MODIFY != 0 || mask&unix.IN_CREATE != 0 && isNewFile(filepath.Join(state.path, name)) {
		state.writing[name] = true
	} else if mask&unix.IN_ATTRIB == 0 {
		delete(state.writing, name)
	}
	for _, src := range state.sources {
		s.stale[src] = true
	}
}

// isNewFile reports whether what was just made is a file, which its writer still has open. A link or folder is whole.
func isNewFile(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && sys.Is(&stat, unix.S_IFREG) && stat.Nlink == 1 && stat.Size == 0
}

// read returns the sources that have changed and whose writers are done. more says that others
// change faster than they can be read.
func (s *scout) read() (readings []reading, more bool) {
	isDue := func(src *openSource) bool { return s.stale[src] && !s.isBeingWritten(src) }
	for range 8 {
		s.drain()
		if len(s.stale) == 0 {
			return readings, false
		}
		s.rewatch()
		for _, src := range s.sources {
			if !isDue(src) {
				continue
			}
			if r, ok := s.reload(src); ok {
				readings = append(readings, r)
			}
		}
		// A reload drains the events of every source, so no wake-up will come for them.
		if !slices.ContainsFunc(s.sources, isDue) {
			return readings, false
		}
	}
	return readings, true
}

// reload reads a source, and discards that if it changed meanwhile.
func (s *scout) reload(src *openSource) (r reading, ok bool) {
	delete(s.stale, src)
	var stat unix.Stat_t
	if unix.Stat(src.path, &stat) == nil && sys.Is(&stat, unix.S_IFIFO) {
		return r, false // opening it would wait for a writer
	}
	secrets, files, err := src.load()
	for _, path := range append(files, src.path) {
		awaitTruncation(path)
	}
	s.drain()
	switch {
	case s.stale[src]:
		return r, false
	case err != nil:
		return reading{source: src, err: err}, true
	}
	r = reading{source: src, version: src.survey(secrets, files)}
	if !slices.Equal(s.outside[src], r.outside) {
		s.outside[src] = r.outside
		s.rewatch()
	}
	return r, true
}

// awaitTruncation returns once the event for any truncation that a read has seen is
// queued. The kernel queues it under the inode's lock, and SEEK_DATA takes that lock.
func awaitTruncation(path string) {
	if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Seek(fd, 0, unix.SEEK_DATA)
		unix.Close(fd)
	}
}
