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
