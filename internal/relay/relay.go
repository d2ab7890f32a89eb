// Package relay carries children's output to entry's own stdout and stderr, with
// known secrets masked.
//
// Each of the two has one goroutine that blocks on it, so a slow reader slows the
// writers and never the init's loop. They do not share a thread with more writers.
package relay

import (
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"entry/internal/launch"
	"entry/internal/redact"
	"entry/internal/secret"
	"entry/internal/sysio"
)

// Relay masks the output of any number of children.
type Relay struct {
	sinks   [3]*sink // by descriptor; they are one if stdout and stderr are one file
	matcher atomic.Pointer[func() *redact.Matcher]
	stop    [2]int // closing the writing end tells the sinks to finish
	done    [2]int // the last sink to finish closes the writing end
	running atomic.Int32
}

// Joined reports whether stdout and stderr are the same file.
func Joined() bool {
	var out, err unix.Stat_t
	return unix.Fstat(unix.Stdout, &out) == nil && unix.Fstat(unix.Stderr, &err) == nil && sysio.ID(&out) == sysio.ID(&err)
}

// IsTerminal reports whether a descriptor is a terminal.
func IsTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// New returns a relay for stderr, and for stdout if that is wanted or the same
// file. reserve is told how many goroutines will block.
func New(stdout bool, reserve func(goroutines int)) (r *Relay, err error) {
	r = new(Relay)
	if r.stop[0], r.stop[1], err = sysio.Pipe(0); err != nil {
		return nil, err
	}
	if r.done[0], r.done[1], err = sysio.Pipe(0); err != nil {
		return nil, err
	}
	fds, joined := []int{unix.Stderr}, Joined()
	if stdout && !joined {
		fds = append(fds, unix.Stdout)
	}
	reserve(len(fds))
	r.running.Store(int32(len(fds)))
	for _, fd := range fds {
		if r.sinks[fd], err = newSink(r, fd); err != nil {
			return nil, err
		}
		go r.sinks[fd].run()
	}
	if joined {
		r.sinks[unix.Stdout] = r.sinks[unix.Stderr]
	}
	return r, nil
}

// SetSecrets replaces the values to mask. Whatever is read from now on has them
// masked; the tables are built only when there is something to read.
func (r *Relay) SetSecrets(secrets []secret.Named) {
	build := sync.OnceValue(func() *redact.Matcher { return redact.NewMatcher(secrets) })
	r.matcher.Store(&build)
}

// Streams returns a child's stderr, and its stdout if that is wanted or the same
// file. Close each From once the child has started. raw says that a terminal
// behind them has been made raw, and so adds no CR.
func (r *Relay) Streams(stdout, raw bool) (files []launch.File, err error) {
	for _, fd := range [...]int{unix.Stderr, unix.Stdout} {
		var w int
		switch {
		case fd == unix.Stdout && r.sinks[fd] == r.sinks[unix.Stderr]:
			w, err = unix.FcntlInt(uintptr(files[0].From), unix.F_DUPFD_CLOEXEC, 3) // one pipe keeps their order
		case fd == unix.Stdout && !stdout:
			continue
		default:
			w, err = r.sinks[fd].open(raw)
		}
		if err != nil {
			for _, file := range files {
				unix.Close(file.From)
			}
			return nil, fmt.Errorf("cannot relay output: %w", err)
		}
		files = append(files, launch.File{To: fd, From: w})
	}
	return files, nil
}

// Resize gives each terminal of the relay the size of the real one.
func (r *Relay) Resize() {
	for _, s := range r.sinks {
		if s != nil {
			s.resize()
		}
	}
}

// Finish has the relay pass on what has been written so far, and no more. It
// returns a descriptor that becomes readable when that is done.
func (r *Relay) Finish() (done int) {
	unix.Close(r.stop[1])
	return r.done[0]
}
