package bench

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"entry/internal/testrig"
)

// BenchmarkGate times a verdict, process start included, for a user with credentials at home.
func BenchmarkGate(b *testing.B) {
	home := testrig.Dir(b)
	testrig.Write(b, home+"/.ssh/deploy", testrig.Canary(), 0o644)
	testrig.Write(b, home+"/.aws/credentials", testrig.Canary(), 0o644)
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + home, "GITHUB_TOKEN=" + testrig.Canary()}
	verdict := func(program string) func() {
		binary := testrig.Build(b, program)
		return func() {
			cmd := exec.Command(binary, "gate", "--", `cd share && grep -rn TODO doc | sort > /dev/null; for f in a b; do wc "$f"; done`)
			cmd.Env, cmd.Dir = env, "/usr"
			if os.Geteuid() == 0 { // a user with no passwd entry has no second home
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
			}
			testrig.Must(b, cmd.Run())
		}
	}
	race(b,
		contender{"entry-gate", verdict("cmd/entry-gate")},
		contender{"through-entry", verdict("cmd/entry")},
		contender{"go-noop", verdict("bench/floor/gonoop")},
	)
}
