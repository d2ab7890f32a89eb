package launch

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"entry/internal/sys"
)

// Stay stands in for Exec where this process cannot become the command. It starts the command,
// calls started, passes on signals, and ends as the command does. It returns only an error.
func (c Command) Stay(started func()) error {
	runtime.LockOSThread() // the command is killed when the thread that started it ends
	inherited, setup := Inherited(), c.Setup
	passed := []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH,
	}
	c.Setup = func(p *Steps) {
		setup(p)
		p.Must("tie the command to entry", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
		for _, s := range passed {
			if signal.Ignored(s) { // as under nohup
				const ignore = 1
				p.Try(unix.SYS_RT_SIGACTION, uintptr(s.(unix.Signal)), Ref(p, &[4]uint64{ignore}), 0, 8)
			}
		}
	}
	signals := make(chan os.Signal, 2*len(passed))
	signal.Notify(signals, slices.DeleteFunc(slices.Clone(passed), signal.Ignored)...)
	pid, err := c.Start()
	if err != nil {
		return err
	}
	go passOn(signals, pid, c.Session)

	// The other ends must see it when the command closes these.
	sys.CloseAll(inherited)
	sys.Release(unix.Stdin)
	sys.Release(unix.Stdout)
	started()
	if c.Parent != nil {
		c.Parent.Started()
	}
	status := await(pid)
	if c.Parent != nil {
		c.Parent.Ended()
	}
	endAs(status)
	return nil
}

func passOn(signals <-chan os.Signal, pid int, hasOwnSession bool) {
	for s := range signals {
		fromTerminal := s == unix.SIGINT || s == unix.SIGQUIT || s == unix.SIGWINCH
		if !fromTerminal || hasOwnSession || !isInForeground() { // the terminal signals the whole group
			_ = unix.Kill(pid, s.(unix.Signal))
		}
	}
}

func isInForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// await waits for one child, and reaps any other: this process may be PID 1.
func await(pid int) (status unix.WaitStatus) {
	for {
		ended, err := unix.Wait4(-1, &status, 0, nil)
		if ended == pid || errors.Is(err, unix.ECHILD) {
			return status
		}
	}
}

// endAs exits with a child's code, or dies of its signal.
func endAs(status unix.WaitStatus) {
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	var p Steps
	number := uintptr(status.Signal())
	p.Try(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	p.Try(unix.SYS_RT_SIGACTION, number, Ref(&p, new([4]uint64)), 0, 8)
	p.Try(unix.SYS_KILL, uintptr(unix.Getpid()), number)
	_ = p.Run()
	os.Exit(128 + int(number)) // PID 1 cannot signal itself
}
