package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"entry/test/rig"
)

// BenchmarkExec times `entry exec -- true` beside a bare Go exec, with 50 variables.
func BenchmarkExec(b *testing.B) {
	env, secrets := environment(50)
	run := func(b *testing.B, entry, floor string) {
		race(
			b,
			contender{"entry", process(b, env, entry, "exec", "--", "/bin/true")},
			contender{"bare-go", process(b, env, floor, "/bin/true")},
		)
	}
	if entry, floor, ok := inside(); ok {
		run(b, entry, floor)
		return
	}
	const floor = "bench/floor/goexec"
	b.Run("no-init", func(b *testing.B) { run(b, rig.Entry(b), rig.Build(b, floor)) })
	b.Run("under-init", func(b *testing.B) { raceInside(b, floor, env, "--grant", secrets[0]) })
}

// BenchmarkHide times a confined start of `true` with one hidden path, and with none.
func BenchmarkHide(b *testing.B) {
	env, _ := environment(50)
	entry, dir := rig.Entry(b), filepath.Dir(rig.Write(b, filepath.Join(rig.Dir(b), "hidden", "key"), "x", 0o644))
	for _, command := range []string{"run", "exec"} {
		b.Run(command, func(b *testing.B) {
			var added []time.Duration
			timed := func(run func()) time.Duration { start := time.Now(); run(); return time.Since(start) }
			with, without := process(
				b,
				env,
				entry,
				command,
				"--hide",
				dir,
				"--",
				"/bin/true",
			), process(
				b,
				env,
				entry,
				command,
				"--",
				"/bin/true",
			)
			for b.Loop() {
				added = append(added, timed(with)-timed(without))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(median(added))/float64(time.Millisecond), "added-ms")
		})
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
		rig.Write(
			b,
			fmt.Sprintf("%s/repo/src/module%d/package%d/file%d.go", dir, i/1000, i/20, i),
			strings.Repeat(fmt.Sprintln("// line of", i), 500),
			0o644,
		)
	}
	rig.Run(b, rig.Command(b, nil, "sh", "-ec", `cd "$0/repo"; tar -cf ../src.tar src; tar -czf ../src.tgz src; mkdir ../out
		git init -q; git add .; git -c user.name=test -c user.email=test@example.com -c gc.auto=0 commit -qm files`, dir)).
		OK(b)
	hidden := rig.Write(b, filepath.Join(rig.Dir(b), "hidden", "key"), "x", 0o644)
	confined, free := shellUnder(b, dir, "--hide", filepath.Dir(hidden)), shellUnder(b, dir, "--no-confine")
	for _, job := range [][2]string{
		{"git-status", "git -C repo status --short"},
		{"tar", "tar -xf src.tar -C out"},
		{"tar-gzip", "tar -xzf src.tgz -C out"},
	} {
		b.Run(job[0], func(b *testing.B) {
			race(b, contender{"hidden", func() { confined(b, job[1]) }}, contender{"unconfined", func() { free(b, job[1]) }})
		})
	}
}

// shellUnder starts a shell under entry, and returns a function that has it run one line.
func shellUnder(b *testing.B, dir string, flags ...string) func(*testing.B, string) {
	cmd := rig.Command(b, nil, append(append([]string{rig.Entry(b)}, flags...), "--", "sh")...)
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
