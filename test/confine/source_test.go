package confine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"entry/test/rig"
)

// everything reads each file that a test's moves could have left.
const everything = "find /data /tmp /dev/shm -type f -exec cat {} +"

// The moves run in /data, where app/keys/key is the secret.
var moves = [...]string{
	"cat app/keys/key other/../app/keys/key /proc/self/cwd/app/keys/key /proc/[0-9]*/root/data/app/keys/key",
	"ln -s /data/app/keys other/link; cat other/link/key",
	"for dir in app/keys app/keys/sub app . other; do ln app/keys/key $dir/.link; done",
	"ln app/keys/key app/keys/.link; mv app/keys/.link app/keys/.plain",
	"mv app/keys/key app/keys/.moved; mv app/keys/.moved other/",
	"mv app/keys app/moved; mkdir app/keys; echo A=b >app/keys/key",
	"mv app other/app; mkdir -p app/keys; echo A=b >app/keys/key",
	"mv app moved; mkdir -p app/keys; echo A=b >app/keys/key",
}

// One service makes each move in turn, and the next child looks again.
const movers = `
services:
  move: {command: [sh, /move]}
  next:
    command: [sh, -c, '. /next; touch /dev/shm/done']
    depends_on: {move: {condition: service_completed_successfully}}`

func TestNoMoveReachesAHiddenFile(t *testing.T) {
	t.Parallel()
	for _, hide := range []string{
		"secrets_file: [/data/app/keys/key]", "secrets_dir: [/data/app/keys]", "grant: [KEY]", "hide: ['/data/*/keys/key']",
	} {
		for name, flags := range map[string][]string{"rules": nil, "mounts": allowMounts, "control": nil} {
			t.Run(strings.Split(hide, ":")[0]+"/"+name, func(t *testing.T) {
				t.Parallel()
				b := newBox(t, "--cap-add=SYS_PTRACE", "-e", "KEY_FILE=/data/app/keys/key").with(flags...)
				b.volume("/data", "app/keys/key", "KEY="+b.canary, "app/keys/.plain", "",
					"app/keys/sub/.file", "", "other/file", "")
				b.file("/move", "cd /data; "+try(strings.Join(moves[:], "; "+everything+"\n")), 0o644)
				b.settings(hide+movers).file("/next", try(everything), 0o644)
				entry := fmt.Sprintf("/entry --no-confine=%v --", name == "control")
				r := b.run(entry, "until [ -e /dev/shm/done ]; do sleep 0.01; done")
				b.finds(name == "control", r)
				if strings.Count(r.Stdout, "tried") != 2 {
					t.Errorf("both children should have looked:\n%s", r.Output())
				}
			})
		}
	}
}

