package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"entry/test/rig"
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(data)
}

func pages() []string {
	top, _ := filepath.Glob(rig.Root() + "/*.md")
	docs, _ := filepath.Glob(rig.Root() + "/docs/*.md")
	return append(top, docs...)
}

// blocks returns the fenced blocks of a language.
func blocks(text, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestREADMECommandsInAClone(t *testing.T) {
	s := newShell(t, clone(t))
	readme := read(t, s.dir+"/README.md")
	commands := blocks(readme, "sh")
	if out := s.expect(
		commands[0],
		"PORT=80",
		"DATABASE_URL=postgres://app:hunter2@db/app",
	); strings.Contains(
		out,
		"API_TOKEN",
	) {
		t.Errorf("the command got API_TOKEN:\n%s", out)
	}
	if !strings.Contains(read(t, s.dir+"/.ci/run"), "\n"+commands[1]) {
		t.Errorf("CI does not run the README's %s", commands[1])
	}
	s.expect(regexp.MustCompile("`(CGO_ENABLED=0 go build .*?)`").FindStringSubmatch(readme)[1])
	s.expect(
		`entry=$PWD/bin/entry; cd /usr; $entry gate -- ls; OPENAI_API_KEY=example $entry --grant OPENAI_API_KEY:proxy env`,
		"OPENAI_BASE_URL=",
	)
}

func TestREADMEDockerfile(t *testing.T) {
	engine, programs, dir, canary := rig.Docker(t), rig.Dir(t), rig.Dir(t), rig.Canary()
	rig.Must(t, os.Link(rig.Entry(t), programs+"/entry"))
	engine.Import(t, programs, "local.test/entry")
	rig.Write(t, dir+"/Dockerfile", "FROM local.test/entry AS entry\nFROM "+rig.BaseImage+"\n"+
		blocks(read(t, rig.Root()+"/README.md"), "dockerfile")[0], 0o644)
	image := engine.Run(t, "build", "--quiet", dir).OK(t)
	out := engine.Run(t, "run", "--rm", "-e", "API_TOKEN="+canary, "-e", "DATABASE_URL=postgres://app:"+canary+"@db/app", image, "env").
		OK(t)
	if !strings.Contains(out, "DATABASE_URL=[redacted DATABASE_URL]") || strings.Contains(out, "API_TOKEN") {
		t.Error(out)
	}
}

// A console block must be true if it is one command that needs no engine and has no <placeholder> in its output.
func TestConsoleExamples(t *testing.T) {
	rig.Build(t, "cmd/entry-gate")
	home, ran := rig.Dir(t), 0
	rig.Write(t, home+"/.ssh/id_ed25519", rig.Canary(), 0o600)
	for _, page := range pages() {
		for _, block := range blocks(read(t, page), "console") {
			command, want, _ := strings.Cut(strings.TrimPrefix(block, "$ "), "\n")
			if strings.Contains(command, "docker") || strings.Contains(want, "$ ") || strings.Contains(want, "<") {
				continue
			}
			s := shell{t, rig.Dir(t), []string{"PATH=" + filepath.Dir(rig.Entry(t)) + ":/usr/bin:/bin", "HOME=" + home}}
			if got := strings.ReplaceAll(
				s.try(command).Output(),
				home,
				"/home/dev",
			); strings.Join(
				strings.Fields(got),
				" ",
			) != strings.Join(
				strings.Fields(want),
				" ",
			) {
				t.Errorf("%s: %s printed:\n%s", filepath.Base(page), command, got)
			}
			ran++
		}
	}
	if ran == 0 {
		t.Error("found no example")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading, punctuation := regexp.MustCompile(
		`\]\(([^:)#]*)#?([^:)]*)\)`,
	), regexp.MustCompile(
		`(?m)^#+ (.*)`,
	), regexp.MustCompile(
		`[^\w -]`,
	)
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			found := err == nil && match[2] == ""
			if err == nil && !found {
				for _, title := range heading.FindAllStringSubmatch(read(t, target), -1) {
					found = found ||
						match[2] == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
				}
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), match[0])
			}
		}
	}
}
