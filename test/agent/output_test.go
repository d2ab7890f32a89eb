package agent

import (
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"

	"entry/test/rig"
)

func TestShellMasksWhatItsCommandsPrint(t *testing.T) {
	rig.Need(t, "git")
	eachMeans(t, func(b *box) {
		token := rig.Canary()
		b.env = append(b.env, "GH_TOKEN="+token)
		b.write("home/project/src/client.js", "const apiKey = '"+rig.Canary()+"'\n")
		b.write("home/code/other/package.json", "{}")
		b.write("home/code/other/.env", "OTHER_TOKEN="+rig.Canary()+"\n")
		for line, want := range map[string]string{
			"grep -rh OTHER_TOKEN ../code":                        "OTHER_TOKEN=[redacted OTHER_TOKEN]",
			"grep -rh API_TOKEN .":                                "API_TOKEN=[redacted API_TOKEN]",
			"cd src; grep -rh API_TOKEN .. >&2":                   "API_TOKEN=[redacted API_TOKEN]",
			"cat src/client.js":                                   "[redacted apiKey]",
			"printenv GH_TOKEN":                                   "[redacted GH_TOKEN]",
			"git init -q; git add -A; git diff --cached":          "+API_TOKEN=[redacted API_TOKEN]",
			link + " -c 'printenv GH_TOKEN' | wc -c":              strconv.Itoa(len(token) + 1),
			"echo A_TOKEN=$GH_TOKEN$GH_TOKEN > new.txt; cat new*": "A_TOKEN=[redacted",
		} {
			result := b.run("entry", "--quiet", "--shell-grant", "GH_TOKEN", "--",
				"sh", "-c", `"$@" > /tmp/out 2>&1; cat /tmp/out`, "sh", link, "-c", line)
			if !strings.Contains(result.Stdout, want) || strings.Contains(result.Stdout, b.canary) {
				b.Errorf("%s: want %q, got %+v", line, want, result)
			}
		}
		if !strings.Contains(b.sh("grep -r API_TOKEN .").Stdout, b.canary) {
			b.Error("without masking, grep must find the canary")
		}
		b.run(link, "-c", "grep -rh API_TOKEN . > /tmp/chosen").OK(b)
		if chosen, _ := os.ReadFile(b.root + "/tmp/chosen"); !strings.Contains(string(chosen), b.canary) {
			b.Errorf("a file of the command's choosing was masked: %q", chosen)
		}
	})
}

func TestShellMasksNothingThatCommandsCannotRead(t *testing.T) {
	b := newBox(t)
	withheld, hidden := rig.Canary(), rig.Canary()
	b.env = append(b.env, "GH_TOKEN="+withheld)
	rig.Must(t, os.Symlink(b.write("home/.vault-token", hidden), b.project+"/.env.local"))
	b.write("guesses", withheld+" "+hidden)
	if got := b.run(link, "-c", "cat "+b.root+"/guesses").OK(t); got != withheld+" "+hidden {
		t.Errorf("the shell confirmed a guess: %q", got)
	}
}

func TestBackgroundJobsOutliveTheShell(t *testing.T) {
	b := newBox(t)
	b.env = append(b.env, "ENTRY_QUIET=true")
	// The job goes on only after the shell has ended, and cat ends only when the job has.
	job := link + ` -c '(read _ < /tmp/go; grep -rh API_TOKEN .) & printf early; exit 3'`
	got := b.run("sh", "-c", "mkfifo /tmp/go; { "+job+"; echo \" $?\"; echo > /tmp/go; } | cat").OK(t)
	if got != "early 3\nAPI_TOKEN=[redacted API_TOKEN]" {
		t.Errorf("got %q", got)
	}
}

func TestShellEndsAsBashDoes(t *testing.T) {
	b := newBox(t)
	b.env = append(b.env, "ENTRY_QUIET=true")
	for _, script := range []string{
		`"$0" -c 'kill -TERM $$' 2>&1; echo $?`,
		`{ "$0" -c yes; echo $? >&2; } | head -1`,
		`"$0" -c 'head -c 3000000 /dev/zero; echo a >&2; echo b' 2>&1 | cksum`,
		`mkfifo /tmp/$$; "$0" -c "trap 'exit 7' TERM; echo > /tmp/$$; while :; do sleep 0.01; done" &
			read _ < /tmp/$$; rm /tmp/$$; kill $!; wait $!; echo $?`,
	} {
		if got, want := b.run("sh", "-c", script, link), b.run("sh", "-c", script, "bash"); got != want {
			t.Errorf("%s: got %+v, want %+v", script, got, want)
		}
	}
}

func TestShellMasksOnATerminal(t *testing.T) {
	b := newBox(t)
	b.env = append(b.env, "ENTRY_QUIET=true")
	cmd := b.command(link, "-c", "stty size; test -t 0 -a -t 1 -a -t 2 && read -r word && grep -rh $word . > /dev/tty")
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	terminal, err := pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 31, Cols: 97}, cmd.SysProcAttr)
	rig.Must(t, err)
	defer terminal.Close()
	_, err = terminal.WriteString("API_TOKEN\n")
	rig.Must(t, err)
	out, _ := io.ReadAll(terminal) // it ends with EIO
	rig.Must(t, cmd.Wait())
	if !strings.Contains(string(out), "31 97\r\n") || !strings.HasSuffix(string(out), "=[redacted API_TOKEN]\r\n") {
		t.Errorf("got %q", out)
	}
}
