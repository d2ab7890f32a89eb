package relay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"entry/internal/redact"
	"entry/internal/sysio"
)

const (
	bufferSize = 128 << 10
	busyPipe   = 1 << 20 // the size that a pipe gets once it has been found full
)

// sink is stdout or stderr, and the sources that feed it.
type sink struct {
	relay  *Relay
	fd     int
	epoll  int
	broken bool // the reader has gone

	mu      sync.Mutex
	sources map[int]*source
}

// source is the reading end of one child's pipe, or the master of its terminal.
type source struct {
	fd     int
	stream redact.Stream
	grown  bool
	dirty  bool // the stream may hold a tail
}

func newSink(r *Relay, fd int) (s *sink, err error) {
	s = &sink{relay: r, fd: fd, sources: map[int]*source{}}
	if s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot relay output: %w", err)
	}
	return s, s.watch(r.stop[0])
}

func (s *sink) watch(fd int) error {
	return unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// open returns the writing end of a new source: a terminal, if the sink is one.
func (s *sink) open(raw bool) (w int, err error) {
	r := -1
	if modes, err := unix.IoctlGetTermios(s.fd, unix.TCGETS); err == nil {
		if modes.Oflag &^= unix.OPOST; raw { // else the real one adds the CR
			modes.Oflag |= unix.OPOST | unix.ONLCR
		}
		r, w, _ = openTerminal(s.fd, modes) // where there are no terminals, a pipe will do
	}
	if r < 0 {
		if r, w, err = sysio.Pipe(0); err != nil {
			return -1, err
		}
	}
	if err := s.add(r, w); err != nil {
		unix.Close(r)
		unix.Close(w)
		return -1, err
	}
	return w, nil
}

func (s *sink) add(r, w int) error {
	_ = unix.Fchmod(w, 0o622) // for /dev/stdout, whichever user the child is or becomes
	_ = unix.SetNonblock(r, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.watch(r)
	if err == nil {
		s.sources[r] = &source{fd: r}
	}
	return err
}

func (s *sink) all() []*source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.sources))
}

func (s *sink) resize() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for fd := range s.sources {
		copySize(fd, s.fd)
	}
}

func (s *sink) run() {
	var (
		events [16]unix.EpollEvent
		buffer []byte
	)
	for finished := false; !finished; {
		n, _ := unix.EpollWait(s.epoll, events[:], -1)
		for _, event := range events[:max(n, 0)] {
			s.mu.Lock()
			src := s.sources[int(event.Fd)]
			s.mu.Unlock()
			if buffer == nil {
				buffer = make([]byte, bufferSize)
			}
			if finished = finished || int(event.Fd) == s.relay.stop[0]; src != nil {
				s.pump(src, buffer)
			}
		}
	}
	for _, src := range s.all() {
		// At most what the pipe can hold: a process that outlived the sweep may write for ever.
		for left := busyPipe; left > 0 && src.fd >= 0; {
			n := s.pump(src, buffer)
			if left -= n; n == 0 {
				break
			}
		}
		s.flush(src)
	}
	if s.relay.running.Add(-1) == 0 {
		unix.Close(s.relay.done[1])
	}
}

// pump passes on one read from a source, and returns its size.
func (s *sink) pump(src *source, buffer []byte) int {
	n, err := unix.Read(src.fd, buffer)
	switch {
	case n > 0:
		if n >= 64<<10 && !src.grown {
			src.grown = true
			_, _ = unix.FcntlInt(uintptr(src.fd), unix.F_SETPIPE_SZ, busyPipe)
		}
		// The matcher is taken after the read, so it knows each secret that the writer could have had.
		s.write(src.stream.Mask((*s.relay.matcher.Load())(), buffer[:n]))
		src.dirty = true
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0
	}
	// With its reading end closed, the writer gets SIGPIPE as it would have from the real reader.
	if n <= 0 || s.broken {
		s.flush(src)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sources, src.fd)
		_ = unix.EpollCtl(s.epoll, unix.EPOLL_CTL_DEL, src.fd, nil) // a child between fork and exec may share it
		unix.Close(src.fd)
		src.fd = -1
	}
	return max(n, 0)
}

func (s *sink) flush(src *source) {
	if src.dirty {
		src.dirty = false
		s.write(src.stream.Flush((*s.relay.matcher.Load())()))
	}
}

// write drops what a full disk refuses, as the child's own write would have failed.
func (s *sink) write(data []byte) {
	if err := sysio.WriteAll(s.fd, data); errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		s.broken = true
	}
}
