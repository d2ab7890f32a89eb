package bench

import (
	"fmt"
	"strings"
	"testing"

	"entry/test/rig"
)

// BenchmarkSmallCommands times the commands that have no peer, beside a Go program that does nothing.
func BenchmarkSmallCommands(b *testing.B) {
	entry, floor := rig.Entry(b), rig.Build(b, "bench/floor/gonoop")
	for _, size := range []int{50, 5000} {
		env, _ := environment(size)
		for _, command := range []string{"explain", "explain --json", "spec env"} {
			b.Run(fmt.Sprint(command, "/", size), func(b *testing.B) {
				race(b, contender{"entry", process(b, env, append([]string{entry}, strings.Fields(command)...)...)},
					contender{"bare-go", process(b, env, floor)})
			})
		}
	}
}

// BenchmarkSecretsFile times a start with a dotenv file, beside an entrypoint in bash that sources it.
func BenchmarkSecretsFile(b *testing.B) {
	env := []string{"PATH=/usr/bin:/bin"}
	for _, size := range []int{20, 2000} {
		var text strings.Builder
		for i := range size {
			fmt.Fprintf(&text, "SECRET_%d=%s\n", i, rig.Canary())
		}
		file := rig.Write(b, rig.Dir(b)+"/app.env", text.String(), 0o600)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			race(
				b,
				contender{
					"entry",
					process(b, env, rig.Entry(b), "--user", "nobody", "--secrets-file", file, "--grant", "SECRET_0", "/bin/true"),
				},
				contender{
					"tini+bash+gosu",
					process(
						b,
						env,
						installed(b, "tini"),
						"-s",
						"--",
						"bash",
						"-c",
						`. "$0"; export SECRET_0; exec "$1" nobody /bin/true`,
						file,
						installed(b, "gosu"),
					),
				},
			)
		})
	}
}
