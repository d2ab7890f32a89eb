package doctor_test

import (
	"testing"

	"entry/test/rig"
)

// The health checks that wrap and inject write must reach what the command does, and no more.
func TestAProbeReadsWhatTheCommandCan(t *testing.T) {
	const read, log = "cat /run/secrets/* >/dev/null", "echo checked >/proc/1/fd/1"
	for _, c := range []struct {
		flags       []string
		reads, logs bool
	}{
		{[]string{"--ungranted=pass"}, true, true},
		{[]string{"--strip=API_TOKEN"}, true, false},
		{[]string{"--ungranted=pass", "--hide=/run/secrets"}, false, false},
		{[]string{"--strip=API_TOKEN,DB_PASSWORD", "--secrets-dir=/run/secrets"}, false, false},
	} {
		b := newBox(t)
		exec := b.start(append(append([]string{"/entry"}, c.flags...), "sh", "-c", stay)...)
		for script, want := range map[string]bool{read: c.reads, log: c.logs} {
			got := exec("/entry", "exec", "--command-grants", "--", "sh", "-c", script)
			if want {
				got.OK(t)
			} else {
				rig.Has(t, got.Stderr, "Permission denied")
			}
		}
		rig.Has(t, exec("/entry", "exec", "--", "sh", "-c", read).Stderr, "Permission denied")
	}
}
