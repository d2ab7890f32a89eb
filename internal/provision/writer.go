package provision

import (
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// closePatience is how long a change may await its writer's close before the kernel is asked whether there is one.
const closePatience = 250 * time.Millisecond

func (w *Watcher) isBeingWritten(src *openSource) bool {
	for _, state := range w.places {
		if len(state.writing) > 0 && slices.Contains(state.sources, src) {
			return true
		}
	}
	return false
}

// doubtWriters frees the sources that await a close which will never come: truncate(2)
// and a new modification time look like writes, but open nothing.
func (w *Watcher) doubtWriters() {
	if w.doubt != nil || !slices.ContainsFunc(w.store.sources, w.isBeingWritten) {
		return
	}
	w.doubt = w.loop.After(closePatience, func() {
		w.doubt = nil
		freed := false
		for _, state := range w.places {
			for name := range state.writing {
				if hasNoWriter(filepath.Join(state.path, name)) {
					delete(state.writing, name)
					freed = true
				}
			}
		}
		if freed {
			w.Sync()
		}
	})
}

// hasNoWriter asks for a read lease, which the kernel gives a file's owner only while nobody has it open to write.
func hasNoWriter(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return err == nil
}
