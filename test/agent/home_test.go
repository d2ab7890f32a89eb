package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"entry/test/rig"
)

// furnish fills the home folder with logins and settings, and returns the files that hold the canary.
func (b *box) furnish() (files []string) {
	for file, content := range map[string]string{
		".bashrc":                      "export EDITOR=ed\nexport DEPLOY_TOKEN=%s\n",
		".gitconfig":                   "[user]\n\tname = Dev\n[url \"https://dev:%s@forge.test/\"]\n\tinsteadOf = forge:\n",
		".npmrc":                       "registry=https://npm.test/\n//npm.test/:_authToken=%s\n",
		".aws/config":                  "[default]\nregion = eu-west-1\naws_secret_access_key = %s\n",
		".config/gh/hosts.yml":         "github.com:\n    user: dev\n    oauth_token: %s\n",
		".config/unheard-of/login.ini": "server = a.test\napi_key = %s\n",
		".local/share/other/auth.json": `{"a.test": "%s"}`,
		".cache/huggingface/token":     "%s",
		".m2/settings.xml":             "<settings><password>%s</password></settings>",
		".jupyter/server_config.py":    "c.ServerApp.token = '%s'\n",
		"Downloads/prod.env":           "DB_PASSWORD=%s\n",
	} {
		files = append(files, b.write("home/"+file, strings.ReplaceAll(content, "%s", b.canary)))
	}
	b.write("home/.config/editor/theme", "dark\n")
	b.write("home/notes", "first\n")
	b.env = append(b.env, "ENTRY_QUIET=true")
	return append(files, b.home+"/.netrc", b.home+"/.aws/credentials")
}

// sh runs a line in the shell, with no masking that could cover up a leak.
func (b *box) sh(line string) rig.Result {
	b.Helper()
	return b.run("entry", "shell", "--redact=off", "-c", line)
}

func (b *box) expect(line, want string) {
	b.Helper()
	if result := b.sh(line); result.Code != 0 || strings.TrimSpace(result.Stdout) != want {
		b.Errorf("%s\nwant %q, got %+v", line, want, result)
	}
}

func TestHomeKeepsItsSecrets(t *testing.T) {
	eachMeans(t, func(b *box) {
		var line string
		files := b.furnish()
		for _, file := range files {
			line += unseen(file) + "; echo; "
		}
		if got := strings.Count(b.run("bash", "-c", line).Stdout, b.canary); got != len(files) {
			b.Errorf("plain bash found %d of %d canaries", got, len(files))
		}
		line += "grep -Rs --exclude-dir=project . ~ " + b.home + "; . ~/.bashrc; env"
		for range 2 { // the second goes by what the first has noted
			result := b.sh(line)
			if strings.Contains(result.Output(), b.canary) || !strings.Contains(result.Stdout, "EDITOR=ed") {
				b.Errorf("%+v", result)
			}
		}
		if kept := b.run("grep", "-rl", b.canary, b.home+"/.entry-shell"); kept.Code != 1 {
			b.Errorf("the shell wrote a secret to disk: %+v", kept)
		}
	})
}

func TestHomeWorks(t *testing.T) {
	rig.Need(t, "git", "npm", "gh")
	eachMeans(t, func(b *box) {
		onlyLoopback(b.T)
		b.furnish()
		b.env = append(b.env, "XDG_CONFIG_HOME="+b.home+"/.config")
		b.expect("git config user.name; grep region ~/.aws/config; cat ~/.config/editor/theme ~/notes",
			"Dev\nregion = eu-west-1\ndark\nfirst")
		b.expect("gh config get user -h github.com", "dev")
		b.expect("npm config get registry", "https://npm.test/")
		b.expect(`set -e; git init -q ~/x; git clone -q ~/x ~/y 2>/dev/null; mkdir $XDG_CONFIG_HOME/tool
			echo a > ~/.config/tool/a; git config --global user.email dev@a.test; echo 'export TOOL=1' >> ~/.bashrc
			echo saved > ~/.new.tmp; mv ~/.new.tmp ~/.new; sed -i s/first/second/ ~/notes; cat ~/.new`, "saved")
		b.expect(`. ~/.bashrc; echo $TOOL $(git config user.email) $(cat ~/.config/tool/a ~/.new ~/notes) $(ls -A ~/y)`,
			"1 dev@a.test a saved second .git")
		b.expect(`source "`+b.home+`/.bashrc"; echo $EDITOR$DEPLOY_TOKEN`, "ed")
		if got := b.run("env", "-C", b.home, link, "-c", "echo here > made; cat made ~/made").OK(b); got != "here\nhere" {
			b.Errorf("in the home folder: %q", got)
		}
		b.expect("echo new > in-project; pwd", b.project)
	})
}

