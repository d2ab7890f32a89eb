package reaper

import (
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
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

// Settle turns a process that has started up into a small, long-lived one.
func Settle() {
	// GOGC and GOMEMLIMIT are meant for the workload.
	debug.SetMemoryLimit(math.MaxInt64)
	debug.SetGCPercent(25)
	unmapProgram()
}

// unmapProgram lets go of the program's read-only pages. Start-up maps nearly all of
// them, as the kernel maps many around each fault; the few still in use come back.
func unmapProgram() {
	const atHeaders, atHeaderCount, loaded, headers, writable = 3, 5, 1, 6, 2
	type segment struct {
		kind, flags               uint32
		_, address, _, size, _, _ uintptr
	}
	var table, count, base uintptr
	auxv, _ := unix.Auxv()
	for _, entry := range auxv {
		switch entry[0] {
		case atHeaders:
			table = entry[1]
		case atHeaderCount:
			count = entry[1]
		}
	}
	segments := slices.Clone(unsafe.Slice((*segment)(unsafe.Add(nil, table)), count))
	for _, s := range segments {
		if s.kind == headers {
			base = table - s.address
		}
	}
	for _, s := range slices.Backward(segments) { // the code last
		if s.kind == loaded && s.flags&writable == 0 {
			_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, base+s.address, s.size, unix.MADV_DONTNEED)
		}
	}
}
