package workload

import (
	"time"

	"entry/internal/cli"
	"entry/internal/confine"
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

	watching bool
	watcher  *provision.Watcher      // nil if no source can rotate
	byMode   map[string]confine.User // sources that only their mode hides, and from whom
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
		r.log.Warnf("%v", err)
	}
}

// catchUp reads the sources that have changed, if they are being watched.
func (r *rotation) catchUp() { r.watcher.Sync() }

// reliesOnMode notes that nothing but their modes hides some sources from a user.
func (r *rotation) reliesOnMode(paths []string, user confine.User) {
	for _, path := range paths {
		if r.byMode == nil {
			r.byMode = map[string]confine.User{}
		}
		r.byMode[path] = user
	}
}

func (r *rotation) rotated(names []string) {
	for path, user := range r.byMode {
		changed, err := user.KeepBarred(path)
		if err != nil {
			r.log.Warnf("%s was replaced by a file that uid %d can read, and its mode cannot be changed: %v",
				path, user.UID, err)
		} else if changed {
			r.log.Warnf("%s was replaced by a file that uid %d could read; it is now its owner's alone", path, user.UID)
		}
	}
	if len(names) > 0 {
		r.changed(names)
	}
}
