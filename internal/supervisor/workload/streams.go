package workload

import (
	"slices"

	"golang.org/x/sys/unix"

	"entry/internal/config"
	"entry/internal/confine/launch"
	"entry/internal/policy/secret"
	"entry/internal/reaper"
	"entry/internal/redact/relay"
	"entry/internal/supervisor/control"
	"entry/internal/sys"
)

// masked says which of a workload's streams go through the relay.
func (w *Workload) masked() (stdout, stderr bool) {
	switch s := w.host.Settings; {
	case s.Redact == config.RedactOff || !w.host.store.Holds():
		return false, false
	case s.Redact == config.RedactAll:
		return true, true
	case !w.hasGrant():
		return false, false
	}
	// The command's piped stdout may be data. If it is stderr's file, the relay takes it anyway.
	return w.service != nil || sys.IsTerminal(unix.Stdout), true
}

func (h *Host) openRelay() {
	if !slices.ContainsFunc(h.workloads, func(w *Workload) bool { _, stderr := w.masked(); return stderr }) {
		return
	}
	h.relay = relay.New(h.Loop)
	h.relay.Dropped = func(err error) { h.Log.Warnf("output is being lost: %v", err) }
	h.relay.Shared = len(h.workloads) > 1 &&
		slices.ContainsFunc(h.workloads, func(w *Workload) bool { stdout, _ := w.masked(); return !stdout })
	h.updateMasks()

	// A command at a terminal gets one of its own; anything less would break job control.
	i := slices.IndexFunc(h.workloads, func(w *Workload) bool { return w.service == nil })
	if i >= 0 && h.term.InForeground() && sys.IsTerminal(unix.Stdin) && sys.IsTerminal(unix.Stdout) {
		if masked, _ := h.workloads[i].masked(); masked {
			h.console, _ = h.relay.NewConsole(h.Loop, h.term) // with none to be had, it gets pipes
		}
	}
}

// updateMasks masks what the store knows, and what each live process was given.
func (h *Host) updateMasks() {
	if h.relay == nil {
		return
	}
	secrets := h.store.Secrets()
	known := make(map[string]bool, len(secrets))
	for _, s := range secrets {
		known[s.Value.Reveal()] = true
	}
	for run := range h.runs {
		for _, ticket := range run.tickets {
			secrets = append(secrets, secret.Named{Name: control.TicketVar, Value: secret.New(ticket)})
		}
		for _, s := range slices.Concat(run.parcel.Given, run.fetched) {
			if !known[s.Value.Reveal()] {
				secrets, known[s.Value.Reveal()] = append(secrets, s), true
			}
		}
	}
	h.relay.SetSecrets(secrets)
}

// addStreams gives a command its stdin, stdout, stderr and terminal. It returns
// the descriptors to close once the command has started.
func (w *Workload) addStreams(c *launch.Command, silent bool) (opened []int, err error) {
	h := w.host
	if w.service != nil {
		null, err := sys.Null()
		if err != nil {
			return nil, err
		}
		opened, c.Files = append(opened, null), append(c.Files, launch.File{To: unix.Stdin, From: null})
		if silent {
			c.Files = append(c.Files, launch.File{To: unix.Stdout, From: null}, launch.File{To: unix.Stderr, From: null})
			return opened, nil
		}
	}
	if !w.lent {
		w.lent, h.undo = true, append(h.undo, w.user.LendStreams())
	}

	var files []launch.File
	stdout, stderr := w.masked()
	switch {
	case w.service == nil && h.console != nil:
		c.Session, c.Terminal = true, h.console.Slave
		_ = unix.Fchown(c.Terminal, w.user.UID, -1)
		c.Files = append(c.Files, launch.File{To: unix.Stdin, From: c.Terminal}, launch.File{To: unix.Stdout, From: c.Terminal})
		stdout = false
		if sys.IsTerminal(unix.Stderr) {
			c.Files, stderr = append(c.Files, launch.File{To: unix.Stderr, From: c.Terminal}), false
		}
		h.takeTerminal(0)
	case w.service == nil && h.term.InForeground():
		c.Foreground, c.Terminal = true, h.term.FD
		h.takeTerminal(0)
	}
	if stderr {
		files, err = h.relay.Streams(stdout, h.console != nil)
	}
	for _, file := range files {
		opened, c.Files = append(opened, file.From), append(c.Files, file)
	}
	return opened, err
}

// takeTerminal puts the terminal at the service of the command's process group.
func (h *Host) takeTerminal(group int) {
	h.term.Restore()
	if h.console != nil {
		h.console.Attach()
		h.Log.Raw = sys.IsTerminal(unix.Stderr)
		return
	}
	h.term.Remember()
	h.term.Lend(group)
}

// Resize follows a change of the terminal's size. It reports whether that has told the command.
func (h *Host) Resize() (told bool) {
	if h.relay != nil {
		h.relay.Resize()
	}
	return h.console != nil
}

// Stopped handles a stop of the command: its job stops with it, so that the shell
// gets the terminal back. With no shell to do that, the command goes on.
func (h *Host) Stopped(command *Run, by unix.Signal) {
	if h.term == nil || by == unix.SIGSTOP && h.console == nil {
		return // not the terminal's doing
	}
	// After fg of a running job, the command has only to be given the terminal.
	if by == unix.SIGTSTP || by == unix.SIGSTOP || !h.term.InForeground() {
		if h.console != nil {
			h.console.Detach()
		}
		h.term.Restore()
		h.Log.Raw = false
		reaper.Suspend()
	}
	h.suspended = true
	if h.term.InForeground() {
		h.Continue(command)
	}
}

// Continue resumes a command that Stopped left stopped, and reports whether there was one.
func (h *Host) Continue(command *Run) (resumed bool) {
	resumed, h.suspended = h.suspended, false
	if h.term.InForeground() && (resumed || h.console != nil && !h.Log.Raw) {
		h.takeTerminal(command.Pid)
	}
	if resumed {
		command.Signal(unix.SIGCONT, true)
	}
	return resumed
}
