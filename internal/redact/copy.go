package redact

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	copySize    = 128 << 10 // a chunk and its masked copy fit the second-level cache
	defaultPipe = 64 << 10
	widePipe    = 1 << 20 // the most that Linux gives an ordinary user by default
)

// Copy masks src into dst until src ends or either fails. What a read returns
// is written before the next read.
func Copy(dst io.Writer, src io.Reader, m *Matcher) error {
	write := func(text []byte) (err error) {
		if len(text) > 0 {
			_, err = dst.Write(text)
		}
		return err
	}
	var stream Stream
	buffer := make([]byte, copySize)
	for widened := false; ; {
		n, readErr := src.Read(buffer)
		if n >= defaultPipe && !widened {
			widened = true
			if file, ok := src.(*os.File); ok {
				widen(file)
			}
			if file, ok := dst.(*os.File); ok {
				widen(file)
			}
		}
		if err := write(stream.Mask(m, buffer[:n])); err != nil {
			return err
		}
		if readErr == io.EOF {
			return write(stream.Flush(m))
		}
		if readErr != nil {
			return errors.Join(readErr, write(stream.Flush(m)))
		}
	}
}

// widen enlarges a busy pipe, so that its other end can work while we mask.
// Anything that is not a pipe refuses, which is harmless.
func widen(file *os.File) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, widePipe) })
	}
}
