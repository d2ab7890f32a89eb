package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"entry/test/rig"
)

// upScript is each service: it says that it is up, and stays. With CHILD set it has a child.
const upScript = "#!/bin/sh\n[ -z \"$CHILD\" ] || { sleep 1000 & }\necho up\nexec sleep 1000\n"

// supervised is a supervisor whose services are all up.
type supervised struct {
	*exec.Cmd

	took time.Duration
}

// bringUp starts a supervisor as PID 1, and awaits a line from each of n services.
func bringUp(b *testing.B, n int, env []string, argv ...string) supervised {
	rig.NeedRoot(b)
	const prepare = `mount --make-rprivate /; mount -t proc proc /proc; mount -t tmpfs tmpfs /dev/shm
		echo; read -r _; exec "$@"`
	cmd := rig.Command(b, env, append([]string{"sh", "-ec", prepare, "sh"}, argv...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	p := rig.Spawn(b, cmd)
	p.Line(b)
	start := time.Now()
	fmt.Fprintln(p.In)
	for range n {
		p.Expect(b, "up")
	}
	return supervised{cmd, time.Since(start)}
}

func (s supervised) stop() time.Duration {
	start := time.Now()
	_, _ = s.Process.Signal(syscall.SIGTERM), s.Wait()
	return time.Since(start)
}

// figure returns a number from the supervisor's /proc/PID/status.
func (s supervised) figure(b *testing.B, name string) float64 {
	return float64(rig.StatusNumber(b, s.Process.Pid, name))
}

// services lays out n services for entry and for s6. Under entry each has a secret of its own, and more keys.
func services(b *testing.B, n int, more string) (env, entry, s6 []string) {
	dir, settings := rig.Dir(b), "services:\n"
	for i := range n {
		run := rig.Write(b, filepath.Join(dir, "scan", fmt.Sprint(i), "run"), upScript, 0o755)
		settings += fmt.Sprintf("  s%d: {command: %s, grant: [S%[1]d_TOKEN]%[3]s}\n", i, run, more)
		env = append(env, fmt.Sprintf("S%d_TOKEN=%s", i, rig.Canary()))
	}
	file := rig.Write(b, filepath.Join(dir, "entry.yaml"), settings, 0o644)
	return env, []string{rig.Entry(b), "--config", file}, []string{installed(b, "s6-svscan"), "-c", "4096", dir + "/scan"}
}

// BenchmarkServicesUp times the start until the last service has written a line. It does
// not use race, which would count the stop too.
func BenchmarkServicesUp(b *testing.B) {
	for _, n := range []int{5, 50, 500} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			env, entry, s6 := services(b, n, "")
			var ours, theirs []time.Duration
			for b.Loop() {
				s := bringUp(b, n, env, entry...)
				b.ReportMetric(s.figure(b, "Threads"), "threads")
				s.stop()
				ours = append(ours, s.took)
				s = bringUp(b, n, env, s6...)
				s.stop()
				theirs = append(theirs, s.took)
			}
			b.ReportMetric(0, "ns/op")
			for unit, times := range map[string][]time.Duration{"entry-ms": ours, "s6-ms": theirs} {
				b.ReportMetric(float64(median(times))/float64(time.Millisecond), unit)
			}
			b.ReportMetric(float64(median(ours))/float64(median(theirs)), "x-s6")
			b.ReportMetric(float64(median(ours).Microseconds())/float64(n), "entry-us/service")
		})
	}
}

// BenchmarkServicesStop times the stop of services that each leave a process behind.
func BenchmarkServicesStop(b *testing.B) {
	for _, n := range []int{5, 50, 500} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			env, entry, _ := services(b, n, ", environment: [CHILD=1]")
			var stops []time.Duration
			for b.Loop() {
				stops = append(stops, bringUp(b, n, env, entry...).stop())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(median(stops).Microseconds())/float64(n), "us/service")
		})
	}
}

// BenchmarkServicesMemory gives the median and the peak of what the init holds with five services,
// over five seconds. With five health checks a second, it first waits until the collector has run.
func BenchmarkServicesMemory(b *testing.B) {
	const checks = `, healthcheck: {test: [CMD, "true"], interval: 1s}`
	file := rig.Write(b, rig.Dir(b)+"/app.env", "OTHER="+rig.Canary(), 0o644)
	source := []string{"--strip", "OTHER", "--secrets-file", file}
	for _, c := range []struct {
		name, more string
		flags      []string
		wait       time.Duration
	}{
		{"idle", "", nil, time.Second},
		{"checks", checks, nil, 20 * time.Second},
		{"checks+source", checks, source, 20 * time.Second},
	} {
		b.Run(c.name, func(b *testing.B) {
			env, entry, _ := services(b, 5, c.more)
			var anon, resident []float64
			for b.Loop() {
				s := bringUp(b, 5, env, append(entry, c.flags...)...)
				time.Sleep(c.wait)
				for range 100 {
					anon, resident = append(anon, s.figure(b, "RssAnon")), append(resident, s.figure(b, "VmRSS"))
					time.Sleep(50 * time.Millisecond)
				}
				s.stop()
			}
			b.ReportMetric(0, "ns/op")
			for name, samples := range map[string][]float64{"anon": anon, "resident": resident} {
				slices.Sort(samples)
				b.ReportMetric(samples[len(samples)/2], name+"-kB")
				b.ReportMetric(slices.Max(samples), name+"-peak-kB")
			}
		})
	}
}

// BenchmarkSecretGet times `entry secret get` beside a Go program that does nothing.
func BenchmarkSecretGet(b *testing.B) {
	if entry, floor, ok := inside(); ok {
		race(b, contender{"entry", process(b, os.Environ(), entry, "secret", "get", "API_TOKEN")},
			contender{"bare-go", process(b, os.Environ(), floor)})
		return
	}
	source := rig.Write(b, filepath.Join(rig.Dir(b), "app.env"), "API_TOKEN="+rig.Canary(), 0o644)
	raceInside(b, "bench/floor/gonoop", nil, "--secrets-file", source, "--grant", "API_TOKEN:socket")
}
