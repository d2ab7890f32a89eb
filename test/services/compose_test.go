package services

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"entry/test/rig"
)

// spy is loaded into each Node program of the image. On USR2 it writes down all that the program can reach.
const spy = `const fs = require("fs"), name = require("path").basename(process.argv[1]);
const list = (dir) => { try { return fs.readdirSync(dir).map((entry) => dir + "/" + entry); } catch { return []; } };
const read = (file) => { try { return fs.readFileSync(file, "utf8"); } catch { return ""; } };
process.on("SIGUSR2", () => {
  const grants = list("/dev").filter((path) => path.includes("/.entry-")).flatMap(list).flatMap(list);
  const files = [...list("/run/secrets"), ...list("/proc").map((pid) => pid + "/environ"), ...grants];
  files.push(process.env.SESSION_KEY_FILE);
  fs.writeFileSync("/spy/" + name, files.map(read).join("\n") + "\ndone");
});`

// composeProject builds images/all-in-one on a base of busybox with this machine's Node.
func composeProject(t *testing.T, b *box, engine *rig.Engine) (compose func(env []string, args ...string) rig.Result) {
	rig.Need(t, "docker-compose", "node", "curl")
	base := rig.BusyboxRoot(t)
	rig.Run(t, rig.Command(t, nil, "sh", "-ec", `node=$(node -p process.execPath)
		install -D "$node" "$0/usr/local/bin/node"
		ldd "$node" | grep -o '/[^ ]*\.so[^ ]*' | xargs cp --parents -L -t "$0"
		[ ! -d /usr/share/nodejs ] || find /usr/share/nodejs/acorn* \
		  /usr/share/nodejs/cjs-module-lexer /usr/share/nodejs/undici -maxdepth 0 \
		  -exec cp -r --parents -L -t "$0" {} + || :`, base)).
		OK(t)
	engine.Import(t, base, "local.test/node")
	engine.ImportEntry(t, "entry")
	b.write("spy.js", spy)
	override := b.write("override.yaml", `services:
  app:
    build: {args: {BASE: local.test/node}}
    environment: [NODE_OPTIONS=--require /spy/spy.js, ENTRY_NO_CONFINE]
    volumes: ["`+b.work+`:/spy"]`)
	return func(env []string, args ...string) rig.Result {
		argv := []string{"docker-compose", "--file", rig.Root() + "/images/all-in-one/compose.yaml", "--file", override}
		env = append(env, "DOCKER_HOST="+engine.Host, "DOCKER_CONFIG="+b.work, "DOCKER_BUILDKIT=0")
		return rig.Run(t, rig.Command(t, append(env, b.env...), append(argv, args...)...))
	}
}

func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func TestAllInOneImage(t *testing.T) {
	b, engine := newBox(t), rig.Docker(t)
	token, key := b.secret("PLATFORM_TOKEN"), rig.Canary()
	b.env = append(b.env, "SESSION_KEY_PATH="+b.store("session_key", key+"\n"))
	compose := composeProject(t, b, engine)
	defer compose(nil, "down", "--timeout", "0")
	signedWith := func(key string) bool {
		got := rig.Run(t, rig.Command(t, nil, "nsenter", "--net", "--target", strconv.Itoa(engine.Pid),
			"curl", "--silent", "--show-error", "http://127.0.0.1:8080/api/hello")).OK(t)
		return got == fmt.Sprintf(`{"session":%q,"platform":%q}`, sign(key, "/api/hello"), sign(token, "/api/hello"))
	}
	signal := func(signal, program string) {
		const script = `kill -"$0" "$(ps -o pid,args | awk -v js="$1" '$3 == js { print $1 }')"`
		compose(nil, "exec", "app", "sh", "-c", script, signal, program)
	}
	reach := func(program string) string {
		_ = os.Remove(filepath.Join(b.work, program))
		signal("USR2", program)
		rig.Eventually(t, "what "+program+" can reach", func() bool { return b.read(program) != "" })
		return b.read(program)
	}

	compose(nil, "up", "--build", "--wait").OK(t) // it waits for `entry health`, on a read-only root
	equal(t, "both signatures are right", signedWith(key), true)
	has(t, compose(nil, "exec", "app", "entry", "status").OK(t), "helper", "backend", "frontend", "healthy")
	lacks(t, reach("frontend.js")+reach("helper.js"), key, token)
	has(t, b.read("frontend.js"), "PATH=", "done")
	lacks(t, reach("backend.js"), token)
	has(t, b.read("backend.js"), key)

	rotated := rig.Canary()
	b.store("session_key", rotated+"\n")
	rig.Eventually(t, "the backend to use the new key", func() bool { return signedWith(rotated) })

	signal("KILL", "helper.js")
	rig.Eventually(t, "the helper to have the token again", func() bool { return signedWith(rotated) })

	id := compose(nil, "ps", "--quiet").OK(t)
	signal("KILL", "frontend.js")
	equal(t, "exit code", engine.Run(t, "wait", id).OK(t), "137")
	log := compose(nil, "logs").Output()
	has(t, log, "the service frontend was ended by signal 9")
	lacks(t, log, token, key, rotated)

	compose([]string{"ENTRY_NO_CONFINE=true"}, "up", "--wait").OK(t)
	has(t, reach("frontend.js"), rotated)
	id = compose(nil, "ps", "--quiet").OK(t)
	compose(nil, "stop").OK(t)
	equal(t, "exit code after a stop", engine.Run(t, "wait", id).OK(t), "0")
}
