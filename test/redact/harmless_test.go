package redact

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"entry/test/rig"
)

// onTerminal starts cmd, and returns the other side of its terminal.
func onTerminal(t *testing.T, cmd *exec.Cmd) (*os.File, *bufio.Reader) {
	master, err := pty.Start(cmd)
	rig.Must(t, err)
	t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), master.Close() })
	return master, bufio.NewReader(master)
}

func readUntil(t *testing.T, from *bufio.Reader, end string) string {
	t.Helper()
	var text []byte
	for !bytes.HasSuffix(text, []byte(end)) {
		c, err := from.ReadByte()
		if err != nil {
			t.Fatalf("waiting for %q after %.1000q: %v", end, text, err)
		}
		text = append(text, c)
	}
	return string(text)
}

// The base64 of a key that starts with sk- starts with c, as does the question that fish asks of its terminal.
func TestAQuestionToTheTerminalIsNotHeldBack(t *testing.T) {
	const script = `stty -echo; printf '\033[c'; read; printf ${API_TOKEN:0:2}; read; echo ${API_TOKEN:2} end`
	key := "sk-" + rig.Canary()
	env, argv := granted(t, key, "bash", "-c", script)
	keys, screen := onTerminal(t, rig.Command(t, env, argv...))
	for _, question := range []string{"\033[c", "sk"} {
		readUntil(t, screen, question)
		fmt.Fprintln(keys)
	}
	rest := readUntil(t, screen, "end")
	rig.Has(t, rest, label)
	rig.Lacks(t, rest, key[3:9])
}

func TestAPromptInAPipeIsNotHeldBack(t *testing.T) {
	const script = `printf 'connect to postgres'; read; echo ${API_TOKEN:8}`
	url := "postgres://app:" + rig.Canary() + "@db/app"
	env, argv := granted(t, url, "--redact", "all", "bash", "-c", script)
	piped := []string{"bash", "-c", "{ " + script + "; } | " + rig.Entry(t) + " redact"}
	for _, argv := range [][]string{argv, piped} {
		p := rig.Spawn(t, rig.Command(t, env, argv...))
		readUntil(t, p.Out, "connect to postgres")
		fmt.Fprintln(p.In)
		p.Expect(t, label)
	}
}

func TestAValueWrittenSlowlyIsStillMasked(t *testing.T) {
	canary := rig.Canary()
	p := spawn(t, canary, `for i in 0 2 4 9 17; do printf ${API_TOKEN:last:i-last}; last=$i; sleep 0.2; done 2>&-
		echo ${API_TOKEN:last}`)
	if got := p.Line(t); strings.Contains(got, canary[:4]) || !strings.HasSuffix(got, label) {
		t.Errorf("got %q", got)
	}
}

// The command has ended and the grace period is over before the reader comes back.
func TestNothingIsLostAfterTERM(t *testing.T) {
	const lines = 30_000
	dir := rig.Dir(t)
	script := fmt.Sprintf(`trap 'seq %d; touch %s/done; exit' TERM; echo ready; sleep 1000 & wait`, lines, dir)
	env, argv := granted(t, rig.Canary(), "--redact", "all", "--grace", "0s", "sh", "-c", script)
	p := rig.Spawn(t, rig.Command(t, env, rig.AsPID1(t, argv...)...))
	p.Expect(t, "ready")
	rig.Must(t, unix.Kill(rig.ChildOf(t, p.Process.Pid), unix.SIGTERM))
	rig.Run(t, rig.Command(t, nil, "timeout", "5", "sh", "-c", "until [ -e $0/done ]; do sleep 0.01; done; sleep 2", dir))
	rest, err := io.ReadAll(p.Out)
	if got := strings.Count(string(rest), "\n"); err != nil || got != lines {
		t.Errorf("got %d lines, %v", got, err)
	}
}

func TestAnotherSignalGivesUpOnTheReader(t *testing.T) {
	env, argv := granted(t, rig.Canary(), "--redact", "all", "sh", "-c", `trap 'exit 0' TERM; yes & wait`)
	p := rig.Spawn(t, rig.Command(t, env, rig.AsPID1(t, argv...)...))
	p.Expect(t, "y")
	entry := rig.ChildOf(t, p.Process.Pid)
	rig.Run(t, rig.Command(t, nil, "sleep", "0.3")) // for the pipes to fill
	rig.Eventually(t, "entry to end", func() bool { return unix.Kill(entry, unix.SIGTERM) != nil })
	if code := p.Code(); code != 125 {
		t.Errorf("exit code %d", code)
	}
}