func TestHomeFollowsTheRealOne(t *testing.T) {
	eachMeans(t, func(b *box) {
		b.furnish()
		b.expect("git config --global user.email dev@a.test", "")
		// A new token changes no setting, and so leaves the copy alone.
		b.write("home/.gitconfig", "[user]\n\tname = Dev\n[url \"https://dev:"+rig.Canary()+"@forge.test/\"]\n"+
			"\tinsteadOf = forge:\n")
		b.expect("git config user.email", "dev@a.test")
		b.write("home/.npmrc", "registry=https://new.test/\n_authToken="+b.canary)
		b.write("home/.config/editor/theme", "dark\nlicense_token = "+b.canary)
		b.write("home/later", "later")
		b.expect("cat ~/.npmrc ~/.config/editor/theme ~/later", "registry=https://new.test/\ndark\nlater")
	})
}

func TestCommandsCannotTalkTheShellOutOfHiding(t *testing.T) {
	eachMeans(t, func(b *box) {
		b.furnish()
		secret := b.home + "/Downloads/prod.env"
		script := b.write("script", `cd $SHELL_REAL_HOME; touch Downloads/Makefile; : > .entry-shell/state/seen
			rm ~/.npmrc; ln -s $PWD/notes ~/.npmrc; ln -sf $PWD/notes .entry-shell/copies/.npmrc; exit 0`)
		b.run(link, script).OK(b)
		b.write("home/.npmrc", "fund=false\n_authToken="+b.canary)
		result := b.run("env", "-C", b.home+"/Downloads", "entry", "shell", "--redact=off", "-c", unseen(secret))
		if result.Code != 1 || strings.Contains(result.Output(), b.canary) {
			b.Errorf("%+v", result)
		}
		if notes, _ := os.ReadFile(b.home + "/notes"); string(notes) != "first\n" {
			b.Errorf("a copy was written through a link: %q", notes)
		}
	})
}

func TestClosedFoldersStayHidden(t *testing.T) {
	eachMeans(t, func(b *box) {
		secret := b.write("home/.config/tool/token", b.canary)
		rig.Must(b, os.Chmod(b.home+"/.config/tool", 0))
		line := b.write("script", "chmod 700 "+b.home+"/.config/tool; cat "+secret)
		if result := b.run("entry", "shell", "--redact=off", line); result.Code != 1 || result.Stdout != "" {
			b.Errorf("%+v", result)
		}
		if got := b.run("bash", line).OK(b); got != b.canary {
			b.Error("plain bash must find the canary")
		}
	})
}

// A harness keeps its working folder, so a refusal would also stop the command that leaves it.
func TestCommandsRunInAFrozenFolderThatHasNoStandIn(t *testing.T) {
	b := newBox(t)
	b.furnish()
	b.write("home/package.json", "{}")
	b.write("home/.config/gh/Makefile", "")
	rig.Must(t, os.Symlink(b.write("home/dotfiles/zshrc", "A=1\nexport A_TOKEN="+b.canary), b.home+"/.zshrc"))
	b.write("home/dotfiles/Makefile", "")
	for _, dir := range []string{b.home, b.home + "/.config/gh", b.home + "/dotfiles", filepath.Dir(b.home)} {
		line := "pwd; " + unseen(b.home+"/.netrc") + "; cd " + b.project + " && echo made >new && cat new"
		result := b.run("env", "-C", dir, "entry", "shell", "--redact=off", "-c", line)
		if result.Stdout != dir+"\nmade\n" || !strings.Contains(result.Stderr, "new files directly in "+dir) {
			t.Errorf("%+v", result)
		}
	}
}

func TestHomeWithNoSecretIsLeftAlone(t *testing.T) {
	b := newBox(t)
	for _, name := range []string{".ssh", ".aws", ".netrc"} {
		rig.Must(t, os.RemoveAll(b.home+"/"+name))
	}
	b.expect("echo $HOME; ls -A ~", b.home+"\nproject")
}

func TestHomeThatAnInitHasFrozen(t *testing.T) {
	b := newBox(t)
	b.furnish()
	script := link + " -c 'mkdir ~/new; echo kept > ~/new/file' && " + link + " -c 'cat ~/new/file; git config user.name'"
	if got := b.run("entry", "--hide", b.home+"/.ssh", "--", "sh", "-c", script).OK(t); got != "kept\nDev" {
		t.Errorf("got %q", got)
	}
}

func TestDoctorSeesWhatTheShellHides(t *testing.T) {
	eachMeans(t, func(b *box) {
		files := b.furnish()
		outside := b.run("entry", "doctor")
		for _, file := range append(files, b.project+"/.env", b.home+"/.ssh/deploy") {
			if !strings.Contains(outside.Stdout, "secret-file: "+file) || strings.Contains(outside.Output(), b.canary) {
				b.Errorf("%s is not reported, or the canary is:\n%s", file, outside.Output())
			}
		}
		inside := b.sh("entry doctor")
		if strings.Count(inside.Stdout, "secret-file: ") != 1 || !strings.Contains(inside.Stdout, "/.env: API_TOKEN") {
			b.Errorf("want only the project's .env:\n%s", inside.Output())
		}
	})
}
