package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"entry/test/rig"
)

// asPID1 races the probe under entry and under the inits in C, each as PID 1.
func asPID1(b *testing.B, args ...string) {
	env, _ := environment(50)
	env = append(env, "ENTRY_UNGRANTED=withhold")
	var contenders []contender
	for _, program := range []string{rig.Entry(b), installed(b, "tini"), installed(b, "catatonit")} {
		argv := append([]string{program, "--", rig.Probe(b)}, args...)
		contenders = append(contenders, contender{filepath.Base(program), process(b, env, rig.AsPID1(b, argv...)...)})
	}
	race(b, contenders...)
}

// BenchmarkOrphans times 10,000 orphans, until no zombie is left.
func BenchmarkOrphans(b *testing.B) { asPID1(b, "orphans", "10000") }

// BenchmarkSignals times 10,000 signals, each sent to the init once the last has come back from it.
func BenchmarkSignals(b *testing.B) { asPID1(b, "echo", "10000", "1") }

// wakeUps counts how often the threads of a process have been run.
func wakeUps(b *testing.B, pid int) (total int) {
	tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	rig.Must(b, err)
	for _, task := range tasks {
		data, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, task.Name()))
		rig.Must(b, err)
		var runs int
		_, err = fmt.Sscan(strings.Fields(string(data))[2], &runs)
		rig.Must(b, err)
		total += runs
	}
	return total
}

// BenchmarkIdle reports the memory of an init that only waits, and its wake-ups in five seconds.
func BenchmarkIdle(b *testing.B) {
	env, secrets := environment(50)
	for _, c := range []struct {
		name string
		argv []string
	}{
		{"withhold", []string{rig.Entry(b), "--"}},
		{"grant", []string{rig.Entry(b), "--grant", secrets[0], "--"}},
		{"bare-go", []string{rig.Build(b, "bench/floor/forkwait")}},
		{"tini", []string{installed(b, "tini"), "-s", "--"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := rig.Spawn(b, rig.Command(b, env, append(c.argv, rig.Probe(b), "signals")...))
			defer p.In.Close()
			p.Expect(b, "ready")
			time.Sleep(time.Second)
			pid := p.Process.Pid
			before := wakeUps(b, pid)
			for b.Loop() {
				time.Sleep(5 * time.Second)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(wakeUps(b, pid)-before)/float64(b.N), "wake-ups")
			b.ReportMetric(float64(rig.StatusNumber(b, pid, "RssAnon")), "anon-kB")
			b.ReportMetric(float64(rig.StatusNumber(b, pid, "VmRSS")), "resident-kB")
		})
	}
}
