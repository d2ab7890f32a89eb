package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// The bytes allocated stand for both memory and time.
func TestAFileIsReadOrRefusedCheaply(t *testing.T) {
	const service = "  s%d:\n    command: [app, serve]\n    restart: always\n    environment: {A: b, C: d}\n"
	for name, c := range map[string]struct{ text, refusal string }{
		"a thousand services": {"services:\n" + repeated(1000, service), ""},
		"a long list":         {"x-a:\n" + repeated(50_000, "- %d\n"), ""},
		"long comments":       {strings.Repeat("# a b c d e f g h i j\n", 40_000), ""},
		"a dense list":        {"strip: [" + strings.Repeat("a,", 500_000) + "]", "200000 words"},
		"a wide mapping":      {repeated(10_000, "x-%d: 1\n"), ":2001: a mapping has more"},
		"many keys":           {"x-a:\n" + repeated(21_000, "- a: %d\n"), "keys"},
		"a long key":          {strings.Repeat("k", 100_000) + ":\n" + repeated(20_000, "- %d\n"), "256 bytes"},
		"deep indentation":    {"x-a:\n" + strings.Repeat("- ", 1000) + "a", "nested more"},
		"a long alias":        {"x-a: &a " + strings.Repeat("a", 500_000) + "\n" + repeated(1000, "x-%d: *a\n"), "aliases"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := fromFile(c.text)
		runtime.ReadMemStats(&after)
		if (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: %v", name, err)
		}
		if megabytes := (after.TotalAlloc - before.TotalAlloc) >> 20; megabytes > 100 {
			t.Errorf("%s took %d MB", name, megabytes)
		}
	}
}

func TestComposeKeys(t *testing.T) {
	s, err := fromFile(`services:
  job: {command: a, restart: "${R}"}
  app:
    command: a
    restart: ${R:-no}
    stop_grace_period: ${N}s
    healthcheck: {test: a, interval: "${N}m", retries: $N}
    depends_on: {job: {condition: service_completed_successfully, restart: true}, absent: {required: false}}`)
	if err != nil {
		t.Fatal(err)
	}
	variables := func(v Located) string {
		text, _, _ := v.Interpolate(func(name string) (string, bool, error) {
			return map[string]string{"R": "always", "N": "7"}[name], true, nil
		})
		return text
	}
	app, err := s.Services[1].Expand(variables)
	timed := app.StopGrace == 7*time.Second && app.Health.Interval == 7*time.Minute && app.Health.Retries == 7
	if err != nil || !timed || !app.Restart.OnSuccess || len(app.DependsOn) != 1 || !app.DependsOn[0].Restart {
		t.Errorf("got %+v, %v", app, err)
	}
	if _, err := s.Services[0].Expand(variables); !strings.Contains(fmt.Sprint(err), ":2: job always restarts") {
		t.Errorf("an awaited job that always restarts gave %v", err)
	}
	for key, ours := range map[string]string{"env_file": "secrets_file:", "secrets": "grant:", "entrypoint": "command:"} {
		_, err := fromFile("services:\n  a:\n    " + key + ": [x]")
		if !strings.Contains(fmt.Sprint(err), ours) {
			t.Errorf("%s: %v", key, err)
		}
	}
}
