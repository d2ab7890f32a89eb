package bench

import (
	"fmt"
	"strings"
	"testing"

	"entry/test/rig"
)

// dotenvFile writes a file of n secrets, from SECRET_0 on, in a folder of its own.
func dotenvFile(b *testing.B, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "SECRET_%d=%s\n", i, rig.Canary())
	}
	return rig.Write(b, rig.Dir(b)+"/app.env", text.String(), 0o600)
}

// checked returns a run of `true` under the program of argv, once it has seen that program hand on SECRET_0.
func checked(b *testing.B, env []string, argv ...string) func() {
	process(b, env, append(argv, "/usr/bin/printenv", "SECRET_0")...)()
	return process(b, env, append(argv, "/bin/true")...)
}

// BenchmarkSecretsFile times a start with a dotenv file, beside an entrypoint in bash that sources it.
func BenchmarkSecretsFile(b *testing.B) {
	env := []string{"PATH=/usr/bin:/bin"}
	tini := installed(b, "tini")
	script := `. "$0"; export SECRET_0; exec ` + installed(b, "gosu") + ` nobody "$@"`
	for _, size := range []int{20, 2000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			file := dotenvFile(b, size)
			entry := checked(b, env, rig.Entry(b), "--user", "nobody", "--secrets-file", file, "--grant", "SECRET_0")
			bash := checked(b, env, tini, "-s", "--", "bash", "-c", script, file)
			race(b, contender{"entry", entry}, contender{"tini+bash+gosu", bash})
		})
	}
}

// BenchmarkSecretsFileBesideDotenvx times a start that gives the command all of a dotenv file.
// dotenvx is its npm package, run by Node.
func BenchmarkSecretsFileBesideDotenvx(b *testing.B) {
	program := rig.NPM(b, "@dotenvx/dotenvx@2.38.2") + "/node_modules/.bin/dotenvx"
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + rig.Dir(b)}
	entry, node := rig.Entry(b), installed(b, "node")
	for _, size := range []int{20, 200} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			goOffline(b)
			file := dotenvFile(b, size)
			race(b,
				contender{"entry", checked(b, env, entry, "--secrets-file", file, "--grant", "SECRET_*", "--")},
				contender{"dotenvx", checked(b, env, node, program, "run", "--file", file, "--")})
		})
	}
}

// BenchmarkSecretsCommand times a start with secrets that a command prints, beside a shell that exports them.
func BenchmarkSecretsCommand(b *testing.B) {
	env := []string{"PATH=/usr/bin:/bin"}
	entry, sh := rig.Entry(b), installed(b, "sh")
	script := `export $(cat "$0"); exec ` + installed(b, "tini") + ` -s -- "$@"`
	for _, size := range []int{20, 200} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			file := dotenvFile(b, size)
			race(b,
				contender{"entry", checked(b, env, entry, "--secrets-command", "cat "+file, "--grant", "SECRET_*", "--")},
				contender{"sh+tini", checked(b, env, sh, "-c", script, file)})
		})
	}
}
