package provision

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

func (s *scout) isBeingWritten(src *openSource) bool {
	for _, state := range s.places {
		if len(state.writing) > 0 && slices.Contains(state.sources, src) {
			return true
		}
	}
	return false
}

// doubtWriters frees the sources that await a close which will never come: truncate(2)
// and a new modification time look like writes, but open nothing.
func (s *scout) doubtWriters() {
	for _, state := range s.places {
		for name := range state.writing {
			if hasNoWriter(filepath.Join(state.path, name)) {
				delete(state.writing, name)
			}
		}
	}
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
