// Package pid1 tests the real binary as an init.
package pid1

import (
	"strings"
	"testing"

	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// plain runs entry under the test, and pid1 as PID 1.
func plain(t *testing.T, env []string, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, rig.Command(t, env, append([]string{rig.Entry(t)}, args...)...))
}

func pid1(t *testing.T, env []string, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, rig.Command(t, env, rig.AsPID1(t, append([]string{rig.Entry(t)}, args...)...)...))
}

func spawn(t *testing.T, env []string, argv ...string) *rig.Process {
	t.Helper()
	return rig.Spawn(t, rig.Command(t, env, argv...))
}

// withSecret is an environment that makes entry seal itself and confine.
func withSecret() []string { return []string{"API_TOKEN=" + rig.Canary(), "ENTRY_UNGRANTED=withhold"} }

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
