package pid1

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"entry/test/rig"
)

func environOf(t *testing.T, pid int) string {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	rig.Must(t, err)
	return string(data)
}

// TestOddEnvironment starts entry in a root with no /proc and no /dev. os/exec would drop the duplicates.
func TestOddEnvironment(t *testing.T) {
	rig.NeedRoot(t)
	root, canary := rig.Dir(t), rig.Canary()
	rig.Run(t, rig.Command(t, nil, "cp", rig.Entry(t), rig.Probe(t), root)).OK(t)
	ordinary := []string{"EMPTY=", "TWICE=1", "TWICE=2", "BYTES=\xff\xfe", "BIG=" + strings.Repeat("x ", 50_000)}
	env := append([]string{
		"DUP_TOKEN=", "DUP_TOKEN=" + canary, "ODD_SECRET=\xff" + canary, "BIG_TOKEN=" + strings.Repeat(canary, 3500),
		"URL=plain", "URL=postgres://app:" + canary + "@db/app",
	}, ordinary...)
	for _, uid := range []uint32{0, 65534} {
		for _, mode := range []string{"filtered", "inherit"} {
			in, keep, err := os.Pipe()
			rig.Must(t, err)
			ready, out, err := os.Pipe()
			rig.Must(t, err)
			argv := []string{"entry", "--quiet", "--ungranted=withhold", "--mode", mode, "/probe", "signals"}
			p, err := os.StartProcess("/entry", argv, &os.ProcAttr{
				Env:   env,
				Dir:   "/",
				Files: []*os.File{in, out, os.Stderr},
				Sys: &syscall.SysProcAttr{
					Chroot:     root,
					Cloneflags: syscall.CLONE_NEWPID,
					Credential: &syscall.Credential{Uid: uid, Gid: uid},
				},
			})
			rig.Must(t, err)
			out.Close()
			_, err = ready.Read(make([]byte, 16))
			rig.Must(t, err)
			own, child := environOf(t, p.Pid), environOf(t, rig.ChildOf(t, p.Pid))
			if mode == "inherit" { // the control
				equal(t, "a plain init's environ", own == strings.Join(env, "\x00")+"\x00", true)
				equal(t, "its child's environ", child == own, true)
			} else {
				equal(t, "the init's environ", strings.Trim(own, "\x00"), "")
				equal(t, "the child's environ", child == strings.Join(ordinary, "\x00")+"\x00", true)
			}
			keep.Close()
			state, err := p.Wait()
			rig.Must(t, err)
			equal(t, "exit code", state.ExitCode(), 0)
		}
	}
}

func TestWithNoSecretItIsAPlainInit(t *testing.T) {
	const report = `grep NoNewPrivs /proc/self/status; echo direct >/proc/1/fd/1
		[ /proc/1/fd/2 -ef /proc/self/fd/2 ] && grep -c PORT /proc/1/environ`
	for _, user := range []string{"root", "nobody"} {
		argv := rig.AsPID1(t, "bash", "-c", `chmod 666 /dev/stdout; exec gosu "$@"`, "-", user, rig.Entry(t), "sh",
			"-c", report)
		equal(t, user, rig.Run(t, rig.Command(t, []string{"PORT=80"}, argv...)),
			rig.Result{Stdout: "NoNewPrivs:\t0\ndirect\n1\n"})
	}
}

func TestInitIsNotDumpable(t *testing.T) {
	rig.Need(t, "gosu")
	read := func(env []string) int {
		argv := rig.AsPID1(t, "gosu", "nobody", rig.Entry(t), "--no-confine", "sh", "-c", "exec </proc/1/mem")
		return rig.Run(t, rig.Command(t, env, argv...)).Code
	}
	equal(t, "with no secret", read(nil), 0)
	equal(t, "with one that it keeps", read(append(withSecret(), "ENTRY_GRANT=API_TOKEN:socket")), 2)
}
