package workload

import (
	"slices"

	"entry/internal/config"
	"entry/internal/provision"
)

// sync catches up with the sources, and starts to watch them if that is still to do.
func (h *Host) sync() {
	if !h.watched {
		h.watched = true
		var err error
		h.watcher, err = h.store.Watch(h.Loop, h.Log, h.rotated)
		if err != nil {
			h.Log.Warnf("%v", err)
		}
	}
	h.watcher.Sync()
}

// rotated passes on a change of the sources. Masking comes first, before any process can have a new value.
func (h *Host) rotated(names []string) {
	for path, user := range h.byMode {
		if changed, err := user.KeepBarred(path); err != nil {
			h.Log.Warnf("%s was replaced by a file that uid %d can read, and its mode cannot be changed: %v", path, user.UID, err)
		} else if changed {
			h.Log.Warnf("%s was replaced by a file that uid %d could read; it is now its owner's alone", path, user.UID)
		}
	}
	if len(names) == 0 {
		return
	}
	h.updateMasks()
	h.proxy.feedKeys()
	if h.shared != "" {
		if err := h.publishTicket(); err != nil {
			h.Log.Warnf("cannot tell the other containers of a rotation: %v", err)
		}
	}
	changed := func(g provision.Granted) bool {
		_, found := slices.BinarySearch(names, g.Name)
		return found && g.Delivery != config.ByProxy
	}
	for run := range h.runs {
		for _, found := range run.parcel.Rotate(h.store, names) {
			run.note(found)
		}
		now, _, _ := h.store.Resolve(run.Workload.view(), run.Workload.claim)
		if !run.check && slices.ContainsFunc(slices.Concat(run.granted, now), changed) {
			// Later, since this may be in the middle of a start, and once the files have the new value.
			run.parcel.WhenCurrent(func() { h.Loop.After(0, func() { h.OnRotate(run) }) })
		}
	}
}
