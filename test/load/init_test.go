package load

import (
	"io"
	"strconv"
	"syscall"
	"testing"

	"entry/test/rig"
)

func TestOrphansAndSignals(t *testing.T) {
	rig.NeedRoot(t)
	const steps = 20
	orphans, signals := scale(5_000, 1_000_000)/steps, scale(10_000, 100_000)/steps
	cmd := rig.Command(t, []string{"API_TOKEN=" + rig.Canary(), "GORACE=halt_on_error=1"},
		"sh", "-ec", `mount --make-rprivate /; mount -t proc proc /proc; exec "$@"`, "sh",
		rig.Entry(t), "--grant", "API_TOKEN", rig.Probe(t), "storm", strconv.Itoa(orphans), strconv.Itoa(signals))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	p := rig.Spawn(t, cmd)
	p.Expect(t, "ready")
	staysFlat(t, []int{cmd.Process.Pid}, steps, func(int) {
		_, err := io.WriteString(p.In, "\n")
		rig.Must(t, err)
		p.Expect(t, "ready") // each signal came back, and no zombie is left
	})
	p.In.Close()
	if p.Code() != 37 {
		t.Errorf("the exit code is %d, want 37", p.Code())
	}
}
