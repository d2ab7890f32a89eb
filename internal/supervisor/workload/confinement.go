package workload

import (
	"fmt"
	"slices"

	"entry/internal/confine"
	"entry/internal/procenv"
	"entry/internal/provision"
)

func (w *Workload) unconfined() bool { return w.host.Settings.NoConfine || w.own.NoConfine }

// request says what a run of the workload must not reach.
func (w *Workload) request(env []procenv.Var, granted []provision.Granted) confine.Request {
	r := confine.Request{User: w.user, Dir: w.dir, Getenv: procenv.Getter(env)}
	if w.unconfined() {
		return r
	}
	s := w.host.Settings
	r.Isolate, r.Granted = w.host.store.Holds(), len(granted) > 0 || w.hasGrant()
	r.Sources, r.Retired = w.host.store.Sources()
	r.Hide, r.Protect = slices.Concat(s.Hide, w.own.Hide), slices.Concat(s.Protect, w.own.Protect)
	r.AllowRead, r.Optional = slices.Concat(s.AllowRead, w.own.AllowRead), w.view().Pointed(granted)
	if w.service != nil {
		r.Optional = append(r.Optional, confine.MountedSecrets()...)
	}
	return r
}

// confine prepares a confinement, and tells the user of it.
func (w *Workload) confine(r confine.Request) (*confine.Confinement, error) {
	h := w.host
	confinement, err := confine.Prepare(r)
	if err != nil {
		return nil, err
	}
	h.say(confinement.Notices()...)
	for _, path := range confinement.ByMode {
		if h.byMode == nil {
			h.byMode = map[string]confine.User{}
		}
		h.byMode[path] = w.user
	}
	return confinement, nil
}

// checkConfinement refuses, before anything starts, what some workload's start would refuse.
func (h *Host) checkConfinement() error {
	if len(h.workloads) < 2 {
		return nil // its own start is the check
	}
	tried := map[string]bool{}
	for _, w := range h.workloads {
		r := w.request(slices.Concat(w.env, w.view().Ordinary), w.granted)
		key := fmt.Sprintf("%v %v %v %q", r.User, r.Granted, w.unconfined(), [][]string{{r.Dir}, r.Hide, r.Protect, r.AllowRead, r.Optional})
		if tried[key] {
			continue
		}
		tried[key] = true
		confinement, err := confine.Prepare(r)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name(), err)
		}
		confinement.Close()
	}
	if confine.ABI() >= confine.MinABI {
		return nil
	}
	for _, reader := range h.workloads {
		for _, holder := range h.workloads {
			if name := reader.couldSteal(holder); name != "" {
				return fmt.Errorf("%s could read %s from %s: %s; give each its own user other than root, or accept that with --no-confine",
					reader.name(), name, holder.name(), confine.NoLandlock)
			}
		}
	}
	return nil
}

// couldSteal returns a secret that, with no Landlock, w could read from another workload.
func (w *Workload) couldSteal(from *Workload) string {
	if w == from || w.unconfined() || w.user.UID != 0 && w.user.UID != from.user.UID {
		return ""
	}
	for _, theirs := range from.granted {
		if !slices.ContainsFunc(w.granted, func(own provision.Granted) bool { return own.Name == theirs.Name }) {
			return theirs.Name
		}
	}
	if grants := from.shellGrants(); len(grants) > 0 {
		return grants[0].Name
	}
	return ""
}
