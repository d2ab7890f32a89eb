package services

import (
	"encoding/pem"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"entry/test/rig"
)

func TestGitPushWithAShellGrant(t *testing.T) {
	rig.Need(t, "git")
	b := newBox(t)
	token := b.secret("GITHUB_TOKEN")
	b.inVault("git init --quiet --bare repo.git")
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + b.vault, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=x"},
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	ours, otherHost, plain := httptest.NewTLSServer(handler), httptest.NewTLSServer(handler), httptest.NewServer(handler)
	defer ours.Close()
	defer otherHost.Close()
	defer plain.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ours.Certificate().Raw})
	roots := b.write("ca.pem", string(certificate))
	b.env = append(b.env, "HOME="+b.work, "GIT_TERMINAL_PROMPT=0", "GIT_SSL_CAINFO="+roots)
	b.write("push", `#!/bin/sh -e
env >env; git init --quiet repo; cd repo
git -c user.name=test -c user.email=test@example.com commit --quiet --allow-empty --message pushed
git config credential.helper "!entry secret git-credential GITHUB_TOKEN --host $2"
git push "$1/repo.git" HEAD:refs/heads/pushed`)
	push := func(settings string, to, host *httptest.Server) rig.Result {
		return b.run(settings, "entry", "exec", "--", "./push", to.URL, host.Listener.Addr().String())
	}

	const granted = "shell_grant: ['GITHUB_TOKEN:socket']"
	for name, r := range map[string]rig.Result{
		"another host": push(granted, otherHost, ours), "http": push(granted, plain, plain),
		"the caller's own grant": push("grant: ['GITHUB_TOKEN:socket']", ours, ours),
	} {
		if r.Code == 0 || !strings.Contains(r.Stderr, "could not read Username") {
			t.Errorf("%s: exit %d\n%s", name, r.Code, r.Stderr)
		}
	}
	push(granted, ours, ours).OK(t)
	b.inVault("git -C repo.git rev-parse --verify pushed")
	lacks(t, b.read("env"), token)
}

func TestGhWrapper(t *testing.T) {
	b := newBox(t)
	token := b.secret("GITHUB_TOKEN")
	b.write("real-gh", "#!/bin/sh\necho \"$GH_TOKEN $*\" >called")
	b.write("gh", "#!/bin/sh\nGH_TOKEN=$(entry secret get GITHUB_TOKEN) || exit\nexport GH_TOKEN\nexec ./real-gh \"$@\"")
	const settings = "shell_grant: ['GITHUB_TOKEN:socket']"

	equal(t, "exit code outside exec", b.run(settings, "./gh", "pr", "list").Code, 125)
	equal(t, "the call outside exec", b.read("called"), "")
	r := b.run(settings, "entry", "exec", "--", "sh", "-c", "./gh pr list; env")
	equal(t, "the call", b.read("called"), token+" pr list\n")
	lacks(t, r.Output(), token)
}
