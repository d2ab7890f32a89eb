package load

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"entry/test/rig"
)

// container returns the arguments of `docker run` up to entry's own, with a folder mounted at /run/secrets.
func container(t *testing.T, secrets string, flags ...string) []string {
	if rig.Race() {
		t.Skip("with the race detector entry is neither static nor small")
	}
	return slices.Concat(flags, []string{
		"-v", rig.Entry(t) + ":/bin/entry:ro", "-v", rig.Probe(t) + ":/probe:ro", "-v", secrets + ":/run/secrets:ro",
		"--workdir", "/work", rig.BaseImage, "entry",
	})
}

// Each container runs services with every delivery, masks a large log, follows a rotation and stops cleanly.
func TestHardContainers(t *testing.T) {
	e := rig.Docker(t)
	settings := rig.Write(t, rig.Dir(t)+"/entry.yaml", `secrets_file: [/run/secrets/app.env]
grant: ["TOKEN:socket"]
redact: all
services:
  job: {command: [sh, -c, 'cat <&3'], grant: ["TOKEN:fd"]}
  app:
    command: [sh, -c, 'echo "version $$(cut -d- -f1 $$TOKEN_FILE)"; exec sleep 1000']
    grant: ["TOKEN:file"]
    on_rotate: restart
    depends_on: {job: {condition: service_completed_successfully}}
    healthcheck: {test: [CMD, "true"], interval: 100ms, start_interval: 10ms, timeout: 1m}`, 0o644)
	for name, c := range map[string]struct{ flags, before string }{
		"16 MB, 32 pids, a tenth of a CPU": {flags: "--memory 16m --memory-swap 16m --pids-limit 32 --cpus 0.1"},
		"a uid with no passwd entry":       {flags: "--user 4242:4242 --cap-drop ALL --read-only"},
		"a full disk": {
			flags:  "--read-only --shm-size 4k --tmpfs /tmp:size=4k,nr_inodes=2 --tmpfs /work:size=4k,nr_inodes=2",
			before: "for d in /dev/shm /tmp /work; do cat /dev/zero >$d/full; done; ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVault(t)
			flags := append(strings.Fields(c.flags), "-v", settings+":/etc/entry/entry.yaml:ro")
			args := container(t, filepath.Dir(v.file), flags...)
			script := `trap 'exit 42' TERM; yes "$(entry secret get TOKEN) and text" | head -n 20000
				echo served; sleep 1000 & wait`
			id := e.Start(t, append(args[:len(args)-1], "sh", "-c", c.before+`exec entry -- sh -c "$0"`, script)...)
			e.AwaitLog(t, id, "served")
			rig.Must(t, v.rotate(1))
			log := e.AwaitLog(t, id, "version 1")
			if strings.Contains(log, v.canary) || strings.Count(log, "[redacted TOKEN] and text") != 20000 {
				t.Errorf("the log is not masked whole:\n%.2000s", log)
			}
			rig.Eventually(t, "health", func() bool { return e.Run(t, "exec", id, "entry", "health").Code == 0 })
			e.Run(t, "stop", "--time", "3600", id).OK(t)
			if code := e.Run(t, "wait", id).OK(t); code != "42" {
				t.Errorf("exit %s:\n%.2000s", code, log)
			}
		})
	}
}

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, rig.Canary())
	}
	return text.String()
}

// Input at a limit works, and input past it is refused, each under a cap on memory and on CPU time.
func TestLimits(t *testing.T) {
	e, dir := rig.Docker(t), rig.Dir(t)
	const service = "  s%d: {command: [echo, %.1s]}\n"
	needs := lines(500, "s%d: {condition: service_completed_successfully}%.0s, ")
	services := "services:\n" + lines(500, service) + "  last: {command: [sleep, 1000], depends_on: {" + needs + "}}"
	for name, c := range map[string]struct{ text, args, memory, refusal string }{
		"100,000 secrets":  {lines(100_000, "S%d=%s\n"), "--grant S0 --strip S* --secrets-file", "256m", ""},
		"100,001 secrets":  {lines(100_001, "S%d=%s\n"), "--secrets-file", "64m", "100"},
		"a 16 MiB secret":  {"S0=" + lines(479_000, "%06d%s") + "\n", "--grant S0:file --secrets-file", "128m", ""},
		"a 1 GiB source":   {"", "--secrets-file", "16m", "16 M"},
		"1 MiB of strips":  {"strip:\n" + lines(80_000, "- S%d%.1s\n"), "--config", "256m", ""},
		"500 services":     {services, "--config", "64m", ""},
		"a 1 GiB settings": {"", "--config", "16m", "1048576 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			file := rig.Write(t, dir+"/input", c.text, 0o644)
			if c.text == "" {
				rig.Must(t, os.Truncate(file, 1<<30))
			}
			args := container(t, dir, "run", "--rm", "--memory", c.memory, "--memory-swap", c.memory, "--ulimit", "cpu=20")
			args = append(args, strings.Fields(c.args)...)
			r := e.Run(t, append(args, "/run/secrets/input", "sh", "-c", "echo ran >&2; sleep 0.2")...)
			if c.refusal == "" && (r.Code != 0 || !strings.Contains(r.Stderr, "ran\n")) ||
				c.refusal != "" && (r.Code != 125 || !strings.Contains(r.Stderr, c.refusal)) {
				t.Errorf("exit %d:\n%.2000s", r.Code, r.Stderr)
			}
		})
	}
}
