package toolchain

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// relaySignals hands each signal that a user may send to forward, until stop is called.
func relaySignals(forward func(unix.Signal)) (stop func()) {
	const firstRealTime, lastRealTime = 35, 64 // Go cannot catch 34
	relayed := []unix.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGTERM,
		unix.SIGCONT, unix.SIGTSTP, unix.SIGWINCH, unix.SIGPWR,
	}
	for s := unix.Signal(firstRealTime); s <= lastRealTime; s++ {
		relayed = append(relayed, s)
	}
	caught := make(chan os.Signal, 64)
	for _, s := range relayed {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(caught, s)
		}
	}
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case s := <-caught:
				forward(s.(unix.Signal))
				if s == unix.SIGTSTP { // the shell waits to see this process stop
					_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
				}
			}
		}
	}()
	return func() { close(done) }
}

// awaitCommand gives PID 1 a moment to start the command. Until it has its
// handlers, the kernel drops a signal sent to it. No event tells of that.
func awaitCommand(started func() bool) {
	for deadline := time.Now().Add(5 * time.Second); !started() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}
