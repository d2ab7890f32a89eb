package rig

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// outerVar holds the pid of the test program that MainOnLoopback left on the machine's network.
const outerVar = "RIG_OUTER_PID"

// MainOnLoopback is Main in a network that has only loopback, where each of names is 127.0.0.1.
// So mocks can stand in for real hosts on their real ports, and nothing can reach the real ones.
// Without root the tests run where they are, and those that call NeedLoopback are skipped.
func MainOnLoopback(m *testing.M, names ...string) {
	if os.Geteuid() != 0 || os.Getenv(outerVar) != "" {
		Main(m)
	}
	const setup = `mount --make-rprivate /; ip link set lo up
		file=$(mktemp); chmod 644 "$file"; echo "127.0.0.1 localhost $0" > "$file"
		mount --bind "$file" /etc/hosts; rm "$file"; exec "$@"`
	cmd := exec.Command("sh", append([]string{"-ec", setup, strings.Join(names, " ")}, os.Args...)...)
	cmd.Env = append(os.Environ(), fmt.Sprint(outerVar, "=", os.Getpid()))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	runtime.LockOSThread() // the signal comes when this thread ends
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// NeedLoopback stops the test unless MainOnLoopback has made its network.
func NeedLoopback(t testing.TB) {
	t.Helper()
	if os.Getenv(outerVar) == "" {
		Unavailable(t, "this test needs a network of its own, which needs root")
	}
}

// onOwnNetwork returns a command line that runs argv on the machine's network, for installing what a test needs.
func onOwnNetwork(argv []string) []string {
	if pid := os.Getenv(outerVar); pid != "" {
		return append([]string{"nsenter", "--target", pid, "--net", "--mount"}, argv...)
	}
	return argv
}
