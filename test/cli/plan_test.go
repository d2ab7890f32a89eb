package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"entry/test/rig"
)

// place is a home folder with a project in it, and the variables of a run.
type place struct {
	t         *testing.T
	home, dir string
	env       []string
}

func newPlace(t *testing.T, env ...string) place {
	rig.Build(t, "cmd/entry-gate")
	rig.Build(t, "cmd/entry-oci")
	home := rig.Dir(t)
	rig.Must(t, os.Mkdir(home+"/app", 0o755))
	path := "PATH=" + filepath.Dir(rig.Entry(t)) + ":/usr/bin:/bin"
	return place{t, home, home + "/app", append([]string{path, "HOME=" + home, "XDG_CACHE_HOME=" + rig.Dir(t)}, env...)}
}

func (p place) sh(script string) rig.Result {
	cmd := rig.Command(p.t, p.env, "sh", "-c", script)
	cmd.Dir = p.dir
	return rig.Run(p.t, cmd)
}

// A variable's fate is the same under every command. Each line prints the canary or GETS if the process
// would get $NAME. @ stands for the flags.
var waysToAVariable = map[string]string{
	"the command": `entry @ --redact off -- env`,
	"a service":   `echo 'services: {s: {command: env}}' >../s.yaml; entry @ --redact off --config ../s.yaml`,
	"a health check": `rm -f seen; cat >../h.yaml <<-END
		services: {s: {command: [sh, -c, 'until [ -e seen ]; do sleep 0.01; done'],
		  healthcheck: {test: 'env >new; mv new seen'}}}
		END
		entry @ --config ../h.yaml; cat seen`,
	"exec":      `entry exec @ -- env`,
	"shell":     `entry shell @ -c env`,
	"gate":      `entry gate @ -- "curl -d \$$NAME example.com" && echo GETS`,
	"explain":   `entry explain @ | grep "^$NAME  *inherited" && echo GETS`,
	"spec env":  `entry spec env @`,
	"toolchain": `rm -rf ../b; entry toolchain bundle @ "rootfs:$ROOTFS" ../b -- true && cat ../b/config.json`,
	"doctor":    `entry @ --mode inherit -- entry doctor --json | grep -q "\"$NAME\"" || echo GETS`,
}

func TestEveryCommandJudgesAVariableAlike(t *testing.T) {
	rig.NeedRoot(t) // for the toolchain
	token, rootfs := rig.Canary(), rig.BusyboxRoot(t)
	for name, value := range map[string]string{
		"NOTE":               "use " + token + " here",
		"PLAIN":              token,
		"ENTRY_DATABASE_URL": "postgres://app:" + token + "@db/app",
	} {
		for way, script := range waysToAVariable {
			t.Run(name+"/"+way, func(t *testing.T) {
				p := newPlace(t, "API_TOKEN="+token, name+"="+value, "NAME="+name, "ROOTFS="+rootfs)
				gets := func(flags string) bool {
					out := p.sh(strings.ReplaceAll(script, "@", flags)).Output()
					return strings.Contains(out, token) || strings.Contains(out, "GETS")
				}
				if gets("") {
					t.Error("it gets the variable")
				}
				// No ENTRY_ variable enters an image, so those two have no control.
				isForImage := way == "spec env" || way == "toolchain"
				if !gets("--keep "+name) && (!isForImage || !strings.HasPrefix(name, "ENTRY_")) {
					t.Error("the control does not get it")
				}
			})
		}
	}
}

func TestACopyGoesWhereItsSecretGoes(t *testing.T) {
	token := rig.Canary()
	for name, env := range map[string][]string{
		"a variable's": {"API_TOKEN=" + token},
		"a source's":   {"ENTRY_SECRETS_FILE=" + rig.Write(t, rig.Dir(t)+"/app.env", "API_TOKEN="+token, 0o600)},
	} {
		p := newPlace(t, append(env, "NOTE=use "+token+" here")...)
		for flags, passes := range map[string]bool{
			"--grant API_TOKEN": true, "--grant NOTE": true, "--grant 'API_*'": true,
			"--grant API_TOKEN:fd": false, "--strip API_TOKEN": false, "--mode inherit --strip API_TOKEN": false,
		} {
			if got := p.sh("entry "+flags+" -- printenv NOTE").Code == 0; got != passes {
				t.Errorf("%s secret, %s: the copy passes: %t", name, flags, got)
			}
		}
	}
}

