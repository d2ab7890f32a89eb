package confine_test

import (
	"path/filepath"
	"strings"
	"testing"

	"entry/internal/confine"
	"entry/test/rig"
)

// hostRoot makes a root that has this machine's programs once its /usr is mounted, and none of its settings.
const hostRoot = `cd "$0"; rm -r bin; mkdir -p usr opt var/log/apt var/lib/apt/lists/partial \
	var/cache/apt/archives/partial \
	var/lib/dpkg/updates var/lib/dpkg/info etc/apt/apt.conf.d etc/apt/preferences.d root/.ssh home/app/.ssh
	touch var/lib/dpkg/status; echo 127.0.0.1 localhost >etc/hosts; chown -R 1000:1000 home/app
	for dir in bin sbin lib lib64; do ln -s usr/$dir $dir; done; cp -a /etc/alternatives /etc/ld.so.cache etc/`

func TestOrdinaryProgramsDoNotNotice(t *testing.T) {
	t.Parallel()
	rig.NeedRoot(t)
	rig.Need(t, "nginx", "psql", "git", "npm", "node", "apt-get", "strace", "bwrap", "setpriv", "usermod")
	if servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(servers) == 0 {
		rig.Unavailable(t, "postgresql is not installed")
	}
	const image = "local.test/host:1"
	root := rig.BusyboxRoot(t)
	rig.Run(t, rig.Command(t, nil, "sh", "-ec", hostRoot, root)).OK(t)
	rig.Docker(t).Import(t, root, image)
	goRoot := rig.Run(t, rig.Command(t, nil, "go", "env", "GOROOT")).OK(t)
	prepare := func(b *box) *box {
		b.image = image
		b.with("-v", "/usr:/usr:ro", "-v", goRoot+":/goroot:ro", "--workdir=/work")
		return b.with("-v", rig.Root()+"/test/confine/testdata/programs.sh:/programs.sh:ro")
	}

	for program := range strings.FieldsSeq("nginx nginx-twice postgres git npm go apt usermod rename debugger kill") {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			asEachUser(t, func(b *box) {
				const entry = "/entry --secrets-dir /run/secrets --hide ~/.ssh --"
				r := prepare(b).withSecrets().run(entry, try("cat /run/secrets/*")+"; sh /programs.sh "+program)
				r.OK(b)
				b.finds(false, r)
			})
		})
	}
	t.Run("nginx in one child after another", func(t *testing.T) {
		const twice = "for n in 1 2; do rm -rf nginx; /entry exec -- sh /programs.sh nginx || exit; done"
		prepare(newBox(t)).withSecrets().run("/entry --", twice).OK(t)
	})
	t.Run("bubblewrap", func(t *testing.T) {
		if confine.ABI() < 6 {
			t.Skip("before Landlock ABI 6 each domain forbids mounts")
		}
		asEachUser(t, func(b *box) {
			// Docker's own profiles forbid the namespaces that bubblewrap makes.
			b.with("--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined")
			prepare(b).withToken().run("/entry --", "sh /programs.sh bubblewrap").OK(b)
			b.withSecrets().run("/entry --secrets-dir /run/secrets --hide ~/.ssh --", "sh /programs.sh bubblewrap").OK(b)
		})
	})
}
