package oci

import (
	"os"
	"testing"

	"entry/test/rig"
)

func TestCredentialsAreMasked(t *testing.T) {
	onEachRuntime(t, func(c toolchain) {
		canary := rig.Canary()
		key := armoured("OPENSSH PRIVATE KEY", canary)
		masked := map[string]string{
			".env": canary, "a/b/c/.env.production": canary, "with space,comma/.netrc": canary, ".git-credentials": canary,
			"web/.npmrc": "//r.test/:_authToken=" + canary, "tls/server.pem": key, "deploy_key": key, "id_ed25519": canary,
			"config/master.key": canary, "h/.config/gh/hosts.yml": canary, "h/.claude/.credentials.json": canary,
			"h/.config/gcloud/credentials.db": canary, "h/.ssh/work": canary, "shared/settings": canary, "hidden.txt": canary,
		}
		for name, content := range masked {
			c.write(name, content)
		}
		open := map[string]string{
			".env.example": "A=", ".npmrc": "//r.test/:_authToken=${NPM_TOKEN}", "ca.pem": armoured("CERTIFICATE", "x"),
			"id_ed25519.pub": "x", "venv/.env/bin/activate": "x",
		}
		for name, content := range open {
			c.write(name, content)
		}
		c.host("mkdir app; ln -s ../shared/settings app/.env; ln .env other-name")

		const search = "chmod -R u+rwx . 2>/dev/null; grep -r . . /second; true"
		r := c.run(search, "--hide", "hidden.txt", "--mount", "a:/second:ro")
		c.lacks(r.Output(), canary)
		c.has(r.Stderr, "masked", "a/b/c/.env.production", "/second/b/c/.env.production")
		for name := range open {
			c.has(r.Stdout, "./"+name+":")
		}
		for name := range masked {
			c.expect(c.run(`cat "`+name+`"`, "--quiet", "--hide", "hidden.txt"), 1, "Permission denied")
		}
		c.expect(c.run("cat .env h/.ssh/work", "--allow-read", ".env", "--allow-read", "h/.ssh/w*"), 0, canary+canary)
		c.expect(c.run("rm -f .env || mv .env x || echo >.env || touch /second/x", "--mount", "a:/second:ro"), 1, "Read-only")
		c.equal(read(c.T, c.work+"/.env"), canary)
	})
}

func TestACommandCannotUnmaskForTheNext(t *testing.T) {
	test := func(c toolchain, become func()) {
		canary := rig.Canary()
		for _, name := range []string{"h/.config/gh/hosts.yml", "conf/notes", "app/.env", "closed/.env"} {
			c.write(name, canary)
		}
		c.write(".git/config", "[remote]\nurl = https://x:"+canary+"@example.com/r.git\n")
		become()
		run := func(script string) rig.Result { return c.run(script, "--hide", "conf/notes") }
		run(`mv h/.config/gh h/.config/a; mv h/.config h/b; mv .git c; mv conf d; chmod 0 closed
			mkdir .git/objects && mv app .git/objects && echo x >new && ln new conf/link`).OK(c.T)
		c.lacks(run("chmod 700 closed; grep -r . .").Output(), canary)
		c.equal(c.host(`ls -A; grep -rl "$1" | wc -l`, canary), ".git\nclosed\nconf\nh\nnew\n5")
	}
	onEachRuntime(t, func(c toolchain) { test(c, func() {}) })
	t.Run("users", func(t *testing.T) { onEachRuntime(t, func(c toolchain) { test(c, c.becomeUser) }) })
}

func TestGitKeepsWorking(t *testing.T) {
	c := newToolchain(t)
	c.install("git")
	canary := rig.Canary()
	c.write(".env.test", canary)
	c.write("code", "1")
	c.host(`git config --global user.name "A Caller"; git config --global user.email a@example.com
		touch -d '1 hour ago' .env.test; git init -q; git add .; git commit -qm first
		git remote add origin "https://x:$1@example.com/r.git"
		git config http.extraheader "AUTHORIZATION: basic $1"`, canary)

	r := c.run(`cat .git/config; git remote -v; echo 2 >code; git commit -qam second
		git status --short; git log -1 --format=%an`)
	c.expect(r, 0, "https://example.com/r.git", "A Caller\n")
	c.lacks(r.Output(), canary, " M ")
	c.equal(c.host("git show HEAD:.env.test HEAD:code"), canary+"2")
	c.has(c.host("cat .git/config"), canary)

	// A change that git cannot read stops the commit, and is never recorded as empty.
	c.write(".env.test", canary+" changed")
	c.expect(c.run("git commit -qam third"), 128)
	c.equal(c.host("git show HEAD:.env.test"), canary)
}

func TestRefusals(t *testing.T) {
	c := newToolchain(t)
	rig.Write(t, c.home+"/.ssh/id_rsa", "x", 0o600)
	c.write(".env", "A=b")
	c.write("source", "A=b")
	rig.Must(t, os.Symlink(c.home+"/.ssh", c.work+"/innocent"))
	for mount, why := range map[string]string{
		"/:/host": "whole file system", c.home: "home folder", c.home + "/..:/up": "home folder",
		c.home + "/.ssh:/k:ro": "credential", "innocent": "credential", ".env:/e": "credential",
		"/proc:/p": "processes", "missing": "no such file", "a:b:c:d": "SRC[:DST][:ro]", ".:/": "for itself",
	} {
		c.expect(c.run("touch ran", "--mount", mount, "--allow-read", ".env"), 125, why)
	}
	c.expect(c.run("touch ran", "--grant", "X"), 125, "unknown flag")
	c.expect(c.run("touch ran", "--network", "bridge"), 125, "network")
	canary := rig.Canary()
	r := c.run("touch ran; curl https://u:" + canary + "@example.com")
	c.expect(r, 125, "process.args")
	c.lacks(r.Output(), canary)
	c.env = append(c.env, "ENTRY_SECRETS_FILE="+c.work+"/source")
	c.expect(c.run("touch ran", "--allow-read", "source"), 125, "source of secrets")
	c.expect(c.run("cat source"), 1, "Permission denied")
	c.equal(c.host("ls"), "innocent\nsource")
	c.work = c.home
	c.expect(c.run("true"), 125, "home folder")
}
