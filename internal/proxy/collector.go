package proxy

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is the garbage that may gather between two collections.
const headroom = 12 << 20

// PaceCollector lets the heap grow by a fixed amount between collections, or by
// a quarter if that is more. Go's default, doubling, collects a small heap
// hundreds of times a second under load, and wastes 40 MB on 1,000 streams.
func PaceCollector() {
	const (
		leastPercent = 25
		smallHeap    = 4 << 20 // the runtime scales this floor by the percentage too
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(leastPercent, int(100*headroom/max(live[0].Value.Uint64(), smallHeap))))
	runtime.AddCleanup(new([32]byte), func(struct{}) { PaceCollector() }, struct{}{}) // after the next collection
}
