package services

import (
	"os"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"entry/test/rig"
)

// stall mounts over a folder a file system that never answers.
func (b *box) stall(dir string) {
	b.t.Helper()
	if _, err := os.Stat("/dev/fuse"); err != nil {
		rig.Unavailable(b.t, "this kernel has no FUSE")
	}
	const script = `exec 3<>/dev/fuse; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 stalled "$0"
		echo mounted; read _`
	argv := []string{"nsenter", "--target", strconv.Itoa(b.cmd.Process.Pid), "--mount", "sh", "-ec", script, dir}
	rig.Spawn(b.t, rig.Command(b.t, nil, argv...)).Expect(b.t, "mounted")
}

// The mount never answers, so an init that waited for it would never end.
func TestAStalledMountDoesNotHoldUpTheInit(t *testing.T) {
	for name, settings := range map[string]string{
		"a source":   `{secrets_dir: ["@VAULT/dir"], services: {app: {command: ./app, restart: always}}}`,
		"its folder": `services: {app: {command: "$WORK/app", working_dir: "@VAULT/dir", restart: always}}`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.store("dir/token", rig.Canary())
			b.write("app", "#!/bin/sh\ncd $WORK; echo up >up; until [ -e go ]; do sleep 0.01; done")
			b.start(settings)
			b.await("up", "up")
			b.enter(nil, "entry", "status").OK(t) // by its answer, the init is done with the start
			b.stall(b.vault + "/dir")
			b.store("dir/token", rig.Canary()) // below the mount, which sends the init to read it
			b.write("go", "")
			b.await("stderr", "does not answer")
			has(t, b.enter(nil, "entry", "status").OK(t), "restarting")
			equal(t, "exit code", b.stop(syscall.SIGTERM).Code, 0)
		})
	}
}

func TestAStalledSidecarDoesNotHoldUpTheInit(t *testing.T) {
	sidecar, app := newBox(t), newBox(t)
	sidecar.secret("API_TOKEN")
	socket := sidecar.vault + "/socket"
	sidecar.start("{share: [API_TOKEN], share_socket: " + socket + "}")
	rig.Eventually(t, "the sidecar", func() bool { return unix.Access(socket+".ticket", unix.F_OK) == nil })
	app.start("{secrets_socket: "+socket+", grant: ['API_TOKEN:file']}", "sh", "-c", "echo up >up; exec sleep 1000")
	app.await("up", "up")
	app.enter(nil, "entry", "status").OK(t)

	rig.Must(t, sidecar.cmd.Process.Signal(syscall.SIGSTOP))
	ticket, err := os.ReadFile(socket + ".ticket")
	rig.Must(t, err)
	rig.Write(t, socket+".ticket", string(ticket), 0o644) // as after a rotation
	// An init that waited would give up on the sidecar, and say so, before it acted on the signal.
	has(t, app.enter(nil, "entry", "status").OK(t), "running")
	r := app.stop(syscall.SIGTERM)
	equal(t, "exit code", r.Code, 143)
	lacks(t, r.Stderr, "no answer")
}
