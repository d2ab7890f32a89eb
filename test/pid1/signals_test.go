package pid1

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"entry/test/rig"
)

// listen starts entry on the probe, and returns it with entry's pid.
func listen(t *testing.T, asPID1 bool, env []string, argv ...string) (p *rig.Process, pid int) {
	t.Helper()
	argv = append(argv, rig.Probe(t), "signals")
	if asPID1 {
		argv = rig.AsPID1(t, argv...)
	}
	p = spawn(t, env, argv...)
	p.Expect(t, "ready")
	if asPID1 {
		return p, rig.ChildOf(t, p.Process.Pid)
	}
	return p, p.Process.Pid
}

func send(t *testing.T, pid int, signals ...syscall.Signal) {
	t.Helper()
	for _, signal := range signals {
		rig.Must(t, syscall.Kill(pid, signal))
	}
}

// expectEach sends each signal in turn. A stray or doubled one would show as the wrong line.
func expectEach(t *testing.T, p *rig.Process, pid int, skip ...syscall.Signal) {
	t.Helper()
next:
	for signal := syscall.Signal(1); signal <= 64; signal++ {
		for _, skipped := range append(skip, syscall.SIGKILL, syscall.SIGSTOP, 33) {
			if signal == skipped {
				continue next
			}
		}
		send(t, pid, signal)
		p.Expect(t, strconv.Itoa(int(signal)))
	}
	p.In.Close()
	equal(t, "exit code", p.Code(), 0)
}

func TestEverySignalReachesTheCommandOnce(t *testing.T) {
	for _, asPID1 := range []bool{false, true} {
		p, pid := listen(t, asPID1, withSecret(), rig.Entry(t), "--")
		expectEach(t, p, pid)
	}
}

func TestSignalsReachAnotherUserWithoutCapKill(t *testing.T) {
	for _, flag := range []string{"-c", "-g"} {
		p, pid := listen(t, true, withSecret(), withoutCapKill(t, rig.Entry(t), flag, "--user", "nobody", "--")...)
		expectEach(t, p, pid)
	}
}

func TestBurstIsNotMerged(t *testing.T) {
	p, pid := listen(t, false, nil, rig.Entry(t))
	for range 5000 {
		send(t, pid, 34)
	}
	for range 5000 {
		p.Expect(t, "34")
	}
	send(t, pid, 64)
	p.Expect(t, "64")
}

// The collector preempts with URG, and a megabyte of masked output keeps the runtime busy.
func TestRuntimesURGStaysInside(t *testing.T) {
	script := `head -c 200000000 /dev/zero >&2; exec "$@"`
	p, pid := listen(t, false, append(withSecret(), "GOGC=1"), rig.Entry(t), "--grant", "API_TOKEN", "env",
		"--block-signal=URG", "bash", "-c", script, "-")
	send(t, pid, 40)
	p.Expect(t, "40")
}

func TestChildStartsWithDefaultsAndAnEmptyMask(t *testing.T) {
	report := []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}
	start := []string{"env", "--ignore-signal=HUP,INT,PIPE,CHLD,RTMIN", "--block-signal=TERM,USR1,RTMAX"}
	const clean = "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000"
	if rig.Run(t, rig.Command(t, nil, append(start, report...)...)).OK(t) == clean {
		t.Fatal("the control is clean")
	}
	equal(t, "signals", rig.Run(t, rig.Command(t, nil, append(append(start, rig.Entry(t)), report...)...)).OK(t), clean)

	p, pid := listen(t, false, nil, append(start, rig.Entry(t))...)
	expectEach(t, p, pid)
}

func TestNoTERMIsLostBeforeTheCommandStarts(t *testing.T) {
	for range 100 {
		p := spawn(t, withSecret(), rig.Entry(t), "--quiet", "sleep", "1000")
		// Only entry's own handler catches signal 34.
		for {
			caught, err := strconv.ParseUint(rig.StatusField(t, p.Process.Pid, "SigCgt"), 16, 64)
			rig.Must(t, err)
			if caught&(1<<33) != 0 {
				break
			}
		}
		send(t, p.Process.Pid, syscall.SIGTERM)
		equal(t, "exit code", p.Code(), 143)
	}
}

func TestTERMEndsAWaitForASource(t *testing.T) {
	p := spawn(t, nil, rig.Entry(t), "--secrets-fd", "0", "true")
	_, err := p.In.Write(append([]byte("{"), strings.Repeat(" ", 1<<20)...)) // more than a pipe holds: it is reading
	rig.Must(t, err)
	send(t, p.Process.Pid, syscall.SIGTERM)
	equal(t, "exit code", p.Code(), 143)
}

func link(t *testing.T, name string) string {
	path := filepath.Join(rig.Dir(t), name)
	rig.Must(t, os.Symlink(rig.Entry(t), path))
	return path
}

