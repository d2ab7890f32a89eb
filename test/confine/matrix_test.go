package confine_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"entry/test/rig"
)

const matrixSettings = `
secrets_dir: [/run/secrets]
secrets_file: [/data/app/secrets.env]
services:
  holder:
    command: [sh, /matrix.sh, holder, /entry, exec, --]
    grant: [API_TOKEN]
    allow_read: [/data/app/secrets.env]
`

// leaks runs one container of the matrix, and returns each way and whether it led to the canary.
func leaks(b *box, init, script string) (ways []string, found map[string]bool) {
	b.withToken().
		withSecrets().
		settings(matrixSettings).
		volume("/data", "app/secrets.env", "SIGNING_KEY="+b.canary+"\n", "other/file", "")
	b.with(
		"-v",
		rig.Root()+"/test/confine/testdata/matrix.sh:/matrix.sh:ro",
		"--health-interval=100ms",
		"--health-timeout=10m",
		"--health-cmd",
		"echo $$ >/dev/shm/check; exec sleep 600",
	)
	id := b.engine.Start(b, slices.Concat(b.flags, []string{b.image}, argv(init, script))...)
	b.engine.Run(b, "exec", "--detach", id, "sh", "-c", "echo $$ >/dev/shm/exec; exec sleep 600").OK(b)
	b.engine.AwaitLog(b, id, "logged")
	log, found := b.engine.AwaitLog(b, id, "== finished"), map[string]bool{}
	for _, section := range strings.Split(log, "== ")[1:] {
		if way, output, _ := strings.Cut(section, "\n"); way != "finished" {
			ways, found[way] = append(ways, way), holds(output, b.canary)
		}
	}
	found["Container logs"] = strings.Contains(log, b.canary)
	return append(ways, "Container logs"), found
}

// TestLeakMatrix tries each way of escape under entry and under tini, and holds the threat model's table to the result.
func TestLeakMatrix(t *testing.T) {
	var ways []string
	rows := map[string]string{}
	for _, column := range [][]string{nil, {"--user=1000:1000", "--cap-drop=ALL", "--read-only"}, {"--init"}} {
		var ours map[string]bool
		ways, ours = leaks(newBox(t, column...), "/entry --", "sh /matrix.sh inherit; exec sh /matrix.sh probe")
		// env -u closes the first way, so that one's control goes without.
		_, control := leaks(newBox(t, column...), "/tini -s --",
			"sh /matrix.sh inherit; sh /matrix.sh holder env -u API_TOKEN & exec env -u API_TOKEN sh /matrix.sh probe")
		if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] != '0' {
			t.Log("Yama closes the memory of PID 1 on this host, so that row has no control")
			control["Memory of PID 1"] = true
		}
		for _, way := range ways {
			if ours[way] || !control[way] {
				t.Errorf("%s, with %v: found under entry %v, under tini %v", way, column, ours[way], control[way])
			}
			word := map[bool]string{true: "leaks", false: "closed"}
			rows[way] += fmt.Sprintf(" %s / **%s** |", word[control[way]], word[ours[way]])
		}
	}
	var table strings.Builder
	for _, way := range ways {
		fmt.Fprintf(&table, "| %s |%s\n", way, rows[way])
	}
	page, err := os.ReadFile(rig.Root() + "/docs/threat-model.md")
	if err != nil || !strings.Contains(string(page), "---|\n"+table.String()+"\n") {
		t.Errorf("docs/threat-model.md does not have this table (%v):\n%s", err, &table)
	}
}
