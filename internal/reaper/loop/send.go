package loop

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Send writes chunks to a descriptor that does not block, at the reader's pace,
// and calls done when all is written or the reader has gone. Unwatch abandons it.
func (l *Loop) Send(fd int, chunks [][]byte, done func()) {
	for len(chunks) > 0 {
		if len(chunks[0]) == 0 {
			chunks = chunks[1:]
			continue
		}
		n, err := unix.Write(fd, chunks[0])
		if errors.Is(err, unix.EAGAIN) && l.Watch(fd, Writable, func() { l.Send(fd, chunks, done) }) == nil {
			return
		}
		if err != nil {
			break
		}
		chunks[0] = chunks[0][n:]
	}
	l.Unwatch(fd)
	done()
}
