package bench

import (
	"testing"

	"entry/internal/testrig"
)

// BenchmarkGate times a verdict, process start included, for a
// user with credentials at home.
func BenchmarkGate(b *testing.B) {
	entry, companion, home := testrig.Entry(b), testrig.Build(b, "cmd/entry-gate"), testrig.Dir(b)
	testrig.Write(b, home+"/.ssh/deploy", testrig.Canary(), 0o600)
	testrig.Write(b, home+"/.aws/credentials", testrig.Canary(), 0o600)
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + home, "GITHUB_TOKEN=" + testrig.Canary()}
	const line = `cd share && grep -rn TODO doc | sort > /dev/null; for f in a b; do wc "$f"; done`
	race(b,
		contender{"entry", process(b, env, entry, "gate", "--", line)},
		contender{"companion-alone", process(b, env, companion, "gate", "--", line)},
		contender{"go-noop", process(b, env, testrig.Build(b, "bench/floor/gonoop"))},
	)
}
