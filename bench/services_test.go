package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"entry/internal/proctree"
	"entry/internal/testrig"
)

// upScript is each service: it says that it is up, and stays.
const upScript = "#!/bin/sh\necho up\nexec sleep 1000\n"

// supervised is a supervisor whose services are all up.
type supervised struct {
	*exec.Cmd

	took time.Duration
}

// bringUp starts a supervisor and awaits a line from each of n services.
func bringUp(b *testing.B, n int, env []string, argv ...string) supervised {
	s := supervised{Cmd: testrig.Command(b, env, argv...)}
	pipe, err := s.StdoutPipe()
	testrig.Must(b, err)
	start, lines := time.Now(), bufio.NewScanner(pipe)
	testrig.Must(b, s.Start())
	for range n {
		if !lines.Scan() {
			b.Fatalf("%s ended early", argv[0])
		}
	}
	s.took = time.Since(start)
	return s
}

func (s supervised) stop() time.Duration {
	start := time.Now()
	_, _ = s.Process.Signal(syscall.SIGTERM), s.Wait()
	return time.Since(start)
}

// figure returns a number from the supervisor's /proc/PID/status.
func (s supervised) figure(name string) (value float64) {
	_, rest, _ := strings.Cut(string(proctree.Read(s.Process.Pid, "status")), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}

// services lays out n services for entry and for s6. Under entry each has a secret of its own.
func services(b *testing.B, n int) (env, entry, s6 []string) {
	dir, settings := testrig.Dir(b), "services:\n"
	for i := range n {
		run := testrig.Write(b, filepath.Join(dir, "scan", fmt.Sprint(i), "run"), upScript, 0o755)
		settings += fmt.Sprintf("  s%d: {command: %s, grant: [S%[1]d_TOKEN]}\n", i, run)
		env = append(env, fmt.Sprintf("S%d_TOKEN=%s", i, testrig.Canary()))
	}
	file := testrig.Write(b, filepath.Join(dir, "entry.yaml"), settings, 0o644)
	return env, []string{testrig.Entry(b), "--config", file}, []string{installed(b, "s6-svscan"), "-c", "4096", dir + "/scan"}
}

// BenchmarkServicesUp times the start until the last service has written a line. It does
// not use race, which would count the stop too.
func BenchmarkServicesUp(b *testing.B) {
	for _, n := range []int{5, 50, 500} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			env, entry, s6 := services(b, n)
			var ours, stops, theirs []time.Duration
			for b.Loop() {
				s := bringUp(b, n, env, entry...)
				b.ReportMetric(s.figure("Threads"), "threads")
				ours, stops = append(ours, s.took), append(stops, s.stop())
				s = bringUp(b, n, env, s6...)
				s.stop()
				theirs = append(theirs, s.took)
			}
			b.ReportMetric(0, "ns/op")
			for unit, times := range map[string][]time.Duration{"entry-ms": ours, "entry-stop-ms": stops, "s6-ms": theirs} {
				b.ReportMetric(float64(median(times))/float64(time.Millisecond), unit)
			}
			b.ReportMetric(float64(median(ours))/float64(median(theirs)), "x-s6")
		})
	}
}

// BenchmarkServicesMemory reads the init's memory after a second of rest with five services.
func BenchmarkServicesMemory(b *testing.B) {
	env, entry, _ := services(b, 5)
	for b.Loop() {
		s := bringUp(b, 5, env, entry...)
		time.Sleep(time.Second)
		b.ReportMetric(s.figure("RssAnon"), "anon-kB")
		b.ReportMetric(s.figure("VmRSS"), "resident-kB")
		s.stop()
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkSecretGet times `entry secret get` beside a Go program that does nothing.
// A caller has to descend from the init, so the benchmark runs itself again under one.
func BenchmarkSecretGet(b *testing.B) {
	const entryVar, floorVar = "BENCH_ENTRY", "BENCH_FLOOR"
	if entry := os.Getenv(entryVar); entry != "" {
		race(b, contender{"entry", process(b, os.Environ(), entry, "secret", "get", "API_TOKEN")},
			contender{"bare-go", process(b, os.Environ(), os.Getenv(floorVar))})
		return
	}
	self, err := os.Executable()
	testrig.Must(b, err)
	source := testrig.Write(b, filepath.Join(testrig.Dir(b), "app.env"), "API_TOKEN="+testrig.Canary(), 0o644)
	env := []string{entryVar + "=" + testrig.Entry(b), floorVar + "=" + testrig.Build(b, "bench/floor/gonoop")}
	for b.Loop() {
		out := testrig.Run(b, testrig.Command(b, env, testrig.Entry(b), "--secrets-file", source, "--grant", "API_TOKEN:socket", "--",
			self, "-test.run=^$", "-test.bench=^BenchmarkSecretGet$", "-test.benchtime=1000x")).OK(b)
		fields := strings.Fields(out)
		for i, unit := range fields {
			if unit == "entry-ms" || unit == "bare-go-ms" || unit == "x-bare-go" {
				var value float64
				_, _ = fmt.Sscan(fields[i-1], &value)
				b.ReportMetric(value, unit)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
}
