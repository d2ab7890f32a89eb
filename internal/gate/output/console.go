package output

import (
	"errors"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"entry/internal/confine/launch"
	"entry/internal/redact/relay"
	"entry/internal/sys"
)

// openTerminal returns a new terminal like the one at outer. It leaves the making of CRLF to that one.
func openTerminal(outer int) (master, slave int, err error) {
	modes, err := unix.IoctlGetTermios(outer, unix.TCGETS)
	if err != nil {
		return -1, -1, err
	}
	modes.Oflag &^= unix.OPOST
	return relay.OpenTerminal(outer, modes)
}

// A console is the shell's own terminal. Where the real one is also its stdin, the console takes the keys too:
// programs set a terminal's modes through any of the three, and job control needs them to be one.
type console struct {
	master, outer int
	keys          int // a copy of stdin, or -1
	modes         *term.State
}

func newConsole(command *launch.Command, master, slave, outer int) *console {
	c := &console{keys: -1}
	// The stream closes its descriptors when it ends.
	c.master, _ = unix.FcntlInt(uintptr(master), unix.F_DUPFD_CLOEXEC, 3)
	c.outer, _ = unix.FcntlInt(uintptr(outer), unix.F_DUPFD_CLOEXEC, 3)
	group, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	modes, errModes := unix.IoctlGetTermios(outer, unix.TCGETS)
	if err != nil || errModes != nil || group != unix.Getpgrp() {
		return c
	}
	_ = unix.IoctlSetTermios(slave, unix.TCSETS, modes)
	c.keys, _ = unix.FcntlInt(uintptr(unix.Stdin), unix.F_DUPFD_CLOEXEC, 3)
	command.Session, command.Terminal = true, slave
	command.Pass(slave, unix.Stdin)
	return c
}

func (c *console) start() {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	go func() {
		for range resized {
			relay.CopySize(c.master, c.outer)
		}
	}()
	if c.keys >= 0 {
		relay.PassTypeAhead(c.master, c.keys)
		c.modes, _ = term.MakeRaw(c.keys) // so that editing, echo and signal keys take effect once
		go c.passKeys()
	}
}

func (c *console) passKeys() {
	keys := make([]byte, 4096)
	for {
		n, err := unix.Read(c.keys, keys)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) && sys.Ready(c.keys, unix.POLLIN, -1<<30) {
			continue
		}
		if n <= 0 || sys.WriteAll(c.master, keys[:n]) != nil {
			return
		}
	}
}

func (c *console) restore() {
	if c.modes == nil {
		return
	}
	_ = term.Restore(c.keys, c.modes) // it may have hung up
	// The real terminal makes CRLF again, also for what a background job prints.
	if modes, err := unix.IoctlGetTermios(c.master, unix.TCGETS); err == nil {
		modes.Oflag &^= unix.OPOST
		_ = unix.IoctlSetTermios(c.master, unix.TCSETS, modes)
	}
}
