package workload

import (
	"time"

	"entry/internal/cli"
	"entry/internal/provision"
	"entry/internal/reaper/footprint"
	"entry/internal/reaper/loop"
)

// rotation keeps the store up to date with its sources.
type rotation struct {
	store   *provision.Store
	loop    *loop.Loop
	log     *cli.Log
	changed func(names []string)
	touched func() // a source's files have changed, whether or not its secrets have

	watching bool
	watcher  *provision.Watcher // nil if no source can rotate
}

// open starts to watch the sources. Closing an inotify descriptor takes the kernel milliseconds,
// so unless a rotation matters at once, a short run does without.
func (r *rotation) open(atOnce bool) {
	if atOnce {
		r.watch()
	}
	r.loop.After(100*time.Millisecond, r.watch)
}

// watch starts to watch the sources, if that is still to do.
func (r *rotation) watch() {
	if r.watching || !r.store.CanRotate() {
		return
	}
	r.watching = true
	footprint.Collect() // a rotation may be of any size
	var err error
	r.watcher, err = r.store.Watch(r.loop, r.log, r.rotated)
	if err != nil {
		r.log.Warnf("watch_failed", "%v", err)
	}
}

// catchUp reads the sources that have changed, if they are being watched.
func (r *rotation) catchUp() { r.watcher.Sync() }

func (r *rotation) rotated(names []string) {
	r.touched()
	if len(names) > 0 {
		r.changed(names)
	}
}
