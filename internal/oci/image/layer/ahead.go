package layer

import "io"

// ahead reads its source on another goroutine, a few buffers early.
type ahead struct {
	full, free chan []byte
	stop       chan struct{}
	held, rest []byte
	err        error // set before full is closed
}

func readAhead(source io.Reader) *ahead {
	const buffers, size = 4, 256 << 10
	a := &ahead{full: make(chan []byte, buffers), free: make(chan []byte, buffers), stop: make(chan struct{})}
	for range buffers {
		a.free <- make([]byte, size)
	}
	go func() {
		defer close(a.full)
		for a.err == nil {
			select {
			case <-a.stop:
				a.err = io.ErrClosedPipe
			case buf := <-a.free:
				// Not io.ReadFull: its ErrUnexpectedEOF could not be told from a truncated source's.
				filled := 0
				for filled < size && a.err == nil {
					var n int
					n, a.err = source.Read(buf[filled:size])
					filled += n
				}
				a.full <- buf[:filled]
			}
		}
	}()
	return a
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.rest) == 0 {
		if a.held != nil {
			a.free <- a.held
		}
		a.held = <-a.full
		if a.held == nil {
			return 0, a.err
		}
		a.rest = a.held
	}
	n := copy(p, a.rest)
	a.rest = a.rest[n:]
	return n, nil
}

// Close returns once the source is no longer being read.
func (a *ahead) Close() {
	close(a.stop)
	for buf := <-a.full; buf != nil; {
		buf = <-a.full
	}
}
