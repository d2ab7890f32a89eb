package bench

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"entry/test/rig"
)

// insideVar gives the programs to a benchmark that raceInside has started again.
const insideVar = "BENCH_PROGRAMS"

// inside returns entry and the floor if this process is the command of an init.
func inside() (entry, floor string, ok bool) { return strings.Cut(os.Getenv(insideVar), ":") }

// raceInside runs the top-level benchmark again as the command of an init, and reports its figures.
func raceInside(b *testing.B, floor string, env []string, flags ...string) {
	self, err := os.Executable()
	rig.Must(b, err)
	name, _, _ := strings.Cut(b.Name(), "/")
	benchtime := flag.Lookup("test.benchtime").Value.String()
	again := []string{"--", self, "-test.run=^$", "-test.bench=^" + name + "$", "-test.benchtime=" + benchtime}
	argv := slices.Concat([]string{rig.Entry(b)}, flags, again)
	out := rig.Run(b, rig.Command(b, append(env, insideVar+"="+argv[0]+":"+rig.Build(b, floor)), argv...)).OK(b)
	_, line, _ := strings.Cut(out, name)
	line, _, _ = strings.Cut(line, "\n")
	b.ReportMetric(0, "ns/op")
	for fields := strings.Fields(line); len(fields) >= 2; fields = fields[1:] {
		if value, err := strconv.ParseFloat(fields[0], 64); err == nil && strings.Contains(fields[1], "-") {
			b.ReportMetric(value, fields[1])
		}
	}
}