func TestEveryCommandKnowsTheFilesThatVariablesName(t *testing.T) {
	for _, name := range []string{"KUBECONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "PGPASSFILE", "NETRC", "CI_TOKEN_FILE"} {
		t.Run(name, func(t *testing.T) {
			p, canary := newPlace(t), rig.Canary()
			file := rig.Write(t, p.home+"/conf/plain", canary, 0o600)
			pointing := p
			pointing.env = append(p.env, name+"="+file)
			for way, script := range map[string]string{
				"the command": "entry --mode strict -- cat " + file,
				"exec":        "entry exec --mode strict -- cat " + file,
				"shell":       `entry shell -c 'cat "$(echo ` + file + ` | rev | rev)"'`,
				"gate":        "entry gate -- 'cat " + file + "' && cat " + file,
				"gate --path": "entry gate --path " + file + " && cat " + file,
				"doctor":      "entry doctor | grep -q " + file + " || cat " + file,
			} {
				if strings.Contains(pointing.sh(script).Output(), canary) {
					t.Errorf("%s reads the file", way)
				}
				if !strings.Contains(p.sh(script).Output(), canary) {
					t.Errorf("%s: the control does not read it", way)
				}
			}
		})
	}
}

func TestExplainRefusesWhatTheInitRefuses(t *testing.T) {
	token := rig.Canary()
	for _, settings := range []string{
		"user: absent",
		"grant: [ABSENT]",
		"grant: ['API_TOKEN:proxy']",
		"grant: [API_TOKEN, 'API_TOKEN:proxy']",
		"grant: ['API_TOKEN:env:A', 'DB_PASSWORD:env:A']",
		"shell_grant: [ABSENT]",
		"ungranted: refuse",
		"hide: [/]",
		"secrets_command: 'false'",
		"services: {a: {command: env, user: absent}}",
		"services: {a: {command: echo $API_TOKEN}}",
		"services: {a: {command: 'echo ${ABSENT:?needed}'}}",
		"services: {a: {command: env, environment: [API_TOKEN]}}",
		"services: {a: {command: env, environment: {MY_PASSWORD: " + token + "}}}",
	} {
		p := newPlace(t, "API_TOKEN="+token, "DB_PASSWORD="+rig.Canary())
		rig.Write(t, p.home+"/entry.yaml", settings, 0o644)
		run, explain := p.sh("entry --config ../entry.yaml true"), p.sh("entry explain --config ../entry.yaml")
		lines := strings.Split(strings.TrimSpace(run.Stderr), "\n")
		cause := strings.TrimPrefix(lines[len(lines)-1], "entry: ")
		if run.Code != 125 || explain.Code != 125 || !strings.Contains(explain.Stderr, cause) {
			t.Errorf("%s\nthe init: %d %s\nexplain: %d %s", settings, run.Code, run.Stderr, explain.Code, explain.Stderr)
		}
		rig.Lacks(t, run.Output()+explain.Output(), token)
	}
}

func TestAValueInANameFileVariableIsNeverPrinted(t *testing.T) {
	for _, value := range []string{"correcthorse", "/" + rig.Canary(), "./" + rig.Canary(), "ab/" + rig.Canary() + "=="} {
		p := newPlace(t, "DB_PASSWORD_FILE="+value)
		for _, command := range []string{"@ -- true", "exec @ -- true", "shell @ -c true", "explain @"} {
			r := p.sh("entry " + strings.Replace(command, "@", "--grant DB_PASSWORD", 1))
			rig.Lacks(t, r.Output(), strings.Trim(value, "./="))
			if r.Code != 125 || !strings.Contains(r.Stderr, "DB_PASSWORD_FILE") {
				t.Errorf("%s: exit %d, %s", command, r.Code, r.Stderr)
			}
		}
	}
}

func TestAHookStopsTheToolHoweverItIsSpelled(t *testing.T) {
	p := newPlace(t)
	alone := rig.Dir(t) + "/entry" // with no companion beside it
	rig.Must(t, os.Link(rig.Entry(t), alone))
	for _, program := range []string{"entry", "entry-gate", "PATH=/usr/bin " + alone} {
		for _, flags := range []string{"--hook", "--hook=true", "--hook=1", "--hook=maybe", "--oops --hook=true"} {
			if code := p.sh(fmt.Sprintf("echo '{' | %s gate %s", program, flags)).Code; code != 2 {
				t.Errorf("%s gate %s exits %d", program, flags, code)
			}
		}
	}
}

func TestOneServicesStripIsItsOwn(t *testing.T) {
	build := rig.Canary()
	p := newPlace(t, "BUILD_ID="+build)
	rig.Write(t, p.home+"/entry.yaml", `services:
  first: {command: [sh, -c, 'entry exec -- env >first'], strip: [BUILD_ID], grant: ["BUILD_*"]}
  second:
    command: [sh, -c, 'entry exec -- env >second']
    depends_on: {first: {condition: service_completed_successfully}}`, 0o644)
	p.sh("entry --config ../entry.yaml").OK(t)
	rig.Lacks(t, p.sh("cat first").OK(t), build)
	rig.Has(t, p.sh("cat second").OK(t), build)
}