func TestLostOutputIsAFailure(t *testing.T) {
	for script, want := range map[string]int{"echo result": 125, "echo result; exit 3": 3, "true": 0} {
		env, argv := granted(t, rig.Canary(), "sh", "-c", script)
		cmd := rig.Command(t, env, append([]string{"sh", "-c", `"$@" >/dev/full 2>&1`, "-"}, argv...)...)
		if code := rig.Run(t, cmd).Code; code != want {
			t.Errorf("%s: exit code %d, want %d", script, code, want)
		}
	}
}

func TestAHangupReachesTheCommand(t *testing.T) {
	for _, which := range []string{"off", "logs"} {
		env, argv := granted(t, rig.Canary(), "--redact", which, "sh", "-c", `trap "" HUP; echo ready; cat; exit 9`)
		cmd := rig.Command(t, env, argv...)
		master, screen := onTerminal(t, cmd)
		readUntil(t, screen, "ready\r\n")
		master.Close()
		_ = cmd.Wait()
		if code := cmd.ProcessState.ExitCode(); code != 9 {
			t.Errorf("--redact %s: exit code %d", which, code)
		}
	}
}

func TestLinesOfServicesStayWholeOnATerminal(t *testing.T) {
	argv := rig.AsPID1(t, rig.Entry(t), "--quiet", "--config", writers(t))
	cmd := rig.Command(t, []string{"API_TOKEN=" + rig.Canary()}, argv...)
	_, screen := onTerminal(t, cmd)
	expectWholeLines(t, screen, "\r\n")
}

// A terminal may hand over a line and its CRLF in two steps, as the script does. No other line may land between them.
func TestLinesOfTheCommandStayWholeBesideAService(t *testing.T) {
	const lines = 200
	const settings = "services:\n  chatty: {command: [bash, -c, 'while :; do echo service; done']}\n"
	config := rig.Write(t, rig.Dir(t)+"/entry.yaml", settings, 0o644)
	script := fmt.Sprintf("for i in {1..%d}; do printf command; read -t 0.002; echo; done; echo end; sleep inf", lines)
	argv := rig.AsPID1(t, rig.Entry(t), "--quiet", "--config", config, "--grant", "API_TOKEN", "bash", "-c", script)
	_, screen := onTerminal(t, rig.Command(t, []string{"API_TOKEN=" + rig.Canary()}, argv...))
	// A writer that loses the processor in the middle of a line is not waited for, so some may be torn.
	if torn := strings.Count(readUntil(t, screen, "end"), "commandservice"); torn > lines/2 {
		t.Errorf("%d of %d lines were torn", torn, lines)
	}
}

func TestAKeystoreCostsAFewTimesItsSize(t *testing.T) {
	const size, rotations = 1 << 20, 40
	dir, random := rig.Dir(t), rand.NewChaCha8([32]byte{})
	rotate := func(size int) {
		keystore := make([]byte, size)
		_, _ = random.Read(keystore)
		rig.Must(t, os.Rename(rig.Write(t, dir+"/.new", string(keystore), 0o600), dir+"/keystore"))
	}
	anonymousAfter := func(size, rotations int) int {
		rotate(size)
		const script = `while "$0" secret get KEYSTORE; echo end; read; do :; done`
		p := rig.Spawn(t, rig.Command(t, nil, rig.Entry(t), "--quiet", "--redact", "all", "--no-confine",
			"--secrets-dir", dir, "--grant", "KEYSTORE:socket", "bash", "-c", script, rig.Entry(t)))
		for i := 0; ; i++ {
			if got := strings.Fields(readUntil(t, p.Out, "end\n")); strings.Join(got, "") != "[redactedKEYSTORE]end" {
				t.Fatalf("got %.100q", got)
			}
			if i == rotations {
				defer p.In.Close()
				return rig.StatusNumber(t, p.Process.Pid, "RssAnon") << 10
			}
			rotate(size)
			fmt.Fprintln(p.In)
		}
	}
	small, first, last := anonymousAfter(100, rotations), anonymousAfter(size, 0), anonymousAfter(size, rotations)
	t.Logf("%d kB with 100 bytes; with 1 MB, %d kB at first and %d kB in the end", small>>10, first>>10, last>>10)
	const constant = 8 << 20
	if max(first, last) > small+4*size+constant && !rig.Race() {
		t.Error("that is too much")
	}
}
