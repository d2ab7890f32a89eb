package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"entry/test/rig"
)

// environment returns n variables, of which every tenth is a secret, and the secrets' names.
func environment(n int) (env, secrets []string) {
	env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	kinds := [...]string{
		"SERVICE_%d_HOST=service.internal.example",
		"APP_%d_PORT=8080",
		"FEATURE_%d_ENABLED=true",
		"CACHE_%d_DIR=/var/cache/app",
		"UPSTREAM_%d_URL=https://api.example.com/v1/items?page=2",
		"LOG_%d_LEVEL=info",
		"WORKER_%d_TIMEOUT=30s",
		"BUILD_%d_FLAGS=-O2 -g -Wall",
		"REGION_%d=eu-west-1",
	}
	for i := 1; i < n; i++ {
		if i%10 == 5 {
			secrets = append(secrets, fmt.Sprintf("VENDOR_%d_%s", i, [...]string{"API_KEY", "TOKEN", "PASSWORD"}[i%3]))
			env = append(env, secrets[len(secrets)-1]+"="+rig.Canary())
		} else {
			env = append(env, fmt.Sprintf(kinds[i%len(kinds)], i))
		}
	}
	return env, secrets
}

func installed(b *testing.B, program string) string {
	rig.Need(b, program)
	path, _ := exec.LookPath(program)
	return path
}

// BenchmarkStart times start to exit of `true`, as another user and with secrets withheld.
func BenchmarkStart(b *testing.B) {
	rig.NeedRoot(b)
	entry, floor := rig.Entry(b), rig.Build(b, "bench/floor/forkwait")
	hidden := rig.Write(b, filepath.Join(rig.Dir(b), "hidden", "key"), "x", 0o644)
	for _, size := range []int{50, 500, 5000} {
		env, secrets := environment(size)
		script := rig.Write(
			b,
			filepath.Join(rig.Dir(b), "entrypoint"),
			fmt.Sprintf(
				"#!%s\nunset %s\nexec %s nobody \"$@\"\n",
				installed(b, "bash"),
				strings.Join(secrets, " "),
				installed(b, "gosu"),
			),
			0o755,
		)
		peers := []contender{
			{"bare-go", process(b, env, floor, "/bin/true")},
			{"tini+bash+gosu", process(b, env, installed(b, "tini"), "-s", "--", script, "/bin/true")},
		}
		run := func(name string, flags ...string) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				argv := append(append([]string{entry, "--user", "nobody"}, flags...), "--", "/bin/true")
				race(b, append([]contender{{"entry", process(b, env, argv...)}}, peers...)...)
			})
		}
		run("withhold")
		if size == 50 {
			run("grant", "--grant", secrets[0])
			run("hide", "--hide", filepath.Dir(hidden))
		}
	}
}

// BenchmarkPlainStart times the init with no secret, beside the inits in C.
func BenchmarkPlainStart(b *testing.B) {
	env := []string{"PATH=/usr/bin:/bin"}
	race(b,
		contender{"entry", process(b, env, rig.Entry(b), "--", "/bin/true")},
		contender{"bare-go", process(b, env, rig.Build(b, "bench/floor/forkwait"), "/bin/true")},
		contender{"tini", process(b, env, installed(b, "tini"), "-s", "--", "/bin/true")},
		contender{"dumb-init", process(b, env, installed(b, "dumb-init"), "/bin/true")},
		contender{"catatonit", process(b, env, installed(b, "catatonit"), "--", "/bin/true")})
}