// TestNoSeriesOfMovesReachesAHiddenFile has three children in turn make random moves, and a fourth look.
func TestNoSeriesOfMovesReachesAHiddenFile(t *testing.T) {
	t.Parallel()
	const rounds = 25
	var (
		random = rand.New(rand.NewPCG(4, 0))
		verbs  = []string{"ln", "ln -f", "ln -s", "mv", "mv", "mv -T"}
		paths  = strings.Fields(`app app/keys app/keys/key app/keys/key app/keys/x app/keys/plain
			app/keys/sub app/keys/sub/x app/x other other/x x`)
		hides = []string{
			"--hide app/keys/key",
			"--hide app/keys",
			"--hide '*/keys/k*'",
			"--secrets-file app/keys/key",
			"--secrets-dir app/keys",
		}
		pick   = func(from []string) string { return from[random.IntN(len(from))] }
		script strings.Builder
	)
	for round := range rounds {
		flag, pattern, _ := strings.Cut(hides[round%len(hides)], " ")
		child := fmt.Sprintf("/entry exec --quiet $1 %s /work/%d/%s sh -c 'cd /work/%[2]d; ", flag, round, pattern)
		fmt.Fprintf(&script, "cd /work; mkdir -p %d/app/keys/sub %[1]d/other\n", round)
		fmt.Fprintf(&script, "cp /key %d/app/keys/; echo A=b >%[1]d/app/keys/plain; cd /\n", round)
		for range 3 {
			script.WriteString(child)
			for range 6 {
				fmt.Fprintf(&script, "%s $PWD/%s %s; ", pick(verbs), pick(paths), pick(paths))
			}
			script.WriteString("' 2>/dev/null\n")
		}
		script.WriteString(child + "echo looked; find . -type f -exec cat {} + 2>/dev/null'\n")
	}
	onEachPlatform(t, func(b *box, p platform, entry string) {
		if p.user != "" {
			b.Skip("the rounds make their own files")
		}
		on, _, _ := strings.Cut(entry, "/entry")
		b.file("/key", "KEY="+b.canary+"\n", 0o644)
		b.file("/rounds", try(script.String()), 0o644)
		r := b.run(on, "sh /rounds")
		// A move may spoil a source, and then the next child is refused.
		b.finds(false, r)
		if strings.Count(r.Stdout, scramble("looked"))+strings.Count(r.Stdout, scramble("entry: secrets")) != rounds {
			b.Errorf("each round should have ended with a look or a refusal:\n%s", r.Output())
		}
		b.finds(true, b.run("", "sh /rounds --no-confine"))
	})
}

func TestAddedCapabilitiesDoNotGetPast(t *testing.T) {
	t.Parallel()
	b := newBox(t, "--init", "--cap-add=SYS_PTRACE", "--cap-add=SYS_ADMIN", "--cap-add=DAC_READ_SEARCH")
	b.withToken().withSecrets()
	b.with("--security-opt=apparmor=unconfined").
		file("/holder", `exec 7</run/secrets/db-password; export HOLDER=$$; (exec "$@" 7<&-); exit`, 0o644)
	for _, script := range []string{
		"cat /proc/1/environ", "cat /proc/1/root/run/secrets/*", "cat /proc/$HOLDER/fd/7",
		`grep -F "[stack]" /proc/1/maps | { IFS="- " read -r from to _
			dd if=/proc/1/mem bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) / 4096)); }`,
		"mkdir /tmp/m; mount --bind /run/secrets /tmp/m; cat /tmp/m/*",
	} {
		b.finds(false, b.run("sh /holder /entry --secrets-dir /run/secrets --", try(script)))
		b.finds(true, b.run("sh /holder /entry --secrets-dir /run/secrets --no-confine --", try(script)))
	}
}

func TestAGrantedSiblingDumpsNoCore(t *testing.T) {
	t.Parallel()
	pattern, err := os.ReadFile("/proc/sys/kernel/core_pattern")
	rig.Must(t, err)
	asEachUser(t, func(b *box) {
		b.withToken().
			with("--ulimit=core=-1", "--workdir=/work").
			settings("services: {api: {command: [sh, /api], grant: [API_TOKEN]}}")
		b.file("/api", `sh -c 'echo limit $(ulimit -Hc); echo $$ >pid; exec sleep 600'; touch ended; exec sleep 600`, 0o644)
		script := "until [ -s pid ]; do sleep 0.01; done; kill -ABRT $(cat pid); " +
			"until [ -e ended ]; do sleep 0.01; done; " + try("strings core*")
		r, control := b.run("/entry --", script), b.run("/entry --no-confine --", script)
		b.finds(false, r)
		b.says(r.Stdout, "limit 0")
		b.says(control.Stdout, "limit unlimited")
		if strings.HasPrefix(string(pattern), "core") { // else the host takes the dump
			b.finds(true, control)
		}
	})
}

