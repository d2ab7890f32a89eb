// Package oci tests `entry spec`, `entry toolchain` and `entry image` against real runtimes.
package oci

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"entry/test/rig"
)

func TestMain(m *testing.M) {
	rig.MainOnLoopback(m, "github.com", "npm.example.com", "files.example.org", "other.example.org")
}

// A shell is a user's session: a home, a project folder, and no engine but those that a test names.
type shell struct {
	*testing.T
	home, work string
	env        []string
	prefix     []string // of the entry command
}

func newShell(t *testing.T) *shell {
	t.Helper()
	rig.Build(t, "cmd/entry-oci")
	s := &shell{T: t, home: rig.Dir(t), work: rig.Dir(t), prefix: []string{rig.Entry(t)}}
	s.env = []string{"HOME=" + s.home, "DOCKER_HOST=unix://" + s.home + "/no.sock", "DOCKER_CONFIG=" + s.home + "/.docker"}
	return s
}

func (s *shell) command(args ...string) *exec.Cmd {
	cmd := rig.Command(s.T, s.env, append(s.prefix[:len(s.prefix):len(s.prefix)], args...)...)
	cmd.Dir = s.work
	return cmd
}

func (s *shell) entry(args ...string) rig.Result {
	s.Helper()
	return rig.Run(s.T, s.command(args...))
}

// host runs a script outside any container, in the project folder.
func (s *shell) host(script string, args ...string) string {
	s.Helper()
	cmd := rig.Command(s.T, s.env, append([]string{"bash", "-ec", script, "bash"}, args...)...)
	cmd.Dir = s.work
	return rig.Run(s.T, cmd).OK(s.T)
}

func (s *shell) write(name, content string) string {
	s.Helper()
	return rig.Write(s.T, filepath.Join(s.work, name), content, 0o644)
}

// expect checks an exit code, and that the output holds each text.
func (s *shell) expect(r rig.Result, code int, texts ...string) {
	s.Helper()
	if r.Code != code {
		s.Errorf("exit %d, want %d\n%s", r.Code, code, r.Output())
	}
	s.has(r.Output(), texts...)
}

func (s *shell) has(output string, texts ...string) {
	s.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			s.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func (s *shell) lacks(output string, texts ...string) {
	s.Helper()
	for _, text := range texts {
		if strings.Contains(output, text) {
			s.Errorf("%q is in:\n%s", text, output)
		}
	}
}

func (s *shell) equal(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got  %q\nwant %q", got, want)
	}
}

// useDocker points the shell at the package's engine.
func (s *shell) useDocker() *rig.Engine {
	engine := rig.Docker(s.T)
	s.env = append(s.env, "DOCKER_HOST="+engine.Host, "DOCKER_BUILDKIT=0")
	return engine
}

// useContainerd points the shell at a namespace of its own in the engine's containerd.
func (s *shell) useContainerd() {
	rig.Need(s.T, "ctr")
	s.env = append(s.env, "CONTAINERD_ADDRESS="+rig.Docker(s.T).Containerd,
		"CONTAINERD_NAMESPACE="+strings.ToLower(rig.Canary()))
}

// useRegistry starts a registry on loopback that wants a password, and logs in to it.
func (s *shell) useRegistry() (address string, stop func()) {
	password := rig.Canary()
	address, stop = rig.Registry(s.T, password)
	rig.Write(s.T, s.home+"/.docker/config.json",
		fmt.Sprintf(`{"auths":{%q:{"username":"u","password":%q}}}`, address, password), 0o600)
	return address, stop
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func encode[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	rig.Must(t, err)
	return string(data)
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	rig.Must(t, err)
	return string(data)
}

// privateKey returns a new one, in PEM.
func privateKey(t *testing.T) string {
	_, key, err := ed25519.GenerateKey(nil)
	rig.Must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Must(t, err)
	return armoured("PRIVATE KEY", base64.StdEncoding.EncodeToString(der))
}

// armoured returns text in the form of a PEM block.
func armoured(kind, body string) string {
	return "-----BEGIN " + kind + "-----\n" + body + "\n-----END " + kind + "-----\n"
}
