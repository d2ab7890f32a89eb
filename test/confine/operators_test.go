package confine_test

import (
	"slices"
	"strings"
	"testing"

	"entry/test/rig"
)

func TestAnInitThatCannotHideClaimsItsSidecar(t *testing.T) {
	t.Parallel()
	shared := rig.Dir(t)
	side := newBox(t, "-v", shared+":/shared")
	secrets := side.volume("/data:ro", "token", side.canary)
	sidecarArgs := strings.Fields("/entry --secrets-dir /data --share TOKEN --share-socket /shared/socket")
	sidecar := side.engine.Start(t, slices.Concat(side.flags, []string{side.image}, sidecarArgs)...)
	awaitSidecar := func() {
		isUp := func() bool { return side.engine.Run(t, "exec", sidecar, "/entry", "health").Code == 0 }
		rig.Eventually(t, "the sidecar", isUp)
	}
	awaitSidecar()

	b, on := onKernel(t, 0)
	b.with("-v", shared+":/shared:ro").canary = side.canary
	const get = "/entry secret get --secrets-socket /shared/socket TOKEN"
	b.finds(true, b.run("", try(get)))

	// The child asks by each way that the init did.
	const init = "/entry --secrets-socket /shared/socket --grant TOKEN:file"
	b.file("/steal", get+"; "+init+" -- sh -c 'cat $TOKEN_FILE'", 0o644)
	s := b.stage(rig.Dir(t), on+init, "")
	check := func(value string) {
		t.Helper()
		s.comesToRead(true, "$TOKEN_FILE", value)
		if s.reads("$TOKEN_FILE >/dev/null; env -u TOKEN_FILE sh /steal", value) {
			t.Error("a child got the secret from the sidecar")
		}
	}
	check(b.canary)
	b.says(b.run("", get).Stderr, "claimed")

	side.engine.Run(t, "restart", sidecar).OK(t)
	awaitSidecar()
	b.says(b.run("", get).Stderr, "claimed")
	next := rig.Canary()
	inFolder(t, secrets, "echo $1 >.new; mv .new token", next)
	check(next)

	b.engine.Run(t, "restart", "--time=0", s.id).OK(t)
	check(next)
}

func TestADatabaseOperatorsSecretDisplacesNothing(t *testing.T) {
	t.Parallel()
	b := newBox(t, "-e", "PORT=8080", "-e", "USER=web", "-e", "ENTRY_UNGRANTED=refuse")
	b.kubernetesVolume("/data:ro", "user=owner", "port=5432", "host=db.internal.example", "password="+b.canary)
	const show = `echo "$PORT $USER $HOST $DB_PORT ${#PASSWORD}"`
	for flags, want := range map[string]string{
		"--grant PASSWORD":                          "8080 web   29",
		"--grant *":                                 "8080 web   29",
		"--grant PASSWORD -- /entry exec":           "8080 web   0",
		"--grant PASSWORD,PORT,USER,HOST":           "5432 owner db.internal.example  29",
		"--grant PASSWORD --grant PORT:env:DB_PORT": "8080 web  5432 29",
	} {
		if r := b.run("/entry --secrets-dir /data "+flags+" --", show); r.Stdout != want+"\n" {
			t.Errorf("%s: want %q, got\n%s", flags, want, r.Output())
		}
	}
}

func TestASettingsVariablesAreNotTheCallersToChoose(t *testing.T) {
	t.Parallel()
	b, look := newBox(t, "-e", "SITE=/data"), try("cat /data/key /root/keys/key")
	b.volume("/data", "key", b.canary)
	b.volume("/root", "keys/key", b.canary)
	settings := func(list string) string {
		return "mkdir -p /etc/entry; echo 'hide: [" + list + "]' >/etc/entry/entry.yaml; "
	}
	b.file("/look", look, 0o644)
	b.finds(false, b.run("", settings(`/data, "${HOME}/keys"`)+"HOME=/tmp /entry exec sh /look; true"))
	b.refuses(b.run("", settings(`"$SITE"`)+"SITE=/tmp /entry exec sh /look; exit"), "could have changed SITE")
	b.finds(false, b.run("", settings(`"$SITE", /root/keys`)+"exec /entry exec sh /look"))
	b.refuses(b.run("", settings(`"$NONE/keys"`)+"exec /entry -- sh /look"), "NONE is not set")
	b.withToken().refuses(b.run("", settings(`"/$API_TOKEN"`)+"exec /entry -- sh /look"), "API_TOKEN is a secret")
}
