package redact

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"entry/test/rig"
)

const linesEach, lineWidth = 20_000, 150

// writers returns a settings file of three services, each of which prints lines of its own name.
// c has no grant, and so needs no masking.
func writers(t *testing.T) string {
	service := func(name, grant string) string {
		line := strings.Repeat(name, lineWidth)
		script := fmt.Sprintf("for i in {1..%d}; do echo %s; done; exec sleep inf", linesEach, line)
		return fmt.Sprintf("  %s: {grant: [%s], command: [bash, -c, '%s']}\n", name, grant, script)
	}
	services := service("a", "API_TOKEN") + service("b", "API_TOKEN") + service("c", "")
	return rig.Write(t, rig.Dir(t)+"/entry.yaml", "services:\n"+services, 0o644)
}

// expectWholeLines reads the output of writers, and slowly, so that the pipes fill.
func expectWholeLines(t *testing.T, output io.Reader, newline string) {
	var got strings.Builder
	all := io.LimitReader(output, int64(3*linesEach*(lineWidth+len(newline))))
	_, err := io.CopyBuffer(&got, all, make([]byte, 100))
	rig.Must(t, err)
	counts := map[string]int{}
	for line := range strings.Lines(got.String()) {
		counts[line]++
	}
	for _, name := range []string{"a", "b", "c"} {
		if whole := counts[strings.Repeat(name, lineWidth)+newline]; whole != linesEach {
			t.Errorf("%d of the %d lines of %s came whole", whole, linesEach, name)
		}
	}
}

// A pipe keeps each short write whole, however many processes share it. So must the relay.
func TestLinesOfServicesStayWhole(t *testing.T) {
	argv := rig.AsPID1(t, rig.Entry(t), "--quiet", "--config", writers(t))
	expectWholeLines(t, rig.Spawn(t, rig.Command(t, []string{"API_TOKEN=" + rig.Canary()}, argv...)).Out, "\n")
}
