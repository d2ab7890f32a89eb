package load

import (
	"testing"

	"entry/test/rig"
)

// Forty workers of half a megabyte each do not fit. Some must die, but the init is no worker.
func TestTheKernelKillsWorkersAndNotTheInit(t *testing.T) {
	const script = `for i in $(seq 40); do
			awk 'BEGIN { s = "x"; for (i = 0; i < 19; i++) s = s s; system("sleep 1") }' || echo killed &
		done; wait; echo over`
	e := rig.Docker(t)
	for _, user := range []string{"root", "app"} {
		args := container(t, rig.Dir(t), "run", "--rm", "--memory", "24m", "--memory-swap", "24m",
			"--user", user, "-e", "API_TOKEN="+rig.Canary(), "-e", "OTHER_TOKEN="+rig.Canary())
		r := e.Run(t, append(args, "--grant", "API_TOKEN", "--strip", "OTHER_TOKEN", "sh", "-c", script)...)
		rig.Has(t, r.OK(t), "killed", "over")
	}
}
