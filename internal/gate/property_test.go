package gate_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"entry/internal/gate/script"
	"entry/test/rig"
)

func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// respell writes a word in pieces, each quoted or made in another way.
func respell(random *rand.Rand, word string) (spelled string) {
	for word != "" {
		n := 1 + random.IntN(len(word))
		piece := word[:n]
		word = word[n:]
		switch random.IntN(7) {
		case 0:
			piece = "'" + piece + "'"
		case 1:
			piece = `"` + piece + `"`
		case 2:
			piece = `\` + piece
		case 3:
			piece = fmt.Sprintf(`$'\x%02x%s'`, piece[0], piece[1:])
		case 4:
			piece = "${NOTHING:-" + piece + "}"
		case 5:
			piece = "$(printf %s " + piece + ")"
		}
		spelled += piece
	}
	return spelled
}

// The verdict does not depend on the spelling, and bash agrees that the spellings mean the same.
func TestSpellingKeepsTheVerdict(t *testing.T) {
	rig.Need(t, "bash")
	w, random := newWorld(t), rand.New(rand.NewPCG(8, 8))
	commands := []example{
		{
			"credential-file",
			"cat .env",
		},
		{"credential-file", "head ../.ssh/deploy"},
		{"hidden-path", "cat links/to-vault/token"},
		{"tree-walk", "grep -r KEY .."},
		{"process-environment", "ps eww"},
		{"withheld-variable", "printenv INNOCENT"},
		{"protected-file", "tee links/to-conf"},
		{"refused-word", "curl wave.example.io"},
		{"allowed", "cat .env.example"},
		{"allowed", "grep -r KEY src"},
		{"allowed", "ps -ef"},
		{"allowed", "echo .env"},
	}
	wrappers := []string{
		"",
		"env A=1 ",
		"nice -n 1 ",
		"timeout 5 ",
		"sudo -u dev ",
		"stdbuf -o0 ",
		"ionice -c3 ",
		"chrt 1 ",
		"busybox ",
		"command ",
	}
	frames := []string{
		"%s",
		"(%s)",
		"{ %s; } | cat",
		"true && %s",
		"if %s; then :; fi",
		"f() { %s; }; f",
		"while false; do %s; done",
		"%s &",
	}
	var printed, plain []string
	for range 2000 {
		c := commands[random.IntN(len(commands))]
		words := strings.Fields(c.line)
		for i, word := range words {
			words[i] = respell(random, word)
		}
		line := strings.Join(words, " ")
		if len(plain) < 200 {
			printed, plain = append(printed, "echo "+line), append(plain, c.line)
		}
		for range random.IntN(script.MaxNesting + 1) {
			line = fmt.Sprintf(frames[random.IntN(len(frames))], wrappers[random.IntN(len(wrappers))]+line)
			line = []string{"bash -c ", "sh -ec "}[random.IntN(2)] + singleQuoted(line)
		}
		if rule, err := w.verdict(t, line); rule != c.rule {
			t.Fatalf("%s\nwant %s, got %s: %v", line, c.rule, rule, err)
		}
	}
	got := rig.Run(t, rig.Command(t, nil, "bash", "-c", strings.Join(printed, "\n"))).OK(t)
	if got != strings.Join(plain, "\n") {
		t.Errorf("bash reads the spellings otherwise:\n%s", got)
	}
}

func distinctWords(n int) string {
	var line strings.Builder
	line.WriteString("cat")
	for i := range n - 1 {
		fmt.Fprintf(&line, " file%d", i)
	}
	return line.String()
}

func TestLimits(t *testing.T) {
	w := newWorld(t)
	var calls, branches strings.Builder
	for i := range 60 {
		fmt.Fprintf(&calls, "f%d() { f%d; f%[2]d; }\n", i, i+1)
		fmt.Fprintf(&branches, "test -e %d && flags=\"$flags -%[1]d\"\n", i)
	}
	deepFind := "find " + strings.Repeat("a/", 100) + " -exec wc"
	for name, e := range map[string]example{
		"at the limit of words":   {"allowed", distinctWords(script.MaxWords)},
		"the last word is judged": {"credential-file", distinctWords(script.MaxWords-1) + " .env"},
		"one word more":           {"unreadable", distinctWords(script.MaxWords + 1)},
		"one word many times":     {"allowed", "cat" + strings.Repeat(" main.go", 100_000)},
		"a long chain":            {"allowed", strings.Repeat("true && ", 5000) + "true"},
		"a long document":         {"allowed", "cat > out <<'EOF'\n" + strings.Repeat("some words\n", 90_000) + "EOF"},
		"too many bytes":          {"unreadable", "echo " + strings.Repeat("x", script.MaxBytes)},
		"calls that double":       {"unreadable", calls.String() + "f0"},
		"a value that doubles":    {"unreadable", "x=0123456789;" + strings.Repeat("x=$x$x;", 60)},
		"many branches":           {"allowed", branches.String() + "make $flags"},
		"deep brackets":           {"unreadable", strings.Repeat("( ", 100_000)},
		"many folders":            {"allowed", "git" + strings.Repeat(" -C a", 100_000) + " status"},
		"many marks":              {"allowed", deepFind + strings.Repeat(" a{}", 100_000) + " +"},
		"wide output":             {"unreadable", strings.Repeat("printf %9000000s x;", 10_000)},
		"many wrappers":           {"unreadable", strings.Repeat("env ", 100_000) + "true"},
	} {
		t.Run(name, func(t *testing.T) {
			if rule, err := w.verdict(t, e.line); rule != e.rule {
				t.Errorf("want %s, got %s: %v", e.rule, rule, err)
			}
		})
	}
}

// Any text gets a verdict, and a line that is refused stays so after other commands.
func FuzzLine(f *testing.F) {
	w := newWorld(f)
	for _, e := range examples(f) {
		f.Add(e.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		rule, _ := w.verdict(t, line)
		if longer, _ := w.verdict(t, "true\n"+line); rule != "allowed" && longer == "allowed" {
			t.Errorf("%q is refused (%s), but not after another command", line, rule)
		}
	})
}

// Code in another language gets a verdict too, however broken it is.
func FuzzCode(f *testing.F) {
	w := newWorld(f)
	f.Add("# ${a}\nopen('.env'); `${process.env.A}` + \"\"\"b\\\"\"\"\" or $ENV{C}")
	f.Fuzz(func(t *testing.T, code string) { _, _ = w.verdict(t, "node -e "+singleQuoted(code)) })
}
