// Package confine_test runs confinement and `entry exec` in real containers.
package confine_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"entry/test/leaks"
	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A box is a container to be, with entry at /entry and a canary to plant.
type box struct {
	*testing.T
	engine *rig.Engine
	image  string
	canary string
	flags  []string
}

// allowMounts are the flags under which a container may make namespaces and mount in them, as on a host.
var allowMounts = []string{"--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"}

func newBox(t *testing.T, flags ...string) *box {
	b := &box{T: t, engine: rig.Docker(t), image: rig.BaseImage, canary: rig.Canary()}
	// The refusal of a secret that nobody is granted is tested elsewhere.
	b.with("-e", "ENTRY_UNGRANTED=withhold")
	return b.with("--network=none", "-v", rig.Entry(t)+":/entry:ro").with(flags...)
}

func (b *box) with(flags ...string) *box {
	b.flags = append(b.flags, flags...)
	return b
}

// withToken plants the canary as API_TOKEN.
func (b *box) withToken() *box { return b.with("-e", "API_TOKEN="+b.canary) }

// withSecrets plants the canary as /run/secrets/db-password.
func (b *box) withSecrets() *box {
	b.volume("/run/secrets:ro", "db-password", b.canary)
	return b
}

// volume mounts a new folder of the user app, with files given as name and content, and returns it.
func (b *box) volume(target string, files ...string) string {
	dir := rig.Dir(b)
	for ; len(files) > 0; files = files[2:] {
		rig.Write(b, dir+"/"+files[0], files[1], 0o644)
	}
	rig.Run(b, rig.Command(b, nil, "chown", "-R", "1000:1000", dir)).OK(b)
	b.with("-v", dir+":"+target)
	return dir
}

// file mounts one file of root's.
func (b *box) file(target, content string, mode os.FileMode) {
	b.with("-v", rig.Write(b, rig.Dir(b)+"/file", content, mode)+":"+target)
}

func (b *box) settings(yaml string) *box {
	b.file("/etc/entry/entry.yaml:ro", yaml, 0o644)
	return b
}

// argv returns words that blanks separate, and then a shell that runs script.
func argv(words, script string) []string { return append(strings.Fields(words), "sh", "-c", script) }

func (b *box) run(words, script string) rig.Result {
	b.Helper()
	return b.engine.Run(b, slices.Concat([]string{"run", "--rm"}, b.flags, []string{b.image}, argv(words, script))...)
}

// start runs a container that stays up, and returns it with its docker exec.
func (b *box) start(words string) (id string, exec func(words, script string) rig.Result) {
	b.Helper()
	id = b.engine.Start(b, slices.Concat(b.flags, []string{b.image}, argv(words, "echo ready; exec sleep 600"))...)
	b.engine.AwaitLog(b, id, "ready")
	return id, func(words, script string) rig.Result {
		return b.engine.Run(b, append([]string{"exec", id}, argv(words, script)...)...)
	}
}

// try returns a script that prints what another finds, in a form that masking does not know.
func try(script string) string { return "{ " + script + "\n} 2>&1 | tr a-z n-za-m; echo tried" }

func holds(output, canary string) bool { return strings.Contains(output, scramble(canary)) }

var scramble = leaks.Scramble

// finds checks that a script made by try ran, and whether it found the canary.
func (b *box) finds(want bool, r rig.Result) {
	b.Helper()
	if !strings.Contains(r.Stdout, "tried") || holds(r.Stdout, b.canary) != want {
		b.Errorf("want the canary found: %v; exit %d\n%s", want, r.Code, r.Output())
	}
}

// refuses checks that entry did not start the command, and what it said.
func (b *box) refuses(r rig.Result, words ...string) {
	b.Helper()
	if r.Code != 125 || r.Stdout != "" || strings.Contains(r.Stderr, b.canary) {
		b.Errorf("want a refusal; exit %d\n%s", r.Code, r.Output())
	}
	b.says(r.Stderr, words...)
}

func (b *box) says(text string, words ...string) {
	b.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			b.Errorf("no %q in:\n%s", word, text)
		}
	}
}

// asEachUser runs a test as root with Docker's capabilities, and as app with none.
func asEachUser(t *testing.T, test func(b *box)) {
	t.Run("root", func(t *testing.T) { test(newBox(t)) })
	t.Run("app", func(t *testing.T) { test(newBox(t, "--user=1000:1000", "--cap-drop=ALL")) })
}
