package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"entry/internal/image/cache"
	"entry/internal/toolchain/container"
	"entry/internal/toolchain/privilege"
)

// StageCommand is the argument with which this program runs Stage.
const StageCommand = "toolchain-stage"

// A job is what the stage reads first, as a line of JSON. Signals follow it, a byte each.
type job struct {
	Plan            *container.Plan
	Runc, Root, Dir string
}

func onRunc(ctx context.Context, o Options, plan *container.Plan, images cache.Cache) (int, error) {
	orders, control, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer control.Close()
	// Started first, so that it is ready when the image is.
	attr := privilege.Namespaces()
	attr.Setsid = true
	stage, err := os.StartProcess("/proc/self/exe", []string{os.Args[0], StageCommand}, &os.ProcAttr{
		Env: []string{"PATH=" + os.Getenv("PATH")}, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, orders}, Sys: attr,
	})
	_ = orders.Close()
	if err != nil {
		return 0, unprivileged(fmt.Errorf("this process may not make namespaces: %w", errors.Unwrap(err)))
	}
	j, err := newJob(ctx, o, plan, images)
	// Signals wait until the job is written. One that came earlier has cancelled ctx.
	written := make(chan struct{})
	defer relaySignals(func(s unix.Signal) { <-written; _, _ = control.Write([]byte{byte(s)}) })()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		_ = control.Close()
		_, _ = stage.Wait()
		return 0, err
	}
	_ = json.NewEncoder(control).Encode(j) // a stage that has failed has said why, and Wait brings its code
	close(written)
	state, err := stage.Wait()
	if err != nil {
		return 0, err
	}
	return exitCode(unix.WaitStatus(state.Sys().(syscall.WaitStatus))), nil
}

func newJob(ctx context.Context, o Options, plan *container.Plan, images cache.Cache) (job, error) {
	runc, err := exec.LookPath("runc")
	if err != nil {
		if runc, err = exec.LookPath("/usr/sbin/runc"); err != nil { // where Debian has it, off a user's PATH
			return job{}, errors.New("runc is not on PATH; install it, name containerd's socket with --address, or use `entry exec -- COMMAND`")
		}
	}
	root, err := images.Root(ctx, o.Stores, o.Image, o.Pull)
	if err != nil {
		return job{}, o.imageError(err)
	}
	return job{plan, runc, root.Dir, images.RunDir()}, plan.SetImageEnv(root.Env)
}

func exitCode(status unix.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
