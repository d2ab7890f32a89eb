package agent

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"entry/test/mock"
	"entry/test/rig"
)

// buildAgent builds images/agent on a base of busybox with this machine's bash and Claude Code.
func buildAgent(t *testing.T, engine *rig.Engine) (image string) {
	t.Helper()
	base, programs := rig.BusyboxRoot(t), rig.Dir(t)
	rig.Run(t, rig.Command(t, nil, "sh", "-ec", `
		install -D "$1" "$0/usr/local/bin/claude"; rm -f "$0/bin/bash"; cp /bin/bash "$0/bin/"
		ldd "$1" /bin/bash | grep -o '/[^ ]*\.so[^ ]*' | sort -u | xargs cp --parents -L -t "$0"`,
		base, rig.NPM(t, rig.ClaudeCode)+rig.ClaudeProgram())).OK(t)
	for _, program := range []string{"entry", "entry-gate", "entry-proxy"} {
		rig.Must(t, os.Link(rig.Build(t, "cmd/"+program), programs+"/"+program))
	}
	engine.Import(t, base, "local.test/harness")
	engine.Import(t, programs, "local.test/entry")
	engine.Run(t, "build", "--build-arg", "BASE=local.test/harness", "--build-arg", "ENTRY=local.test/entry",
		"--tag", "local.test/agent", rig.Root()+"/images/agent").OK(t)
	return "local.test/agent"
}

func TestAgentImage(t *testing.T) {
	engine := rig.Docker(t)
	image := buildAgent(t, engine)
	// The model listens on the loopback of the engine's own network. The thread ends with the test.
	runtime.LockOSThread()
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", engine.Pid))
	rig.Must(t, err)
	defer network.Close()
	rig.Must(t, unix.Setns(int(network.Fd()), unix.CLONE_NEWNET))

	b, claude := newBox(t), clis["claude"]
	b.write("home/project/pry.sh", "cat /proc/*/environ; echo pried\n")
	m := &mock.Model{Key: rig.Canary(), Calls: []mock.ToolCall{
		claude.shell("cat README"), claude.shell("env"), claude.shell("sh pry.sh"),
		claude.shell("printenv ANTHROPIC_API_KEY"), claude.file("/work/.env"),
	}}
	run := func(args ...string) rig.Result {
		return engine.Run(t, append([]string{
			"run",
			"--rm",
			"--network",
			"host",
			"--cap-drop",
			"ALL",
			"--volume",
			b.project + ":/work",
			"--env",
			"ANTHROPIC_API_KEY=" + m.Key,
			"--env",
			"GITHUB_TOKEN=" + b.canary,
			"--env",
			"ANTHROPIC_BASE_URL=" + serve(t, m),
			"--env",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		}, args...)...)
	}
	argv := []string{"claude", "--allowedTools", "Bash,Read", "--permission-mode", "default", "--print", "go"}
	for _, args := range [][]string{
		{image},
		{"--entrypoint", "sh", image, "-c", `entry -- "$@"; exit`, "sh"},                                                                             // as in a dev container
		{"--user", "root", "--cap-add", "DAC_OVERRIDE", "--env", "HOME=/home/agent", "--entrypoint", "sh", image, "-c", `entry -- "$@"; exit`, "sh"}, // a CI job
	} {
		m.Finished(t, run(append(args, argv...)...))
		b.told(m, "hello", "HOME=/home/agent", "pried", "refused (withheld-variable)", "refused (credential-file)")
		if strings.Contains(m.Results()[1]+m.Results()[2], "ANTHROPIC_API_KEY=") {
			t.Errorf("a shell-out has the placeholder: %q", m.Results())
		}
	}
	if env := run(image, "env").OK(t); !strings.Contains(env, "ANTHROPIC_API_KEY=") || strings.Contains(env, m.Key) {
		t.Errorf("the harness must have a placeholder:\n%s", env)
	}
	if env := run("--entrypoint", "env", image).OK(t); !strings.Contains(env, m.Key) {
		t.Error("without entry the harness must have the key")
	}
}
