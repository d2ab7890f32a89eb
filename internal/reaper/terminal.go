package reaper

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Terminal is entry's controlling terminal.
type Terminal struct {
	FD    int
	found *unix.Termios // nil while entry has never been in the foreground
	lent  bool          // to a child's process group
}

// controlling is the one that OpenTerminal found, if any.
var controlling *Terminal

// OpenTerminal returns the controlling terminal, or nil.
func OpenTerminal() *Terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		fd, err = unix.FcntlInt(uintptr(unix.Stdin), unix.F_DUPFD_CLOEXEC, 3)
	}
	if err != nil {
		return nil
	}
	if _, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err != nil {
		unix.Close(fd)
		return nil
	}
	controlling = &Terminal{FD: fd}
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil && modes.Lflag&unix.TOSTOP != 0 {
		setAction(unix.SIGTTOU, &ignored, nil) // caught, it would restart a write from the background for ever
	}
	return controlling
}

// InForeground reports whether entry's process group has the terminal. A nil Terminal has none.
func (t *Terminal) InForeground() bool {
	return t != nil && t.foreground() == unix.Getpgrp()
}

// foreground returns the group that has the terminal: 0 outside the PID namespace, -1 after a hangup.
func (t *Terminal) foreground() int {
	group, err := unix.IoctlGetUint32(t.FD, unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(group)
}

// isOurs reports whether the terminal is with entry, a child, or a group that has ended. If
// a script started entry with & and has ended, the user's shell has taken the terminal since.
func (t *Terminal) isOurs() bool {
	group := t.foreground()
	if group <= 1 || group == unix.Getpgrp() {
		return group == unix.Getpgrp()
	}
	return hasChild(unix.P_PGID, group) || errors.Is(unix.Kill(-group, 0), unix.ESRCH)
}

// Remember notes the terminal's modes, for Restore, and returns them.
func (t *Terminal) Remember() *unix.Termios {
	t.found, _ = unix.IoctlGetTermios(t.FD, unix.TCGETS)
	return t.found
}

// Lend makes a process group the foreground one. Group 0 is a child that will do that itself.
func (t *Terminal) Lend(group int) {
	t.lent = true
	if group != 0 {
		t.setForeground(group)
	}
}

func (t *Terminal) setForeground(group int) {
	withAction(unix.SIGTTOU, ignored, func() { _ = unix.IoctlSetPointerInt(t.FD, unix.TIOCSPGRP, group) })
}

// SetModes changes the terminal's modes.
func (t *Terminal) SetModes(modes *unix.Termios) {
	withAction(unix.SIGTTOU, ignored, func() { _ = unix.IoctlSetTermios(t.FD, unix.TCSETS, modes) })
}

// Restore leaves the terminal as it was found, unless it is someone else's by now. A nil Terminal does nothing.
func (t *Terminal) Restore() {
	if t == nil {
		return
	}
	if t.isOurs() {
		if t.found != nil {
			t.SetModes(t.found)
		}
		if t.lent {
			t.takeBack()
		}
	}
	t.lent, t.found = false, nil
}

// takeBack returns the terminal to entry's job, and resumes any of that which stopped for want of it.
func (t *Terminal) takeBack() {
	t.setForeground(unix.Getpgrp())
	if unix.Getpid() != 1 {
		_ = unix.Kill(0, unix.SIGCONT)
	}
}

// yield lets the rest of entry's job have a terminal that is lent, as the pager in `entry ... | less`
// needs, and reports whether it did. The command gets it again when it stops for want of it.
func (t *Terminal) yield() bool {
	if t == nil || !t.lent || !t.isOurs() {
		return t.InForeground() // then it has yielded to another already
	}
	t.found = nil // the modes are the pager's now
	t.Restore()
	return true
}

// Suspend stops entry and its job, as Ctrl-Z would have, and returns once it is
// continued. Where no shell could do that, as for PID 1, the kernel does not stop it.
func Suspend() {
	if unix.Getpid() == 1 {
		return
	}
	withAction(unix.SIGTSTP, ignored, func() { _ = unix.Kill(0, unix.SIGTSTP) })
	// Sent to this thread, it takes effect before the call returns.
	withAction(unix.SIGTSTP, byDefault, func() { _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP) })
}
