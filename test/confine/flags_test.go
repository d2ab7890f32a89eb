package confine_test

import (
	"strings"
	"testing"
)

func TestHideAndAllowRead(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(b *box) {
		b.file("/etc/passwd", "root:x:0:0::/data:/bin/sh\napp:x:1000:1000::/data:/bin/sh\n", 0o644)
		b.volume("/data", "db/a.db", "<a>", "db/a.db-wal", "<wal>", "db/b.db", "<b>", "db/notes", "<notes>", "x[1]/f", "<f>")
		for flags, want := range map[string]string{
			"":                                       "<a><wal><b><notes><f>",
			"--hide /data/db":                        "<f>",
			"--hide ~/db/*.db":                       "<notes><f>",
			"--hide /data/x[1]":                      "<a><wal><b><notes>",
			"--hide /data/missing":                   "<a><wal><b><notes><f>",
			"--hide /data/db --allow-read ~/db/n*":   "<notes><f>",
			"--hide /data/db/* --allow-read ~/db/b*": "<b><f>",
			"--hide /data/db --allow-read /data":     "<a><wal><b><notes><f>",
			"--hide /data/db --no-confine":           "<a><wal><b><notes><f>",
		} {
			for _, how := range []string{"/entry ", "/entry exec "} {
				if r := b.run(how+flags+" --", "cat /data/db/* /data/x*/f"); r.Stdout != want {
					b.Errorf("%s%s: want %s, got %s", how, flags, want, r.Output())
				}
			}
		}
	})
}

func TestProtect(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(b *box) {
		b.volume("/data", "etc/a.conf", "kept\n", "hooks/pre", "kept\n", "free/file", "")
		const script = `cd /data; for f in etc/a.conf hooks/pre; do
			echo changed >>$f; truncate -s 0 $f; ln $f free/link; echo changed >>free/link; rm -f free/link
			echo changed >free/new; mv free/new $f; rm -f $f; mv ${f%/*} moved; done
			echo changed >hooks/post; echo free >free/file; cat etc/* hooks/* free/file`
		if r := b.run("/entry --protect /data/etc/*.conf --protect /data/hooks --",
			script); r.Stdout != "kept\nkept\nfree\n" {
			b.Error(r.Output())
		}
		if r := b.run("/entry --", script); strings.Contains(r.Stdout, "kept") {
			b.Error("the control changed nothing:", r.Output())
		}
	})
}

func TestRunSecretsByDefault(t *testing.T) {
	t.Parallel()
	b, look := newBox(t).withSecrets(), try("cat /run/secrets/db-password /var/run/secrets/db-password")
	b.finds(true, b.run("/entry --", look))
	b.finds(false, b.run("/entry -- /entry exec --", look))
	b.finds(true, b.run("/entry -- /entry exec --allow-read /var/run/secrets/db-password --", look))
	b.file("/look", look, 0o644)
	for keys, found := range map[string]bool{
		"": false, ", allow_read: [/run/secrets/db-password]": true, ", no_confine: true": true,
	} {
		b.finds(found,
			b.run("", "echo 'services: {web: {command: [sh, /look]"+keys+"}}' >/tmp/s.yaml; exec /entry --config /tmp/s.yaml"))
	}
}

func TestStrictHidesWhatItsVariablesPointAt(t *testing.T) {
	t.Parallel()
	b, look := newBox(t, "-e", "KUBECONFIG=/data/kube/config"), try("cat /data/kube/config")
	b.volume("/data", "kube/config", b.canary)
	b.finds(true, b.run("/entry --", look))
	b.finds(false, b.run("/entry --mode strict --", look))
	b.finds(false, b.run("/entry exec --mode strict --", look))
	b.finds(true, b.run("/entry --mode strict --grant KUBECONFIG --", look))
	_, exec := b.start("/entry --mode strict --")
	b.finds(false, exec("/entry exec --", look))
}

func TestTheWorkingDirectoryIsNotBroken(t *testing.T) {
	t.Parallel()
	b := newBox(t, "--workdir=/data/app").withToken()
	b.volume("/data", "app/.env", "DB_PASSWORD="+b.canary+"\n")
	r := b.run("/entry --", try("cat .env"))
	b.finds(true, r)
	b.says(r.Stderr, "misplaced", "DB_PASSWORD")
	for _, how := range []string{"/entry --secrets-file .env", "/entry --hide .env", "/entry exec --hide .env"} {
		b.refuses(b.run(how+" --", "echo started"), "working directory /data/app", "move it", "--allow-read /data/app/.env")
	}
	b.refuses(b.run("/entry --protect .env --", "echo started"), "working directory /data/app", "read-only")
	b.refuses(b.run("/entry --hide /data --", "echo started"), "/data/app is hidden")
	b.finds(true, b.run("/entry --secrets-file .env --allow-read .env --", try("cat .env")))
	b.finds(false, b.with("--workdir=/work").run("/entry --hide /data/app/.env --", try("cat /data/app/.env")))
}

func TestWithNoSecretTheInitDoesNotConfine(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	if r := b.run("/entry --",
		"grep NoNewPrivs /proc/self/status; echo out >/proc/1/fd/1"); r.Output() != "NoNewPrivs:\t0\nout\n" {
		t.Error(r.Output())
	}
	b.says(b.withToken().run("/entry --", "true").Stderr, "confined by a Landlock domain", "--no-confine")
}

func TestAFrozenFolderIsNamed(t *testing.T) {
	t.Parallel()
	b := newBox(t).withSecrets()
	const script = "for f in /run/new /run/lock/new /tmp/new; do echo $f >$f; cat $f; done"
	r := b.run("/entry --secrets-dir /run/secrets --", script)
	b.says(r.Stderr, "new files directly in /, /run", "'/run/new': Permission denied")
	if r.Stdout != "/run/lock/new\n/tmp/new\n" {
		t.Error(r.Output())
	}
	b.says(b.run("", "touch /run/new; exec /entry --secrets-dir /run/secrets -- sh -c '"+script+"'").Stdout, "/run/new")

	b.file("/tmp/key", "", 0o644)
	b.says(b.run("/entry --hide /tmp/key --", "f=$(mktemp); echo temporary >$f; cat $f").Stdout, "temporary")
}
