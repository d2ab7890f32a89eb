package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"entry/internal/gate/script"
	"entry/test/rig"
)

// gateEnv is the environment of a user with credentials at home.
func gateEnv(b *testing.B) []string {
	home := rig.Dir(b)
	rig.Write(b, home+"/.ssh/deploy", rig.Canary(), 0o644)
	rig.Write(b, home+"/.aws/credentials", rig.Canary(), 0o644)
	return []string{"PATH=/usr/bin:/bin", "HOME=" + home, "GITHUB_TOKEN=" + rig.Canary()}
}

// verdict returns a run of program's gate, which must allow what it is given.
func verdict(b *testing.B, env []string, program, stdin string, args ...string) func() {
	binary := rig.Build(b, program)
	return func() {
		cmd := exec.Command(binary, append([]string{"gate"}, args...)...)
		cmd.Env, cmd.Dir = env, "/usr"
		if stdin != "" {
			cmd.Stdin = strings.NewReader(stdin)
		}
		if os.Geteuid() == 0 { // a user with no passwd entry has no second home
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
		}
		rig.Must(b, cmd.Run())
	}
}

// BenchmarkGate times a verdict, process start included. `entry gate` starts two programs.
func BenchmarkGate(b *testing.B) {
	const line = `cd share && grep -rn TODO doc | sort > /dev/null; for f in a b; do wc "$f"; done`
	env := gateEnv(b)
	race(b,
		contender{"entry-gate", verdict(b, env, "cmd/entry-gate", "", "--", line)},
		contender{"through-entry", verdict(b, env, "cmd/entry", "", "--", line)},
		contender{"go-noop", verdict(b, env, "bench/floor/gonoop", "", "--", line)},
	)
}

// BenchmarkGateGrowth judges a line near the limit of words, and a tenth of it. Linear is an x-tenth of 10 or less.
func BenchmarkGateGrowth(b *testing.B) {
	env := gateEnv(b)
	for _, shape := range []struct{ name, start, each, end string }{
		{"files", "cat", " f%d", ""},
		{"commands", "", "wc f%d;", ""},
		{"chain", "true", " && wc f%d g%[1]d h%[1]d", ""},
		{"loop", "for f in", " f%d", `; do wc "$f"; done`},
		{"variables", "", "v%d=x; wc $v%[1]d;", ""},
		{"options", "grep x", " --option%d", ""},
		{"code", "python -c '", "open(f%d);", "'"},
	} {
		judge := func(words int) func() {
			var line strings.Builder
			for n := range words / strings.Count(shape.each, "%") {
				fmt.Fprintf(&line, shape.each, n)
			}
			command := strconv.Quote(shape.start + line.String() + shape.end)
			call := `{"tool_name": "Bash", "tool_input": {"command": ` + command + "}}"
			return verdict(b, env, "cmd/entry-gate", call, "--hook") // too long for an argument
		}
		b.Run(shape.name, func(b *testing.B) {
			const words = script.MaxWords - 10
			race(b, contender{"limit", judge(words)}, contender{"tenth", judge(words / 10)})
		})
	}
}
