// Package workload turns the settings of a command or service into a running
// child, with only its own secrets, its confinement and its masked output. It
// also serves that child afterwards: the control socket, rotation and the proxy.
// When a child starts and stops is the supervisor's business.
package workload

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/cli"
	"entry/internal/config"
	"entry/internal/confine"
	"entry/internal/confine/launch"
	"entry/internal/policy"
	"entry/internal/provision"
	"entry/internal/reaper"
	"entry/internal/reaper/footprint"
	"entry/internal/reaper/loop"
	"entry/internal/redact/relay"
	"entry/internal/supervisor/control"
)

// Host is what all the workloads of one init share.
type Host struct {
	Settings *config.Settings
	Loop     *loop.Loop
	Reaper   *reaper.Reaper
	Log      *cli.Log
	// Status answers `entry status`; OnRotate is told of each run whose secrets changed.
	Status   func() control.Reply
	OnRotate func(*Run)

	store     *provision.Store
	workloads []*Workload
	runs      map[*Run]struct{}
	started   uint64
	inherited func() []int
	said      map[string]bool
	undo      []func()

	relay     *relay.Relay
	console   *relay.Console
	term      *reaper.Terminal
	suspended bool // the command has stopped at the terminal
	server    *control.Server
	tickets   map[string]*ticket
	watcher   *provision.Watcher
	watched   bool
	byMode    map[string]confine.User // sources that only their mode hides, and from whom
	proxy     *proxy
	shared    string // the ticket for the shared socket
}

// NewHost returns a host with no workload.
func NewHost(settings *config.Settings, store *provision.Store, l *loop.Loop, r *reaper.Reaper) *Host {
	h := &Host{
		Settings: settings, Loop: l, Reaper: r, Log: &cli.Log{Quiet: settings.Quiet}, store: store,
		runs: map[*Run]struct{}{}, said: map[string]bool{}, inherited: sync.OnceValue(launch.Inherited),
	}
	h.Log.Stalled = func() {
		_ = l.Watch(unix.Stderr, loop.Writable, func() {
			if h.Log.Flush(0) {
				l.Unwatch(unix.Stderr)
			}
		})
	}
	return h
}

// say gives notices, each once.
func (h *Host) say(lines ...string) {
	for _, line := range lines {
		if line != "" && !h.said[line] {
			h.said[line] = true
			h.Log.Notef("%s", line)
		}
	}
}

// Open checks the workloads together and sets up what they need. Call it after
// the last Add and before the first Start.
func (h *Host) Open() error {
	if err := h.checkConfinement(); err != nil {
		return err
	}
	h.term = reaper.OpenTerminal()
	h.openRelay()
	footprint.ReserveThreads(len(h.Settings.Services) > 0)
	if h.hasRules() {
		if err := h.listen(); err != nil {
			return err
		}
	}
	if err := h.openProxy(); err != nil {
		return err
	}
	h.announce()
	// Closing an inotify descriptor takes the kernel milliseconds, so a short run
	// in which nothing can see a rotation does without.
	if slices.ContainsFunc(h.workloads, (*Workload).seesRotation) || h.shared != "" {
		h.sync()
	}
	h.Loop.After(100*time.Millisecond, func() {
		h.sync()
		if h.watcher != nil {
			footprint.Collect() // a rotation may be of any size
		}
	})
	return nil
}

// hasRules reports whether exec, shell or status could learn anything from this init.
func (h *Host) hasRules() bool {
	s := h.Settings
	lists := len(s.Services) + len(s.Share) + len(s.ShellGrant) + len(s.Grant) + len(s.Strip) + len(s.Keep) +
		len(s.Hide) + len(s.Protect) + len(s.AllowRead) + len(s.Refuse)
	return h.store.Holds() || lists > 0 || s.Toolchain != "" || s.Mode == policy.Strict || s.Mode == policy.Minimal
}

// Close ends every process that is left, passes on the last output and gives back what
// the host took. Unless hurry returns true, it waits for a slow reader for as long as that takes.
func (h *Host) Close(hurry func() bool) {
	h.proxy.end()
	var groups []int
	for run := range h.runs {
		groups = append(groups, run.Pid)
	}
	h.Reaper.Sweep(h.Settings.Grace, groups)
	if h.console != nil {
		h.console.Detach()
	}
	if h.relay != nil {
		h.relay.Finish()
		h.Loop.Until(func() bool { return h.relay.Finished() || hurry() })
	}
	h.Log.Flush(time.Second)
	h.term.Restore()
	if h.server != nil {
		h.server.Close()
	}
	for _, undo := range slices.Backward(h.undo) {
		undo()
	}
}

// Mask takes the store's secrets out of an error.
func (h *Host) Mask(err error) error {
	if err == nil {
		return nil
	}
	return cli.Mask(err, h.store.Secrets())
}

// IsBusy reports whether a start failed only because the container is at its limit of pids.
func IsBusy(err error) bool { return errors.Is(err, unix.EAGAIN) }
