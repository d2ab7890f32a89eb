package gate_test

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"entry/test/rig"

	"github.com/goccy/go-yaml"
	"mvdan.cc/sh/v3/syntax"
)

var corpus = flag.String("corpus", "",
	"folders, separated by colons, to take command lines from; default: this module's dependencies")

// TestOrdinary judges, and never runs, the command lines in other projects'
// READMEs, workflows and Makefiles.
func TestOrdinary(t *testing.T) {
	dirs := filepath.SplitList(*corpus)
	if len(dirs) == 0 {
		const folders = "{{with .Module}}{{if not .Main}}{{.Dir}}{{end}}{{end}}"
		out, err := exec.Command("go", "list", "-e", "-deps", "-f", folders, "entry/...").Output()
		rig.Must(t, err)
		dirs = slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	}
	lines, w := map[string]bool{}, newWorld(t)
	w.settings.Refuse, w.settings.Withheld = nil, []string{"OPENAI_API_KEY"}
	for _, dir := range dirs {
		rig.Must(t, filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
			for _, line := range commandsIn(file) {
				lines[line] = true
			}
			return err
		}))
	}
	refused, rightly, broken := 0, 0, 0
	for _, line := range slices.Sorted(maps.Keys(lines)) {
		rule, err := w.verdict(t, line)
		if err == nil {
			continue
		}
		switch _, errParse := syntax.NewParser().Parse(strings.NewReader(line), ""); {
		case errParse != nil: // a synopsis such as `tool <file>`, or output
			broken++
			rule = "not shell"
		case rule == "credential-file" && credential.MatchString(line):
			rightly++
			rule = "names a credential"
		default:
			refused++
		}
		t.Logf("%s: %.200q", rule, line)
	}
	total := len(lines) - broken
	const summary = "of %d command lines, refused %d that name a credential file and %d others; %d more were not shell"
	t.Logf(summary, total, rightly, refused, broken)
	if total < 500 || refused*100 >= total {
		t.Error("want at least 500 lines, and under 1% refused")
	}
}

var (
	credential  = regexp.MustCompile(`\.(ssh|aws|kube|docker)/|\.(pem|key|env|netrc)\b`)
	fenced      = regexp.MustCompile("(?ms)^ *```(?:sh|bash|shell|console)\n(.*?)^ *```")
	prompted    = regexp.MustCompile(`(?m)^ *\$ (.*)$`)
	recipe      = regexp.MustCompile(`(?m)^\t[@+-]*(.*)$`)
	makeDefined = regexp.MustCompile(`(?m)^(\w+) *[:?]?= *([\w./ -]+)$`)
	makeUse     = regexp.MustCompile(`\$\$|\$\([^()$]*\)|\$\{[^{}$]*\}|\$[@<^*?]`)
	expression  = regexp.MustCompile(`\$\{\{.*?\}\}`)
)

func commandsIn(file string) []string {
	var blocks func(string) []string
	switch {
	case filepath.Ext(file) == ".md":
		blocks = readmeBlocks
	case filepath.Base(file) == "Makefile":
		blocks = makeBlocks
	case strings.Contains(file, "/.github/workflows/"):
		blocks = workflowBlocks
	default:
		return nil
	}
	data, _ := os.ReadFile(file) // a folder gives none
	var commands []string
	for _, block := range blocks(strings.ReplaceAll(string(data), "\\\n", " ")) {
		parsed, err := syntax.NewParser().Parse(strings.NewReader(block), "")
		if err != nil {
			commands = append(commands, strings.Split(block, "\n")...)
			continue
		}
		for _, stmt := range parsed.Stmts {
			var text strings.Builder
			_ = syntax.NewPrinter().Print(&text, stmt)
			commands = append(commands, text.String())
		}
	}
	return commands
}

func submatches(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func readmeBlocks(text string) (blocks []string) {
	for _, block := range submatches(fenced, text) {
		if typed := submatches(prompted, block); typed != nil {
			blocks = append(blocks, typed...)
		} else {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// makeBlocks gives each make variable its plain value, or else a word.
func makeBlocks(text string) (blocks []string) {
	values := map[string]string{"$$": "\x00"}
	for _, match := range makeDefined.FindAllStringSubmatch(text, -1) {
		values["$("+match[1]+")"] = match[2]
	}
	for _, line := range submatches(recipe, text) {
		for makeUse.MatchString(line) {
			line = makeUse.ReplaceAllStringFunc(line, func(use string) string {
				if value, ok := values[use]; ok {
					return value
				}
				return "value"
			})
		}
		blocks = append(blocks, strings.ReplaceAll(line, "\x00", "$"))
	}
	return blocks
}

func workflowBlocks(text string) (blocks []string) {
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run, Shell string } }
	}
	_ = yaml.Unmarshal([]byte(text), &workflow) // what is no workflow gives none
	for _, job := range workflow.Jobs {
		for _, step := range job.Steps {
			if step.Shell == "" || step.Shell == "bash" {
				blocks = append(blocks, expression.ReplaceAllString(step.Run, "value"))
			}
		}
	}
	return blocks
}