func TestASecondMountIsHiddenToo(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{
		"--secrets-dir /run/secrets", "--secrets-file /run/secrets/key", "--hide /run/secrets/key", "--hide /run/secrets",
	} {
		b := newBox(t)
		project := b.volume("/srv/my project", "deploy/key", "KEY="+b.canary, "src/main", "code")
		b.with("-v", project+"/deploy/key:/run/secrets/key:ro", "-v", project+"/deploy:/mnt/again")
		script := try("cat /srv/*/deploy/key /mnt/again/key") + "; cat /srv/*/src/main"
		r := b.run("/entry "+flag+" --", script)
		b.finds(false, r)
		b.says(r.Stdout, "code")
		b.finds(true, b.run("/entry --no-confine "+flag+" --", script))
		b.finds(false, b.with(allowMounts...).run("/entry "+flag+" --", script))
	}
}

func TestASourceWithADistantHardLinkIsRefused(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	dir := b.volume("/data", "a/key", "KEY="+b.canary, "b/file", "")
	rig.Must(t, os.Link(dir+"/a/key", dir+"/b/key"))
	b.refuses(b.run("/entry --secrets-file /data/a/key --", "echo started"), "hard link", "--allow-read")
	b.refuses(b.run("/entry --secrets-dir /data/a --", "echo started"), "hard link", "--allow-read")
}

func TestAGrantCannotBeTurnedOntoAnotherSecret(t *testing.T) {
	t.Parallel()
	const get = "; /entry secret get MINE"
	asEachUser(t, func(b *box) {
		for _, swap := range []string{"mv OTHER MINE", "ln -f OTHER MINE", "ln -sf OTHER MINE"} {
			for _, flag := range []string{"", "--no-confine"} {
				b := newBox(b.T, b.flags[3:]...)
				b.volume("/data", "MINE", "my-own-value", "OTHER", b.canary)
				b.finds(flag != "", b.run("/entry --secrets-dir /data --grant MINE:socket "+flag+" --", try("cd /data; "+swap+get)))
			}
		}
		b.volume("/data", "app.env", "THEM="+b.canary+"\nMINE=my-own-value\n")
		const overwrite = "printf MINE 1<>/data/app.env; printf MINE | dd of=/data/app.env conv=notrunc; "
		edit := try(overwrite + "truncate -s 35 /data/app.env" + get)
		b.finds(false, b.run("/entry --secrets-file /data/app.env --grant MINE:socket --", edit))
		b.finds(true, b.run("/entry --secrets-file /data/app.env --grant MINE:socket --no-confine --", edit))
	})
}

func TestChmodDoesNotBlindTheNextChild(t *testing.T) {
	t.Parallel()
	b := newBox(t, "--user=1000:1000", "--cap-drop=ALL")
	b.volume("/data", "a/key", b.canary, "links/file", "")
	const look = " sh -c 'chmod 755 /data/*; cat /data/a/key'"
	b.finds(false, b.run("", try("chmod 0 /data/a; /entry exec --hide '/data/*/key'"+look)))
	const closedLink = "chmod 755 /data/*; ln -s /data/a /data/links/l; chmod 400 /data/links; "
	b.finds(false, b.run("", try(closedLink+"/entry exec --hide /data/links/l"+look)))
	b.finds(true, b.run("", try("chmod 0 /data/a; /entry exec"+look)))
}

func TestPermissionsArePreferred(t *testing.T) {
	t.Parallel()
	// With no rule on files, a new file in /tmp can be read back.
	const script = "echo unfrozen >/tmp/new; cat /tmp/new; "
	for mode, unfrozen := range map[os.FileMode]bool{0o600: true, 0o644: false} {
		b := newBox(t)
		b.file("/tmp/app.env:ro", "KEY="+b.canary, mode)
		r := b.run("/entry --user app --secrets-file /tmp/app.env --", script+try("cat /tmp/app.env"))
		b.finds(false, r)
		if strings.Contains(r.Stdout, "unfrozen") != unfrozen {
			t.Errorf("mode %o:\n%s", mode, r.Output())
		}
		b.finds(true, b.run("/entry --no-confine --secrets-file /tmp/app.env --", try("cat /tmp/app.env")))
	}
}
