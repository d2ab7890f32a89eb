package reaper

import (
	"golang.org/x/sys/unix"
)

// Terminal is entry's controlling terminal.
type Terminal struct {
	FD    int
	found *unix.Termios // nil while entry has never been in the foreground
	lent  bool          // to a child's process group
}

// OpenTerminal returns the controlling terminal, or nil.
func OpenTerminal() *Terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == unix.ENOENT { //nolint:errorlint // a bare errno
		fd, err = unix.FcntlInt(uintptr(unix.Stdin), unix.F_DUPFD_CLOEXEC, 3)
	}
	if err != nil {
		return nil
	}
	if _, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err != nil {
		unix.Close(fd)
		return nil
	}
	t := &Terminal{FD: fd}
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil && modes.Lflag&unix.TOSTOP != 0 {
		setAction(unix.SIGTTOU, &ignored, nil) // caught, it would restart a write from the background for ever
	}
	return t
}

// InForeground reports whether entry's process group has the terminal. A nil Terminal has none.
func (t *Terminal) InForeground() bool {
	if t == nil {
		return false
	}
	group, err := unix.IoctlGetUint32(t.FD, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// Remember notes the terminal's modes, for Restore, and returns them.
func (t *Terminal) Remember() *unix.Termios {
	t.found, _ = unix.IoctlGetTermios(t.FD, unix.TCGETS)
	return t.found
}

// Lend makes a process group the foreground one. Group 0 is a child that will do that itself.
func (t *Terminal) Lend(group int) {
	if t.lent = true; group != 0 {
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

// Restore leaves the terminal as it was found. A nil Terminal does nothing.
func (t *Terminal) Restore() {
	if t == nil {
		return
	}
	if t.lent {
		t.setForeground(unix.Getpgrp())
	}
	if t.found != nil {
		t.SetModes(t.found)
	}
	t.lent, t.found = false, nil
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
