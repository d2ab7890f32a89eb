package load

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"entry/internal/sys/proctree"
	"entry/test/rig"
)

// stackSettings takes TOKEN from a file and KEY from a command. testdata/roles.sh says what each process does.
const stackSettings = `
secrets_file: [/secrets/app.env]
secrets_command: [{command: [cat, /manager/key], name: KEY, refresh: 30ms}]
hide: [/manager, "${ALSO_HIDDEN:-/manager}"]
routes: {KEY: {upstream: "http://127.0.0.1:8080", url_env: URL}}
grant: [TOKEN, "TOKEN:socket"]
services:
  reader: {command: [sh, /roles.sh, reader], user: "${READER:-app}", grant: ["TOKEN:file", "KEY:file"]}
  restarted:
    command: [sh, /roles.sh, restarted]
    user: ${RESTARTED:-app}
    grant: [TOKEN]
    on_rotate: restart
    healthcheck: {test: [CMD, "true"], interval: 200ms, timeout: 1m}
  client: {command: [sh, /roles.sh, client], user: "${CLIENT:-app}", grant: ["KEY:proxy"]}
  ungranted: {command: [sh, /roles.sh, ungranted], user: "${UNGRANTED:-app}"}
`

// A stack is a container that runs stackSettings at a terminal.
type stack struct {
	*testing.T

	engine     *rig.Engine
	id         string
	pid        int // of the init
	token, key vault
	out        string // the folder in which the processes report
	followers  []*follower
}

// startStack starts a stack with some flags of `docker run`. The folders of its sources have a mode.
func startStack(t *testing.T, mode os.FileMode, flags ...string) *stack {
	s := &stack{T: t, engine: rig.Docker(t), token: newVault(t), out: rig.Dir(t)}
	s.key = vault{rig.Dir(t) + "/key", rig.Canary()}
	s.rotate(0)
	secrets, manager := filepath.Dir(s.token.file), filepath.Dir(s.key.file)
	rig.Must(t, os.Chmod(secrets, mode))
	rig.Must(t, os.Chmod(manager, mode))
	rig.Must(t, os.Chmod(s.out, 0o777))
	s.follow("token-file", s.token)
	s.follow("token-variable", s.token)
	s.follow("token-socket", s.token)
	s.follow("key-file", s.key)
	upstreamLog := s.follow("key-upstream", s.key)

	settings := rig.Write(t, rig.Dir(t)+"/entry.yaml", stackSettings, 0o644)
	flags = slices.Concat(flags, []string{
		"--tty", "--network=none",
		"-v", settings + ":/etc/entry/entry.yaml:ro",
		"-v", rig.Root() + "/test/load/testdata/roles.sh:/roles.sh:ro",
		"-v", rig.Build(t, "cmd/entry-proxy") + ":/bin/entry-proxy:ro",
		"-v", secrets + ":/secrets:ro",
		"-v", manager + ":/manager:ro",
		"-v", s.out + ":/out",
	})
	args := container(t, rig.Dir(t), flags...)
	s.id = s.engine.Start(t, append(args, "--user", "app", "--", "sh", "/roles.sh", "command")...)
	s.engine.AwaitLog(t, s.id, "got ")
	s.pid = s.find("entry")
	s.serveUpstream(upstreamLog)
	s.await(0)
	rig.Eventually(t, "the client to warm the proxy up", func() bool { return s.report("client") != "" })
	return s
}

func (s *stack) docker(args ...string) string {
	s.Helper()
	return s.engine.Run(s, args...).OK(s)
}

// find returns the first process of a name in the container. The engine runs below this test,
// in a PID namespace of its own, so the pid that it gives is of no use here.
func (s *stack) find(name string) int {
	for _, pid := range proctree.Descendants(os.Getpid()) {
		isNamed := string(proctree.Read(pid, "comm")) == name+"\n"
		if isNamed && strings.Contains(string(proctree.Read(pid, "mountinfo")), s.id) {
			return pid
		}
	}
	s.Fatalf("%s does not run", name)
	return 0
}

// serveUpstream plays the API on the container's loopback. It reports each key that it gets, and echoes it.
func (s *stack) serveUpstream(report string) {
	log, err := os.OpenFile(report, os.O_WRONLY|os.O_APPEND, 0)
	rig.Must(s, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		fmt.Fprintln(log, key)
		fmt.Fprint(w, "your key is ", key)
	})}
	s.Cleanup(func() { _, _ = server.Close(), log.Close() })

	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", s.pid))
	rig.Must(s, err)
	defer network.Close()
	var listener net.Listener
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // and so the thread ends with this function
		err = unix.Setns(int(network.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			listener, err = net.Listen("tcp", "127.0.0.1:8080")
		}
	}()
	<-done
	rig.Must(s, err)
	go func() { _ = server.Serve(listener) }()
}

// rotate puts a version of both secrets in place. A secret manager never gives half a value, so the key is renamed.
func (s *stack) rotate(version int) {
	rig.Must(s, s.token.rotate(version))
	next := rig.Write(s, s.key.file+".new", s.key.value(version), 0o644)
	rig.Must(s, os.Rename(next, s.key.file))
}

// await waits until each delivery has brought a version.
func (s *stack) await(version int) {
	s.Helper()
	for _, f := range s.followers {
		what := fmt.Sprintf("version %d in %s", version, filepath.Base(f.report.Name()))
		rig.Eventually(s, what, func() bool { return f.latest(s.T) == version })
	}
}

// report returns all that a process has reported under a name.
func (s *stack) report(name string) string {
	text, _ := os.ReadFile(s.out + "/" + name) // it may have reported nothing yet
	return string(text)
}

// A follower checks the values that one delivery brings, which a process reports line by line.
type follower struct {
	report     *os.File
	vault      vault
	unfinished string
	version    int
	reads      int
}

// follow makes a report's file for a new follower, and returns its path.
func (s *stack) follow(name string, v vault) string {
	path := rig.Write(s, s.out+"/"+name, "", 0o666)
	rig.Must(s, os.Chmod(path, 0o666))
	report, err := os.Open(path)
	rig.Must(s, err)
	s.Cleanup(func() { report.Close() })
	s.followers = append(s.followers, &follower{report: report, vault: v, version: -1})
	return path
}

// latest returns the last version reported. It stops the test at a value that is torn, or older than the one before.
func (f *follower) latest(t *testing.T) int {
	added, err := io.ReadAll(f.report)
	rig.Must(t, err)
	lines := strings.Split(f.unfinished+string(added), "\n")
	f.unfinished = lines[len(lines)-1]
	for _, value := range lines[:len(lines)-1] {
		version := f.vault.version(value)
		if version < max(f.version, 0) {
			t.Fatalf("%s: %q came after version %d", f.report.Name(), value, f.version)
		}
		f.version = version
		f.reads++
	}
	return f.version
}
