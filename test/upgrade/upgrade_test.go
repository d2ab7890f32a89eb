// Package upgrade opens, with the present programs, files that the first release wrote or accepted:
//
//	settings/       settings files: its two examples, and two that use each of its keys
//	wrapped.tar.gz  `image wrap -- --grant DB_PASSWORD` of an image with one file, and a stub for entry
//	config.json     the spec of `toolchain bundle` in /srv/bundle, for a project in /srv/project
//	cache.tar.gz    the cache after `toolchain run` of that image from a registry
//
// Never write them again with a newer build. Add files for a new release beside them.
package upgrade

import (
	"path/filepath"
	"runtime"
	"testing"

	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// script runs in /srv, which is empty, in namespaces with only loopback. $OLD is the testdata folder,
// and $BUSYBOX a root file system.
func script(t *testing.T, text string, env ...string) rig.Result {
	rig.NeedRoot(t)
	rig.Need(t, "unshare", "ip")
	for _, program := range []string{"entry-oci", "entry-proxy", "entry-gate"} {
		rig.Build(t, "cmd/"+program)
	}
	const setup = `mount -t tmpfs tmpfs /srv; mount -t tmpfs tmpfs /run; ip link set lo up; cd /srv
		export HOME=/srv/home DOCKER_HOST=${DOCKER_HOST:-unix:///srv/none} PATH=$BIN:$PATH; mkdir home
	`
	env = append(env, "OLD="+filepath.Join(rig.Root(), "test/upgrade/testdata"),
		"BIN="+filepath.Dir(rig.Entry(t)), "BUSYBOX="+rig.BusyboxRoot(t))
	return rig.Run(t, rig.Command(t, env, "unshare", "--mount", "--net", "bash", "-ec", setup+text))
}

// The images and the spec name their architecture.
func needAMD64(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the files of the release are for amd64")
	}
}

const besideSettings = `cp -r "$OLD/settings" .; cd settings; mkdir secrets shared private
	echo "DB_PASSWORD=$1" >app.env; echo "$1" >secrets/FILE_TOKEN; echo notes >private/notes; echo fixed >private/fixed
	cd /usr
`

func withSettings(t *testing.T, text string, env ...string) rig.Result {
	return script(t, "set -- "+rig.Canary()+"\n"+besideSettings+text, env...)
}

func TestEveryKeyOfTheSettings(t *testing.T) {
	env := []string{"PUBLIC_KEY=shown", "INTERNAL_ID=7"}
	for _, name := range []string{"FD_TOKEN", "SOCKET_TOKEN", "GATEWAY_TOKEN", "SHELL_TOKEN", "OPENAI_API_KEY"} {
		env = append(env, name+"="+rig.Canary())
	}
	r := withSettings(t, `entry --config /srv/settings/every-key.yaml -- sh -c '
		echo "env=$DB_PASSWORD"; echo "file=$(cat "$FILE_TOKEN_FILE")"; echo "socket=$(entry secret get SOCKET_TOKEN)"
		grep -c FD_TOKEN <&"$ENTRY_PROVISION_FD"; echo "shell=$(entry exec -- entry secret get SHELL_TOKEN)"
		echo "kept=$PUBLIC_KEY stripped=$INTERNAL_ID. $GATEWAY_URL $OPENAI_BASE_URL"
		cd /srv/settings; test -S shared/socket && cat private/fixed
		grep -q notes private/notes || echo hidden; echo 2>/dev/null >private/fixed || echo protected; exit 7'`, env...)
	rig.Has(t, r.OK(t), "env=[redacted DB_PASSWORD]", "file=[redacted ", "socket=[redacted SOCKET_TOKEN]\n1\n",
		"shell=[redacted SHELL_TOKEN]", "kept=shown stripped=. http://127.0.0.1:", "/v1 http://127.0.0.1:",
		"fixed\nhidden\nprotected")
}

func TestEveryKeyOfAService(t *testing.T) {
	r := withSettings(t, `PORT=8080 entry --config /srv/settings/services.yaml || echo "exit $?"`)
	rig.Has(t, r.OK(t), "database 29 010\n", "migrated\n", "web 0 no 8080 set.\n", "exit 3")
}

func TestTheExamples(t *testing.T) {
	r := withSettings(t, `entry --config /srv/settings/agent.yaml -- sh -c 'echo "$ANTHROPIC_BASE_URL"'
		mkdir /run/secrets; echo "$1" >/run/secrets/PLATFORM_TOKEN; echo "$1" >/run/secrets/SESSION_KEY
		entry explain --config /srv/settings/all-in-one.yaml`, "ANTHROPIC_API_KEY="+rig.Canary())
	rig.Has(t, r.OK(t), "http://127.0.0.1:", "PLATFORM_TOKEN", "helper", "SESSION_KEY", "backend")
}

func TestAWrappedImage(t *testing.T) {
	needAMD64(t)
	engine := rig.Docker(t)
	r := script(t, `entry image audit "docker-archive:$OLD/wrapped.tar.gz"; docker load -i "$OLD/wrapped.tar.gz"
		entry image wrap local.test/wrapped:1 local.test/wrapped:2
		docker inspect -f '{{len .RootFS.Layers}} {{.Config.Entrypoint}}' local.test/wrapped:2`, "DOCKER_HOST="+engine.Host)
	rig.Has(t, r.OK(t), "no findings", "2 [/.entry/entry --grant DB_PASSWORD -- sh -c]")

	// The old entrypoint and health check work on the new entry, and so do those of the new wrap.
	for _, image := range [][]string{
		{"--volume", rig.Entry(t) + ":/.entry/entry:ro", "local.test/wrapped:1"},
		{"local.test/wrapped:2"},
	} {
		flags := []string{"--network=none", "--env", "DB_PASSWORD=" + rig.Canary(), "-v", rig.BusyboxRoot(t) + "/bin:/bin"}
		id := engine.Start(t, append(flags, image...)...)
		rig.Has(t, engine.AwaitLog(t, id, "length "), "from the first release", "length 29")
		rig.Eventually(t, "health", func() bool {
			return engine.Run(t, "inspect", "-f", "{{.State.Health.Status}}", id).OK(t) == "healthy"
		})
	}
}

func TestTheSpecOfABundle(t *testing.T) {
	needAMD64(t)
	rig.Need(t, "runc")
	r := script(t, `mkdir project bundle; echo "API_TOKEN=$CANARY" >project/.env; cd bundle
		cp "$OLD/config.json" "$BIN/entry" .; cp -a "$BUSYBOX" rootfs; touch hosts gitconfig mask0; chmod 0 mask0
		entry spec check config.json; runc --root /srv/state run "$CANARY" 2>&1 || :
		cp ../project/.env ../project/prod.env; entry spec check config.json || :`, "CANARY="+rig.Canary())
	rig.Has(t, r.OK(t), "no findings\n", "\n1\n", "'.env': Permission denied", "/srv/project/prod.env:1")
}

// No registry listens, so the image can come only from the cache.
func TestTheCache(t *testing.T) {
	needAMD64(t)
	rig.Need(t, "runc")
	r := script(t, `mkdir home/.cache project; tar -C home/.cache -xf "$OLD/cache.tar.gz"; cd project
		entry toolchain run --mount "$BUSYBOX/bin:/bin:ro" docker://127.0.0.1:5000/tool:1 -- \
			sh -c 'cat /etc/marker; echo "$FROM_IMAGE"'`)
	rig.Has(t, r.OK(t), "from the first release\n1")
}
