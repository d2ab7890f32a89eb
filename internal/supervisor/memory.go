package supervisor

import (
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/reaper/footprint"
	"entry/internal/reaper/loop"
	"entry/internal/sys/proctree"
)

const (
	trimDelay = time.Second
	// untrimmed is how much anonymous memory is left alone. Below that, the collector's
	// own tables would take more than it frees.
	untrimmed = 1500 << 10
)

// trimmer gives back the memory that health checks, restarts and requests have used.
// Left to itself, the collector lets a megabyte of garbage build up, whatever GOGC says.
type trimmer struct {
	loop  *loop.Loop
	limit int  // of anonymous memory, before the next collection
	due   bool // the timer is set
	fired bool // this turn of the loop was the timer's
}

// turned is told of each turn of the loop. An init with nothing to do sets no timer.
func (t *trimmer) turned() {
	if t.fired {
		t.fired = false
	} else if !t.due {
		t.due = true
		t.loop.After(trimDelay, t.trim)
	}
}

func (t *trimmer) trim() {
	t.due, t.fired = false, true
	if anonymous() > max(t.limit, untrimmed) {
		footprint.Collect()
		debug.FreeOSMemory()
		left := anonymous()
		t.limit = left + left/32
	}
}

// anonymous returns the bytes that this process holds and no file backs, or 0 without /proc.
func anonymous() int {
	var size, resident, shared int
	_, _ = fmt.Sscan(string(proctree.Read(unix.Getpid(), "statm")), &size, &resident, &shared)
	return (resident - shared) * unix.Getpagesize()
}
