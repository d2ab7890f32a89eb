package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"entry/test/rig"
)

var fence = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")

// step is one command of a console block, and what the manual says that it prints.
type step struct{ command, output string }

func steps(console string) (found []step) {
	for _, text := range strings.Split("\n"+console, "\n$ ")[1:] {
		command, output, _ := strings.Cut(text, "\n")
		found = append(found, step{command, output})
	}
	return found
}

// printed reports whether got is the step's output. Blanks do not count, and "..." stands for any text.
func (s step) printed(got string) bool {
	want := regexp.QuoteMeta(strings.Join(strings.Fields(s.output), " "))
	want = strings.ReplaceAll(want, `\.\.\.`, ".*")
	return regexp.MustCompile("^" + want + "$").MatchString(strings.Join(strings.Fields(got), " "))
}

// follow does what a page says, in an empty folder: it saves each Dockerfile, and types each console block.
func follow(t *testing.T, page string, env ...string) {
	home := rig.Dir(t)
	rig.Write(t, home+"/.ssh/id_ed25519", rig.Canary(), 0o600)
	rig.Must(t, os.Mkdir(home+"/project", 0o755))
	path := "PATH=" + filepath.Dir(rig.Entry(t)) + ":" + os.Getenv("PATH")
	s := shell{t, home + "/project", append(env, path, "HOME="+home)}
	exports := ""
	for _, block := range fence.FindAllStringSubmatch(read(t, page), -1) {
		language, text := block[1], block[2]
		if strings.HasPrefix(text, "# Dockerfile\n") {
			rig.Write(t, s.dir+"/Dockerfile", text, 0o644)
		}
		if language != "console" {
			continue
		}
		for _, step := range steps(text) {
			if strings.HasPrefix(step.command, "export ") {
				exports += step.command + "\n"
				continue
			}
			// The last line keeps bash from replacing itself with the command.
			got := s.try("set +e; exec 2>&1\n" + exports + step.command + "\ntrue").Output()
			got = strings.ReplaceAll(got, home, "/home/dev")
			if !step.printed(got) {
				t.Errorf("$ %s\n%s\nThe manual has:\n%s", step.command, got, step.output)
			}
		}
	}
}

func TestTheManualAsItIsPrinted(t *testing.T) {
	rig.Need(t, "openssl", "runc")
	for _, companion := range programs[1:] {
		rig.Build(t, "cmd/"+companion)
	}
	engine, root := rig.Docker(t), rig.Dir(t)
	rig.Must(t, os.Link(rig.Entry(t), root+"/entry"))
	engine.Import(t, root, "entry")
	engine.Run(t, "tag", rig.BaseImage, "busybox").OK(t)
	defer func() { engine.Run(t, "rmi", "entry", "busybox") }()

	for _, page := range pages() {
		if strings.Contains(read(t, page), "```console") {
			name := strings.TrimPrefix(page, rig.Root()+"/")
			t.Run(name, func(t *testing.T) { follow(t, page, "DOCKER_HOST="+engine.Host, "DOCKER_BUILDKIT=0") })
		}
	}
}
