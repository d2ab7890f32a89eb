package reaper

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync"
)

// ReserveThreads starts now, before a child can use up the container's pids, each
// thread that the runtime could want later: it aborts if it cannot have one.
//
// An init that will collect often gets a spare, since the runtime may want a thread
// at the moment when another is on its way to sleep.
func ReserveThreads(collectsOften bool) {
	// The monitor, the loop, one asleep on the runtime's timers, and one to run the collector.
	want := 4
	if collectsOften {
		want++
	}
	if have, _ := runtime.ThreadCreateProfile(nil); have >= want {
		return
	}
	// A goroutine that waits while locked holds a thread, and the runtime keeps idle threads.
	var held, release, freed sync.WaitGroup
	release.Add(1)
	for range want - 2 {
		held.Add(1)
		freed.Go(func() {
			runtime.LockOSThread()
			held.Done()
			release.Wait()
			runtime.UnlockOSThread()
		})
	}
	held.Wait()
	release.Done()
	freed.Wait() // a thread is of no use until its goroutine has run again and let go of it
}

// quietTurns is how often the loop may run before the collector is turned on.
const quietTurns = 64

// Until runs the loop until done reports true.
//
// The collector starts a thread for each processor, which at the pids limit is
// fatal. Going down to one processor costs 240 kB, though, so an init that only
// waits does without the collector instead.
func (r *Reaper) Until(done func() bool) {
	r.Loop.Until(func() bool {
		r.turns++
		switch r.turns {
		case 1:
			debug.SetMemoryLimit(math.MaxInt64) // GOGC and GOMEMLIMIT are meant for the workload
			debug.SetGCPercent(-1)
		case quietTurns:
			r.Collect()
		}
		return done()
	})
}

// Collect turns the collector on, for an init that has more to do than wait.
func (r *Reaper) Collect() {
	r.turns = quietTurns
	runtime.GOMAXPROCS(1)
	debug.SetMemoryLimit(math.MaxInt64)
	debug.SetGCPercent(25)
}