func TestGroupOrSingleChild(t *testing.T) {
	entry, dumb := rig.Entry(t), link(t, "dumb-init")
	for _, c := range []struct {
		env, argv []string
		group     bool
	}{
		{nil, []string{entry}, false},
		{nil, []string{entry, "-sg"}, true},
		{nil, []string{link(t, "tini"), "-s", "--"}, false},
		{[]string{"TINI_KILL_PROCESS_GROUP=1", "TINI_SUBREAPER=1"}, []string{link(t, "docker-init"), "--"}, true},
		{nil, []string{dumb}, true},
		{nil, []string{dumb, "-c"}, false},
		{nil, []string{dumb, "--single-child"}, false},
		{[]string{"DUMB_INIT_SETSID=0"}, []string{dumb}, false},
	} {
		// The probe is the command's child here, so only a signal to the group reaches it.
		// bash may lose the status of a child that ends during a trap, so the script does not ask for it.
		const script = `trap 'kill -50 $!' 40; "$@" <&0 & while kill -0 $!; do sleep 0.01; done; exit 0`
		p, pid := listen(t, false, c.env, append(c.argv, "bash", "-c", script, "-")...)
		send(t, pid, 40)
		equal(t, strings.Join(append(c.env, c.argv...), " "), p.Line(t) == "40", c.group)
		p.In.Close()
		equal(t, "exit code", p.Code(), 0)
	}
}

func TestRewrite(t *testing.T) {
	p, pid := listen(t, false, nil, rig.Entry(t), "-r", "15:3", "--rewrite", "SIGHUP:0", "--")
	send(t, pid, syscall.SIGHUP, syscall.SIGTERM)
	p.Expect(t, "3")
}

func TestOtherInitsNamesInherit(t *testing.T) {
	env := withSecret()
	r := rig.Run(t, rig.Command(t, env, link(t, "tini"), "--", "env"))
	contains(t, r.Stdout, env[0])
	equal(t, "stderr", r.Stderr, "")
}

func TestParentDeathSignal(t *testing.T) {
	p := spawn(t, nil, "bash", "-c", `"$@" <&0 & wait`, "-", rig.Entry(t), "-p", "SIGUSR2", rig.Probe(t), "signals")
	p.Expect(t, "ready")
	send(t, p.Process.Pid, syscall.SIGKILL)
	p.Expect(t, strconv.Itoa(int(syscall.SIGUSR2)))
}

func TestVerbosity(t *testing.T) {
	orphan := []string{rig.Probe(t), "orphans", "1"}
	contains(t, pid1(t, nil, append([]string{"-w"}, orphan...)...).Stderr, "reaped the orphan")
	contains(t, pid1(t, nil, append([]string{"-vv"}, orphan...)...).Stderr, "started the command", "reaped the orphan")
	contains(t, pid1(t, []string{"TINI_VERBOSITY=2"}, orphan...).Stderr, "exited with code 0")
	equal(t, "by default", pid1(t, nil, orphan...), rig.Result{})
}

// TestARM64 runs the other architecture's assembly. The emulator keeps some signals to itself.
func TestARM64(t *testing.T) {
	rig.Need(t, "qemu-aarch64")
	binary := filepath.Join(rig.Dir(t), "entry")
	build := exec.Command("go", "build", "-o", binary, "./cmd/entry")
	build.Dir, build.Env = rig.Root(), append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	rig.Run(t, build).OK(t)
	run := func(env []string, args ...string) rig.Result {
		return rig.Run(t, rig.Command(t, env, append([]string{"qemu-aarch64", binary}, args...)...))
	}
	env := append(withSecret(), "DB_PASSWORD="+rig.Canary())
	r := run(env, "--grant", "DB_PASSWORD", "sh", "-c", `echo "$API_TOKEN,$DB_PASSWORD" >&2; exit 9`)
	equal(t, "exit code", r.Code, 9)
	contains(t, r.Stderr, "\n,[redacted DB_PASSWORD]\n")
	equal(t, "not found", run(nil, "no-such-program").Code, 127)
	equal(t, "a folder", run(nil, "/etc").Code, 126)
	equal(t, "exec", run(nil, "exec", "echo", "hello").OK(t), "hello")
	equal(t, "a failed exec", run(nil, "exec", "no-such-program").Code, 127)
	if os.Geteuid() == 0 {
		equal(t, "--user", run(nil, "--user", "4242:4343", "sh", "-c", "echo $(id -u):$(id -g)").OK(t), "4242:4343")
	}

	p, pid := listen(t, false, nil, "qemu-aarch64", binary)
	for _, signal := range []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT,
		syscall.SIGURG, syscall.SIGPROF, syscall.SIGTERM, 40,
	} {
		send(t, pid, signal)
		p.Expect(t, strconv.Itoa(int(signal)))
	}
	p.In.Close()
	equal(t, "exit code", p.Code(), 0)
}
