package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"entry/internal/testrig"
)

// asPID1 races the probe under entry and under the inits in C, each as PID 1.
func asPID1(b *testing.B, args ...string) {
	env, _ := environment(50)
	var contenders []contender
	for _, program := range []string{testrig.Entry(b), installed(b, "tini"), installed(b, "catatonit")} {
		argv := append([]string{program, "--", testrig.Probe(b)}, args...)
		contenders = append(contenders, contender{filepath.Base(program), process(b, env, testrig.AsPID1(b, argv...)...)})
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
	testrig.Must(b, err)
	for _, task := range tasks {
		data, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, task.Name()))
		testrig.Must(b, err)
		var runs int
		_, err = fmt.Sscan(strings.Fields(string(data))[2], &runs)
		testrig.Must(b, err)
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
		{"withhold", []string{testrig.Entry(b), "--"}},
		{"grant", []string{testrig.Entry(b), "--grant", secrets[0], "--"}},
		{"bare-go", []string{testrig.Build(b, "bench/floor/forkwait")}},
		{"tini", []string{installed(b, "tini"), "-s", "--"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := testrig.Spawn(b, testrig.Command(b, env, append(c.argv, testrig.Probe(b), "signals")...))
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
			b.ReportMetric(float64(testrig.StatusNumber(b, pid, "RssAnon")), "anon-kB")
			b.ReportMetric(float64(testrig.StatusNumber(b, pid, "VmRSS")), "resident-kB")
		})
	}
}
