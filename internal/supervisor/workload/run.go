package workload

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/config"
	"entry/internal/confine/launch"
	"entry/internal/policy/secret"
	"entry/internal/procenv"
	"entry/internal/provision"
	"entry/internal/reaper"
	"entry/internal/supervisor/control"
	"entry/internal/sys"
)

// maxFetched is how many values that a process fetched stay masked for as long as it lives.
const maxFetched = 64

// Run is one process of a workload. It leads a process group.
type Run struct {
	Pid      int
	Workload *Workload

	check   bool // it is a health check
	family  reaper.Family
	granted []provision.Granted
	parcel  *provision.Parcel
	tickets []string
	fetched []secret.Named // the last values that it got through the socket or a file
}

// Start starts the workload's program.
func (w *Workload) Start(ended func(reaper.Status)) (*Run, error) {
	return w.start(w.argv, false, ended)
}

// StartCheck starts a service's health check, with the service's grants and no output.
func (w *Workload) StartCheck(ended func(reaper.Status)) (*Run, error) {
	return w.start(w.test, true, ended)
}

func (w *Workload) start(argv []string, check bool, ended func(reaper.Status)) (_ *Run, err error) {
	h := w.host
	h.watcher.Sync()
	h.started++
	run := &Run{Workload: w, check: check, family: reaper.NewFamily(h.started)}
	defer func() {
		if err != nil {
			run.Release()
		}
		if !IsBusy(err) { // a masked error is only text
			err = h.Mask(err)
		}
	}()

	view := w.view()
	run.granted, _, err = h.store.Resolve(view, w.claim)
	if err != nil {
		return nil, err
	}
	c := launch.Command{Argv: argv, Dir: w.dir, Group: true, Env: procenv.Set(slices.Clone(view.Ordinary), w.env...)}
	taken := h.inherited
	if w.service != nil { // what entry inherited is for the command
		c.Close, taken = h.inherited(), func() []int { return nil }
	}
	run.parcel, err = h.store.Pack(&c, run.granted, w.claim.Uses(config.ByFD), taken)
	if err != nil {
		return nil, err
	}
	if w.claim.Uses(config.BySocket) || len(w.shellGrants()) > 0 {
		ticket, err := h.issue(run)
		if err != nil {
			return nil, err
		}
		c.Env = procenv.Set(c.Env, procenv.Var{Name: control.TicketVar, Value: ticket})
	}
	c.Env = h.proxy.env(c.Env, w.proxied)

	confinement, err := w.confine(w.request(c.Env, run.granted))
	if err != nil {
		return nil, err
	}
	defer confinement.Close()
	c.Env, c.Setup = procenv.Set(c.Env, confinement.Env()...), func(p *launch.Steps) {
		if w.service != nil {
			run.family.Mark(p)
		}
		confinement.Apply(p)
	}
	opened, err := w.addStreams(&c, check)
	defer sys.CloseAll(opened)
	if err != nil {
		return nil, err
	}
	run.Pid, err = h.Reaper.Start(c, ended)
	if err != nil {
		return nil, err
	}

	h.runs[run] = struct{}{}
	if len(run.tickets) > 0 && !check {
		h.updateMasks()
	}
	run.parcel.Sent(h.Loop)
	if w.service == nil {
		if h.console != nil {
			h.console.Leader = run.Pid
		}
		h.ReleaseInherited()
	}
	return run, nil
}

// ReleaseInherited closes entry's copies of stdin and of the descriptors that it
// inherited, so that their other ends see the command close them.
func (h *Host) ReleaseInherited() {
	sys.Release(unix.Stdin)
	sys.CloseAll(h.inherited())
	h.inherited = func() []int { return nil }
}

// note keeps a value that the process could read masked, after the store has forgotten it.
func (r *Run) note(found secret.Named) {
	r.fetched = slices.DeleteFunc(r.fetched, func(s secret.Named) bool { return s.Value.Reveal() == found.Value.Reveal() })
	r.fetched = append(slices.Delete(r.fetched, 0, max(0, len(r.fetched)-maxFetched+1)), found)
}

// Signal sends a signal to the process, or to its group.
func (r *Run) Signal(signal unix.Signal, group bool) {
	// The process may have left the group that it led.
	if !group || reaper.Kill(-r.Pid, signal) != nil {
		_ = reaper.Kill(r.Pid, signal)
	}
}

// Clear ends what a service's process left behind, releases the run, and calls done.
func (r *Run) Clear(grace time.Duration, done func()) {
	r.Workload.host.Reaper.Clear(r.family, r.Pid, grace, func() {
		r.Release()
		done()
	})
}

// Release ends the run's rights and frees what it held.
func (r *Run) Release() {
	h := r.Workload.host
	delete(h.runs, r)
	for _, ticket := range r.tickets {
		delete(h.tickets, ticket)
	}
	if r.parcel != nil {
		r.parcel.Close()
	}
}
