package toolchain

import (
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminalUse says whether the container gets a terminal of its own. That takes
// all three streams, so it is only for a foreground job with no redirection.
// Otherwise a terminal's Ctrl-C arrives here, and is meant for a whole group.
func terminalUse() (own, signalGroup bool) {
	foreground, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	in, out, errOut := term.IsTerminal(0), term.IsTerminal(1), term.IsTerminal(2)
	own = in && out && errOut && (err != nil || foreground == unix.Getpgrp())
	return own, !own && (in || out || errOut)
}

// holdTerminal returns a function that puts the terminal's settings back.
func holdTerminal() (restore func()) {
	state, err := term.GetState(0)
	if err != nil { // it has hung up
		return func() {}
	}
	return func() { _ = term.Restore(0, state) }
}

// makeRaw passes every key on to the container's terminal.
func makeRaw() { _, _ = term.MakeRaw(0) }

func terminalSize() *specs.Box {
	width, height, _ := term.GetSize(0) // zero means unknown
	return &specs.Box{Width: uint(width), Height: uint(height)}
}
