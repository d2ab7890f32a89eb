package container

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/oci/hostscan"
	"entry/internal/policy/credpath"
)

// A Watcher notices when the host replaces a masked file, as `sed -i` and most editors
// do. The kernel then drops each mount on the old file, and the new one lies open.
type Watcher struct {
	covers  *covers
	roots   []string // the sources of the mounts
	events  *os.File
	folders map[int32]string // by watch descriptor
}

// Watch begins to collect such changes, for the masks of the last Spec. It returns nil if there is none.
func (p *Plan) Watch() (*Watcher, error) {
	if len(p.covers.masks) == 0 {
		return nil, nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the masked files: %w; raise fs.inotify.max_user_instances", err)
	}
	w := &Watcher{covers: p.covers, events: os.NewFile(uintptr(fd), "inotify"), folders: map[int32]string{}}
	for _, m := range p.Mounts {
		w.roots = append(w.roots, m.Source)
	}
	for _, m := range w.covers.masks {
		if err := w.watchAbove(m.Path); err != nil {
			w.Close()
			return nil, err
		}
	}
	return w, nil
}

// watchAbove watches each folder from a file's own up to its mount, since any of them may be replaced.
func (w *Watcher) watchAbove(file string) error {
	dir := filepath.Dir(file)
	if !slices.ContainsFunc(w.roots, func(root string) bool { return credpath.Within(dir, root) }) {
		return nil
	}
	if err := w.watchAbove(dir); err != nil { // from the top down, so that no new folder is missed
		return err
	}
	const changes = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_CLOSE_WRITE | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	raw, err := w.events.SyscallConn()
	if err != nil {
		return err
	}
	var watch int
	if raw.Control(func(fd uintptr) { watch, err = unix.InotifyAddWatch(int(fd), dir, changes) }) != nil {
		return os.ErrClosed
	}
	switch {
	case err == nil:
		w.folders[int32(watch)] = dir
	case !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("cannot watch %s for changes to masked files: %w", dir, err)
	}
	return nil
}

// Run has mount put a new stand-in on each file that is replaced. After Stop it returns nil.
func (w *Watcher) Run(mount func(standIn, target string) error) error {
	buffer := make([]byte, 64<<10)
	for {
		n, err := w.events.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, m := range w.affected(buffer[:n]) {
			err := w.watchAbove(m.Path)
			if err != nil {
				return err
			}
			standIn, err := w.covers.standIn(m)
			if standIn != "" && err == nil {
				err = mount(standIn, m.target)
			}
			if err != nil {
				return fmt.Errorf("stopped the container, because %s was replaced and cannot be masked again: %w", m.Path, err)
			}
		}
	}
}

// affected returns the masks that some events have lifted or outdated, each once.
func (w *Watcher) affected(events []byte) (masks []mask) {
	latest := map[int]uint32{} // the last event for each mask, by its index
	for len(events) > 0 {
		// A struct inotify_event is four words (watch, kind, cookie, length), then a name padded with zeros.
		watch, kind := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := strings.TrimRight(string(events[unix.SizeofInotifyEvent:end]), "\x00")
		events = events[end:]
		changed := w.folders[watch] + "/" + name
		for i, m := range w.covers.masks {
			if kind&unix.IN_Q_OVERFLOW != 0 || name != "" && credpath.Within(m.Path, changed) {
				latest[i] = kind
			}
		}
	}
	for i, kind := range latest {
		m := w.covers.masks[i]
		if kind == unix.IN_CREATE { // half of a secret might not be known for one, so wait for its writer to finish
			m.Action = hostscan.Close
		}
		masks = append(masks, m)
	}
	return masks
}

// Stop ends Run.
func (w *Watcher) Stop() { _ = w.events.SetReadDeadline(time.Now()) }

// Close ends the watch. The kernel takes about 10 ms over that.
func (w *Watcher) Close() { _ = w.events.Close() }
