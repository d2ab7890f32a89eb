package load

import (
	"io"
	"strconv"
	"syscall"
	"testing"

	"entry/internal/testrig"
)

func TestOrphansAndSignals(t *testing.T) {
	testrig.NeedRoot(t)
	const steps = 20
	orphans, signals := scale(5_000, 1_000_000)/steps, scale(10_000, 100_000)/steps
	cmd := testrig.Command(t, []string{"API_TOKEN=" + testrig.Canary(), "GORACE=halt_on_error=1"},
		"sh", "-ec", `mount --make-rprivate /; mount -t proc proc /proc; exec "$@"`, "sh",
		testrig.Entry(t), "--grant", "API_TOKEN", testrig.Probe(t), "storm", strconv.Itoa(orphans), strconv.Itoa(signals))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	p := testrig.Spawn(t, cmd)
	p.Expect(t, "ready")
	staysFlat(t, cmd, steps, func(int) {
		_, err := io.WriteString(p.In, "\n")
		testrig.Must(t, err)
		p.Expect(t, "ready") // each signal came back, and no zombie is left
	})
	if p.In.Close(); p.Code() != 37 {
		t.Errorf("the exit code is %d, want 37", p.Code())
	}
}
