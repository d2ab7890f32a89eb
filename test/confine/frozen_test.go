package confine_test

import (
	"os"
	"testing"

	"entry/test/rig"
)

// withComposeSecrets mounts secrets as Compose does: each file alone, in a folder that the engine makes.
func (b *box) withComposeSecrets() *box {
	b.file("/run/secrets/mine:ro", "my-own-value", 0o644)
	b.file("/run/secrets/other:ro", b.canary, 0o644)
	return b
}

func TestComposeSecretsLeaveRunAlone(t *testing.T) {
	t.Parallel()
	const work = "mkdir /run/app && echo made >/run/app/pid && cat /run/app/pid && rm -r /run/app && echo removed; "
	look := try("cat /run/secrets/* /.secrets/*")
	b := newBox(t).withComposeSecrets()
	for _, entry := range []string{"/entry --secrets-dir /run/secrets --", "/entry -- /entry exec --"} {
		r := b.run(entry, work+look)
		b.finds(false, r)
		b.says(r.Stdout, "made", "removed")
	}

	id, exec := b.start("/entry --secrets-dir /run/secrets --grant MINE:socket --")
	b.engine.Run(b, "restart", "--time=0", id).OK(b)
	rig.Eventually(b, "the restart", func() bool { return exec("", "/entry health").Code == 0 })
	b.finds(true, exec("", look))
	b.finds(false, exec("/entry exec --", "rm /run/secrets; /entry exec -- sh -c '"+look+"'"))
}

func TestAMovedSecretsFolderCannotBeForged(t *testing.T) {
	t.Parallel()
	b := newBox(t).withComposeSecrets()
	const forge = "rm /run/secrets; mkdir /run/secrets; ln -s /.secrets/other /run/secrets/mine; /entry secret get MINE"
	r := b.run("/entry --secrets-dir /run/secrets --grant MINE:socket --", try(forge))
	b.finds(false, r)
	b.says(r.Stdout, scramble("my-own-value"))
}

func TestACommandKeepsSecretsThatALaterChildMoves(t *testing.T) {
	t.Parallel()
	b := newBox(t).withComposeSecrets()
	b.volume("/data", "key", "")
	const wait = "echo ready; until [ -L /run/secrets ]; do sleep 0.02; done; cat /run/secrets/mine; echo; echo read"
	id := b.engine.Start(b, append(append(b.flags, b.image), argv("/entry --redact off --hide /data --", wait)...)...)
	b.engine.AwaitLog(b, id, "ready")
	b.engine.Run(b, "exec", id, "/entry", "exec", "true")
	b.says(b.engine.AwaitLog(b, id, "read\n"), "my-own-value")
}

func TestAFrozenFolderRefusesToLoseAFile(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.volume("/etc/secrets:ro", "key", b.canary)
	b.expect("/entry --secrets-dir /etc/secrets",
		step{"sed -i s/app/other/ /etc/passwd", false},
		step{"cp /etc/passwd /tmp/new; mv /tmp/new /etc/passwd", false},
		step{"cp /etc/passwd /dev/shm/new; mv /dev/shm/new /etc/passwd", false},
		step{"rm /etc/passwd", false},
		step{"mkdir /etc/app", false},
		step{"echo other:x:5: >>/etc/group", true},
		step{"grep ^app: /etc/passwd && grep other /etc/group", true},
	)
}

func TestAnotherProgramsLandlockWorksInside(t *testing.T) {
	t.Parallel()
	b := newBox(t, "-v", rig.Build(t, "test/confine/sandbox")+":/sandbox:ro").withToken()
	b.volume("/data", "key", "")
	for _, entry := range []string{"/entry --", "/entry --hide /data --", "/entry -- /entry exec --"} {
		r := b.run(entry+" /sandbox /work", "mkdir /work/a /work/b; echo linked >/work/a/f; ln /work/a/f /work/b/f; "+
			"cat /work/b/f; touch /tmp/f || echo sandboxed")
		if r.Stdout != "linked\nsandboxed\n" {
			t.Errorf("%s:\n%s", entry, r.Output())
		}
	}
}

// withShare shows a folder of root's at /mnt/share as Docker Desktop would, and returns the folder and
// the words that start a command beside it. That command may not mount, as under Docker's defaults.
func (b *box) withShare() (dir, prefix string) {
	if _, err := os.Stat("/dev/fuse"); err != nil {
		rig.Unavailable(b, "there is no /dev/fuse")
	}
	dir = rig.Dir(b)
	b.with(asAdmin...).with("--device=/dev/fuse", "-v", dir+":/host/files", "-v", rig.Dir(b)+":/mnt/share")
	b.with("-v", rig.Build(b, "test/confine/share")+":/share:ro")
	b.with("-v", rig.Build(b, "test/confine/sandbox")+":/sandbox:ro")
	return dir, "/share /host/files /mnt/share /sandbox / /entry "
}

func TestAModeThatIsNotEnforcedIsNotTrusted(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	dir, entry := b.withShare()
	rig.Write(t, dir+"/key", b.canary, 0o400)
	look := try("cat /mnt/share/key")
	b.finds(true, b.run(entry+"--user app --", look))
	b.finds(false, b.run(entry+"--user app --hide /mnt/share/key --", look))
}

func TestAShareOnWhichRulesDoNotHoldIsFoundOut(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	dir, entry := b.withShare()
	rig.Write(t, dir+"/key", b.canary, 0o644)
	rig.Write(t, dir+"/src/main", "code", 0o644)
	b.volume("/data", "key", b.canary)
	const work = "cat /mnt/share/src/main"
	b.refuses(b.run(entry+"--hide /mnt/share/key --", work), "/mnt/share/src", "do not hold", "volume")
	b.says(b.run(entry+"--hide /data/key --", work).Stdout, "code")
}
