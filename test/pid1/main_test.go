// Package pid1 tests the real binary as an init.
package pid1

import (
	"strings"
	"testing"

	"entry/internal/testrig"
)

func TestMain(m *testing.M) { testrig.Main(m) }

// plain runs entry under the test, and pid1 as PID 1.
func plain(t *testing.T, env []string, args ...string) testrig.Result {
	t.Helper()
	return testrig.Run(t, testrig.Command(t, env, append([]string{testrig.Entry(t)}, args...)...))
}

func pid1(t *testing.T, env []string, args ...string) testrig.Result {
	t.Helper()
	return testrig.Run(t, testrig.Command(t, env, testrig.AsPID1(t, append([]string{testrig.Entry(t)}, args...)...)...))
}

func spawn(t *testing.T, env []string, argv ...string) *testrig.Process {
	t.Helper()
	return testrig.Spawn(t, testrig.Command(t, env, argv...))
}

// withSecret is an environment that makes entry seal itself and confine.
func withSecret() []string { return []string{"API_TOKEN=" + testrig.Canary()} }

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
