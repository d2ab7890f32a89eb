package reaper

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync"
)

// ReserveThreads starts now, before a child can use up the container's pids, each
// thread that the runtime could want later: it aborts if it cannot have one.
// blockers counts the goroutines besides the loop that make blocking calls.
func ReserveThreads(blockers int) {
	// The monitor, the loop, one asleep on the runtime's timers, and one to run the collector.
	want := 4 + blockers
	if have, _ := runtime.ThreadCreateProfile(nil); have >= want {
		return
	}
	// A goroutine that waits while locked holds a thread, and the runtime keeps idle threads.
	var held, release sync.WaitGroup
	release.Add(1)
	for range want - 2 {
		held.Add(1)
		go func() {
			runtime.LockOSThread()
			held.Done()
			release.Wait()
			runtime.UnlockOSThread()
		}()
	}
	held.Wait()
	release.Done()
}

// Settle sets the collector for a small, long-lived process, whatever GOGC and
// GOMEMLIMIT say: those are meant for the workload.
func Settle() {
	debug.SetMemoryLimit(math.MaxInt64)
	debug.SetGCPercent(25)
}
