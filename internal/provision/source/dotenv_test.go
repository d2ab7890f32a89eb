package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"entry/test/rig"
)

func show(secrets []Secret) string {
	var pairs []string
	for _, s := range secrets {
		pairs = append(pairs, s.Name+"="+s.Value.Reveal())
	}
	return strings.Join(pairs, "|")
}

func file(t *testing.T, text string) string {
	return rig.Write(t, filepath.Join(t.TempDir(), "app.env"), text, 0o600)
}

var dotenvs = map[string]string{
	"":                                       "",
	"A=1\n\n  # note\nexport\tB = two words": "A=1|B=two words",
	"A=pa$$word\nB=a#b\nC=a #b\nD=#a\nE= #a": "A=pa$$word|B=a#b|C=a|D=#a|E=",
	"A=${B} `c` \\n=it's\nexport=1\n":        "A=${B} `c` \\n=it's|export=1",
	`A="x\ny \"q\" \\n \t$B #c" # note`:      "A=x\ny \"q\" \\n \\t$B #c",
	`A='x\n "y" '`:                           `A=x\n "y" `,
	"A=\"one\n\n# two\n\"\nB='x\ny'\n":       "A=one\n\n# two\n|B=x\ny",
	"A=a\u00a0#\u00a0note":                   "A=a",
	"A=1\nb.c-d=2\nA=3\n":                    "A=3|b.c-d=2",
}

func TestDotenvHoweverItIsSaved(t *testing.T) {
	for text, want := range dotenvs {
		for _, saved := range []string{text, byteOrderMark + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), text + "\n\n"} {
			if secrets, err := File(file(t, saved)); err != nil || show(secrets) != want {
				t.Errorf("%q gives %q, %v; want %q", saved, show(secrets), err, want)
			}
		}
	}
}

func TestDotenvErrorsGiveTheLineAndNotItsText(t *testing.T) {
	canary := rig.Canary()
	for form, want := range map[string]string{
		"A='1\n2'\n%s":         ":3: expected NAME=value",
		"\n%s x=1":             ":2: the name",
		"A=\"%s\nB=1":          ":1: a quote opens",
		"A='it'%s":             ":1: text follows",
		"A=1\r\nPATH=%s":       ":2: PATH cannot be a secret",
		"\xff\xfeA\x00=\x00%s": ":1: the file is UTF-16",
	} {
		_, err := File(file(t, fmt.Sprintf(form, canary)))
		if err == nil || !strings.Contains(err.Error(), "app.env"+want) || strings.Contains(err.Error(), canary) {
			t.Errorf("%q: %v", form, err)
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	huge := file(t, "")
	rig.Must(t, os.Truncate(huge, 1<<40))
	for path, want := range map[string]string{huge: "16 MiB", "/dev/zero": "16 MiB", t.TempDir(): "is a directory", huge + "x": "no such file"} {
		if _, err := File(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

// FuzzDotenv checks that any text parses or fails cleanly, and that any value survives quoting.
func FuzzDotenv(f *testing.F) {
	for text := range dotenvs {
		f.Add(text)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, line, err := parseDotenv(text); (err != nil) != (line > 0) {
			t.Errorf("line %d: %v", line, err)
		}
		if secrets, _, err := parseDotenv(
			"A=\"" + quote.Replace(text) + "\"\nB=1\n",
		); err != nil ||
			show(secrets) != "A="+text+"|B=1" {
			t.Errorf("got %q, %v", show(secrets), err)
		}
	})
}
