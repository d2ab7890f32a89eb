package redact

import (
	"errors"
	"io"
)

// copySize keeps a chunk and its masked copy in the second-level cache.
const copySize = 128 << 10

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
	for {
		n, readErr := src.Read(buffer)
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
