package redact

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"entry/test/rig"
)

// A pipe keeps each short write whole, however many processes share it. So must the relay.
func TestLinesOfServicesStayWhole(t *testing.T) {
	const lines, width = 20_000, 150
	service := func(letter, grant string) string {
		return fmt.Sprintf(
			"  %s:\n    grant: [%s]\n    command: [bash, -c, 'for i in {1..%d}; do echo %s; done; exec sleep inf']\n",
			letter,
			grant,
			lines,
			strings.Repeat(letter, width),
		)
	}
	// c has no grant, and so writes past the relay.
	settings := rig.Write(t, rig.Dir(t)+"/entry.yaml",
		"services:\n"+service("a", "API_TOKEN")+service("b", "API_TOKEN")+service("c", ""), 0o644)
	p := rig.Spawn(t, rig.Command(t, []string{"API_TOKEN=" + rig.Canary()}, rig.Entry(t), "--quiet", "--config", settings))
	var got strings.Builder
	_, err := io.CopyBuffer(
		&got,
		io.LimitReader(p.Out, 3*lines*(width+1)),
		make([]byte, 100),
	) // slowly, so that pipes fill
	rig.Must(t, err)
	rig.Must(t, p.Process.Signal(syscall.SIGTERM))
	p.Code()
	counts := map[string]int{}
	for line := range strings.Lines(got.String()) {
		counts[line]++
	}
	for _, letter := range []string{"a", "b", "c"} {
		if whole := counts[strings.Repeat(letter, width)+"\n"]; whole != lines {
			t.Errorf("%d of the %d lines of %s came whole", whole, lines, letter)
		}
	}
}
