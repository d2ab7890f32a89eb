// Package relay carries children's output to entry's own stdout and stderr, with
// known secrets masked.
//
// It runs on the init's loop and never blocks it. While a reader is slow, the
// relay stops reading, which slows the writers.
package relay

import (
	"fmt"

	"golang.org/x/sys/unix"

	"entry/internal/confine/launch"
	"entry/internal/policy/secret"
	"entry/internal/reaper/loop"
	"entry/internal/redact"
	"entry/internal/sys"
)

// Relay masks the output of any number of children.
type Relay struct {
	// Shared says that some child writes to stdout or stderr past the relay.
	Shared bool
	// Dropped is told of the first write to stdout, and to stderr, that fails for another cause than a closed reader.
	Dropped func(error)

	loop           *loop.Loop
	stdout, stderr *sink // the same if they are one file
	secrets        []secret.Named
	built          *redact.Matcher
}

// New returns a relay with no streams.
func New(l *loop.Loop) *Relay {
	r := &Relay{loop: l}
	r.stdout, r.stderr = newSink(r, unix.Stdout), newSink(r, unix.Stderr)
	var out, err unix.Stat_t
	if unix.Fstat(unix.Stdout, &out) == nil && unix.Fstat(unix.Stderr, &err) == nil && sys.ID(&out) == sys.ID(&err) {
		r.stderr = r.stdout
	}
	return r
}

// SetSecrets replaces the values to mask.
func (r *Relay) SetSecrets(secrets []secret.Named) { r.secrets, r.built = secrets, nil }

// matcher builds the tables only once there is output to mask.
func (r *Relay) matcher() *redact.Matcher {
	if r.built == nil {
		r.built = redact.NewMatcher(r.secrets)
	}
	return r.built
}

// Streams returns a child's stderr, and its stdout if that is wanted or the same
// file. Close each From once the child has started. raw says that a terminal
// behind them has been made raw, and so adds no CR.
func (r *Relay) Streams(stdout, raw bool) ([]launch.File, error) {
	errs, err := r.stderr.open(raw)
	out := -1
	switch {
	case err != nil:
	case r.stdout == r.stderr:
		out, err = unix.FcntlInt(uintptr(errs), unix.F_DUPFD_CLOEXEC, 3) // one pipe keeps their order
	case stdout:
		out, err = r.stdout.open(raw)
	default:
		return []launch.File{{To: unix.Stderr, From: errs}}, nil
	}
	if err != nil {
		unix.Close(errs)
		return nil, fmt.Errorf("cannot relay output: %w", err)
	}
	return []launch.File{{To: unix.Stderr, From: errs}, {To: unix.Stdout, From: out}}, nil
}

// Resize gives each terminal of the relay the size of the real one.
func (r *Relay) Resize() {
	for _, s := range [...]*sink{r.stdout, r.stderr} {
		for fd := range s.sources {
			copySize(fd, s.outlet.FD)
		}
	}
}

// Finish has the relay pass on what has been written so far, and no more.
func (r *Relay) Finish() {
	r.stdout.finish()
	r.stderr.finish()
}

// Finished reports whether that is done.
func (r *Relay) Finished() bool { return r.stdout.isEmpty() && r.stderr.isEmpty() }
