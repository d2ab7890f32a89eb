package relay

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"

	"entry/internal/reaper/loop"
	"entry/internal/redact"
	"entry/internal/sys"
)

const (
	firstBuffer = 4 << 10
	busyBuffer  = 128 << 10 // once a read has filled the first
	busyPipe    = 1 << 20   // the size that a pipe gets once it has been found full
	wholeWrite  = 4 << 10   // the longest write that a pipe never mixes with another
)

// sink is stdout or stderr, and the sources that feed it.
type sink struct {
	relay  *Relay
	outlet sys.Outlet
	// epoll has the sources, so that one call stops or resumes reading them all.
	// poll is the outlet under a number of its own, since the notices watch stderr too.
	epoll, poll int
	sources     map[int]*source
	buffer      []byte
	unsent      []byte // nothing is read while this waits
	broken      bool   // the reader has gone
	dropping    bool   // a write has failed in another way
	finishing   bool
}

// source is the reading end of one child's pipe, or the master of its terminal.
type source struct {
	fd     int
	stream redact.Stream
	cut    []byte // the start of a line whose rest did not fit the buffer
	used   bool
	grown  bool
	last   int // what it has given since the relay was told to finish
	// idle is called when the source has nothing more for now.
	idle func()
}

func newSink(r *Relay, fd int) *sink {
	return &sink{relay: r, outlet: sys.Outlet{FD: fd}, epoll: -1, poll: -1}
}

// open returns the writing end of a new source: a terminal, if the sink is one.
func (s *sink) open(raw bool) (w int, err error) {
	r := -1
	if modes, err := unix.IoctlGetTermios(s.outlet.FD, unix.TCGETS); err == nil {
		modes.Oflag &^= unix.OPOST
		if raw { // else the real one adds the CR
			modes.Oflag |= unix.OPOST | unix.ONLCR
		}
		r, w, _ = openTerminal(s.outlet.FD, modes) // where there are no terminals, a pipe will do
	}
	if r < 0 {
		r, w, err = sys.Pipe(0)
		if err != nil {
			return -1, err
		}
	}
	if _, err := s.add(r, w); err != nil {
		unix.Close(r)
		unix.Close(w)
		return -1, err
	}
	return w, nil
}

func (s *sink) add(r, w int) (src *source, err error) {
	if s.sources == nil {
		s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return nil, err
		}
		s.poll, err = unix.FcntlInt(uintptr(s.outlet.FD), unix.F_DUPFD_CLOEXEC, 3)
		if err != nil {
			return nil, err
		}
		s.sources = map[int]*source{}
		s.resume()
	}
	_ = unix.Fchmod(w, 0o622) // for /dev/stdout, whichever user the child is or becomes
	_ = unix.SetNonblock(r, true)
	if err := unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, r, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(r)}); err != nil {
		return nil, err
	}
	s.sources[r] = &source{fd: r}
	return s.sources[r], nil
}

func (s *sink) resume() {
	if !s.finishing {
		_ = s.relay.loop.Watch(s.epoll, loop.Readable, s.pumpReady)
		return
	}
	for _, src := range s.sources {
		// At most what a pipe can hold: a process that outlived the sweep may write for ever.
		for s.unsent == nil && s.sources[src.fd] == src {
			if src.last > busyPipe || !s.pump(src) {
				s.remove(src)
			}
		}
	}
}

// pumpReady serves one source. epoll puts that last, so they take turns.
func (s *sink) pumpReady() {
	if len(s.sources) == 1 {
		for _, src := range s.sources {
			s.pump(src)
		}
		return
	}
	var event [1]unix.EpollEvent
	if n, _ := unix.EpollWait(s.epoll, event[:], 0); n == 1 {
		s.pump(s.sources[int(event[0].Fd)])
	}
}

// pump passes on one read from a source, or its end. It reports whether there was either.
func (s *sink) pump(src *source) bool {
	if s.buffer == nil {
		s.buffer = make([]byte, firstBuffer)
	}
	n := copy(s.buffer, src.cut)
	read, err := unix.Read(src.fd, s.buffer[n:])
	n += max(read, 0)
	if n == 0 && (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR)) {
		return false
	}
	if n > 0 {
		src.used = true
		if s.finishing {
			src.last += max(read, 0)
		}
		end := n
		if n == len(s.buffer) {
			// Another's output must not land in a line that was written whole.
			if line := bytes.LastIndexByte(s.buffer, '\n') + 1; n-line < wholeWrite && sys.Ready(src.fd, unix.POLLIN, 0) {
				end = line
			}
		}
		src.cut = append(src.cut[:0], s.buffer[end:n]...)
		s.send(src.stream.Mask(s.relay.matcher(), s.buffer[:end]))
	}
	switch {
	case n <= 0 || s.broken: // closed, it gives the writer the SIGPIPE that the real reader would have
		s.remove(src)
	case n == firstBuffer && len(s.buffer) == firstBuffer:
		s.buffer = make([]byte, busyBuffer)
	case n >= 64<<10 && !src.grown:
		src.grown = true
		for _, fd := range [...]int{src.fd, s.outlet.FD} { // else each write of the buffer would stall halfway
			if size, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && size < busyPipe {
				_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, busyPipe)
			}
		}
	case src.idle != nil:
		src.idle()
	}
	return true
}

func (s *sink) remove(src *source) {
	delete(s.sources, src.fd)
	_ = unix.EpollCtl(s.epoll, unix.EPOLL_CTL_DEL, src.fd, nil) // closing is not enough if it has a duplicate
	unix.Close(src.fd)
	if src.used && !s.broken {
		s.send(src.stream.Flush(s.relay.matcher()))
	}
}

// send writes data, or keeps it and stops reading until there is room. What a
// full disk refuses is dropped, as the child's own write would have failed.
func (s *sink) send(data []byte) {
	rest, stalled, err := s.write(data)
	s.broken = s.broken || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET)
	if err != nil && !s.broken && !s.dropping {
		s.dropping = true
		s.relay.Dropped(err)
	}
	l := s.relay.loop
	switch {
	case stalled && s.unsent == nil:
		l.Unwatch(s.epoll)
		_ = l.Watch(s.poll, loop.Writable, func() { s.send(s.unsent) })
		fallthrough
	case stalled:
		s.unsent = rest
	case s.unsent != nil:
		s.unsent = nil
		l.Unwatch(s.poll)
		s.resume()
	}
}

// write is the outlet's Write. Where others write to the same file, it keeps their output out of our lines.
func (s *sink) write(data []byte) (rest []byte, stalled bool, err error) {
	for s.relay.Shared && len(data) > wholeWrite {
		end := bytes.LastIndexByte(data[:wholeWrite], '\n') + 1
		if end == 0 {
			end = bytes.IndexByte(data, '\n') + 1
			if end == 0 {
				break
			}
		}
		rest, stalled, err = s.outlet.Write(data[:end])
		if stalled || err != nil {
			return data[end-len(rest):], stalled, err
		}
		data = data[end:]
	}
	return s.outlet.Write(data)
}

func (s *sink) finish() {
	if s.sources != nil && !s.finishing {
		s.finishing = true
		s.relay.loop.Unwatch(s.epoll)
		s.resume()
	}
}

func (s *sink) isEmpty() bool { return len(s.sources) == 0 && s.unsent == nil }
