package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"entry/test/rig"
)

// BenchmarkExec times `entry exec -- true` beside a bare Go exec, with 50 variables.
func BenchmarkExec(b *testing.B) {
	env, secrets := environment(50)
	run := func(b *testing.B, entry, floor string) {
		race(b,
			contender{"entry", process(b, env, entry, "exec", "--", "/bin/true")},
			contender{"bare-go", process(b, env, floor, "/bin/true")})
	}
	if entry, floor, ok := inside(); ok {
		run(b, entry, floor)
		return
	}
	const floor = "bench/floor/goexec"
	b.Run("no-init", func(b *testing.B) { run(b, rig.Entry(b), rig.Build(b, floor)) })
	b.Run("under-init", func(b *testing.B) { raceInside(b, floor, env, "--grant", secrets[0]) })
}

// hiders returns, for each means of hiding, the words that start entry so that it uses that means for dir.
// Rules are what it uses for a user who can write no folder above dir, and mounts for one who can.
func hiders(b *testing.B) map[string]hider {
	rig.NeedRoot(b)
	rig.Need(b, "setpriv")
	setpriv, _ := exec.LookPath("setpriv")
	asApp := []string{setpriv, "--reuid=1000", "--regid=1000", "--clear-groups", rig.Entry(b)}
	closed, err := os.MkdirTemp("/opt", "entry-bench-")
	rig.Must(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(closed) })
	open := filepath.Dir(rig.Write(b, filepath.Join(rig.Dir(b), "hidden", "key"), "x", 0o644))
	rig.Write(b, closed+"/key", "x", 0o644)
	rig.Must(b, os.Chmod(closed, 0o755))
	return map[string]hider{
		"rules":       {asApp, closed, "Landlock file rules"},
		"mounts":      {[]string{rig.Entry(b)}, open, "mounts"},
		"user-mounts": {asApp, open, "mounts, a user namespace"},
	}
}

type hider struct {
	entry      []string
	dir, means string
}

// check stops the benchmark unless the means is the one that it is named for.
func (h hider) check(b *testing.B) {
	r := rig.Run(b, rig.Command(b, nil, slices.Concat(h.entry, []string{"--hide", h.dir, "--", "/bin/true"})...))
	rig.Has(b, r.Stderr, "confined by "+h.means)
}

// BenchmarkHide times a confined start of `true` with one hidden folder, and with none, by each means.
func BenchmarkHide(b *testing.B) {
	env, _ := environment(50)
	timed := func(run func()) time.Duration {
		start := time.Now()
		run()
		return time.Since(start)
	}
	for name, h := range hiders(b) {
		for _, command := range []string{"run", "exec"} {
			b.Run(name+"/"+command, func(b *testing.B) {
				h.check(b)
				with := process(b, env, slices.Concat(h.entry, []string{command, "--hide", h.dir, "--", "/bin/true"})...)
				without := process(b, env, slices.Concat(h.entry, []string{command, "--", "/bin/true"})...)
				var added []time.Duration
				for b.Loop() {
					added = append(added, timed(with)-timed(without))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(median(added))/float64(time.Millisecond), "added-ms")
			})
		}
	}
}

// BenchmarkFileJobs times jobs on 20,000 files in a child with a hidden path, and in one that
// is not confined. The files are in memory, where the rules' share of the time is largest.
func BenchmarkFileJobs(b *testing.B) {
	rig.Need(b, "git", "tar")
	dir, err := os.MkdirTemp("/dev/shm", "entry-bench-")
	rig.Must(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	for i := range 20000 {
		path := fmt.Sprintf("%s/repo/src/module%d/package%d/file%d.go", dir, i/1000, i/20, i)
		rig.Write(b, path, strings.Repeat(fmt.Sprintln("// line of", i), 500), 0o644)
	}
	const prepare = `cd "$0/repo"; tar -cf ../src.tar src; mkdir ../out; git init -q; git add .
		git -c user.name=test -c user.email=test@example.com -c gc.auto=0 commit -qm files; chown -R 1000:1000 ..`
	rig.Run(b, rig.Command(b, nil, "sh", "-ec", prepare, dir)).OK(b)
	all := hiders(b)
	for _, name := range []string{"rules", "user-mounts"} {
		h := all[name]
		h.check(b)
		confined := shellUnder(b, dir, slices.Concat(h.entry, []string{"--hide", h.dir}))
		free := shellUnder(b, dir, slices.Concat(h.entry, []string{"--no-confine"}))
		for job, line := range map[string]string{
			"git-status": "git -C repo status --short", "tar": "tar -xf src.tar -C out",
		} {
			b.Run(name+"/"+job, func(b *testing.B) {
				race(b, contender{"hidden", func() { confined(b, line) }}, contender{"unconfined", func() { free(b, line) }})
			})
		}
	}
}

// shellUnder starts a shell under entry, and returns a function that has it run one line.
func shellUnder(b *testing.B, dir string, entry []string) func(*testing.B, string) {
	cmd := rig.Command(b, nil, append(entry, "--", "sh")...)
	cmd.Dir = dir
	in, err := cmd.StdinPipe()
	rig.Must(b, err)
	out, err := cmd.StdoutPipe()
	rig.Must(b, err)
	rig.Must(b, cmd.Start())
	b.Cleanup(func() { in.Close(); _ = cmd.Wait() })
	codes := bufio.NewReader(out)
	return func(b *testing.B, line string) {
		_, _ = io.WriteString(in, line+" >/dev/null; echo $?\n")
		if code, err := codes.ReadString('\n'); code != "0\n" {
			b.Fatalf("%s: exit %s %v", line, code, err)
		}
	}
}
