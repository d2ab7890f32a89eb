package config

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"
)

func split(text string) (texts []string, err error) {
	words, err := parseWords(Located{Text: text})
	for _, word := range words {
		texts = append(texts, word.Text)
	}
	return texts, err
}

func TestWords(t *testing.T) {
	for text, want := range map[string][]string{
		"irc --join #ops --tls":           {"irc", "--join", "#ops", "--tls"},
		`grep "a\.b" '\"' "\"" '' a\ b`:   {"grep", `a\.b`, `\"`, `"`, "", "a b"},
		"app \\\n  --port\t80\n":          {"app", "--port", "80"},
		`find -exec x {} \; '&&' "|"`:     {"find", "-exec", "x", "{}", ";", "&&", "|"},
		"app ${A:?set A; see > docs} $B":  {"app", "${A:?set A; see > docs}", "$B"},
		"app ${A:-{x y} ${B:-c d}} $${ e": {"app", "${A:-{x y} ${B:-c d}}", "$${", "e"},
	} {
		if got, err := split(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
	for text, says := range map[string]string{
		"migrate && serve": "no shell", "app >log": "no shell", "a; b": "no shell", "a | b": "no shell",
		`app "x`: "open quote", `app \`: "backslash",
	} {
		if _, err := split(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", text, err, says)
		}
	}
}

func FuzzWords(f *testing.F) {
	for _, seed := range []string{`a "b c" 'd' e\ f`, `"a\b\\" '' x`, "a \\\n b", "${A:-a b} #c", `"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
		if got, err := split(quoted); err != nil || !slices.Equal(got, []string{text}) {
			t.Fatalf("in quotes %q became %q, %v", text, got, err)
		}
		got, err := split(text)
		// A shell gives other characters a meaning, and the reference misreads \\ before a newline.
		if err != nil || strings.Trim(text, "abc-=. \t\n\"'\\") != "" || strings.Contains(text, "\\\\\n") {
			return
		}
		if want, err := shell.Fields(text, nil); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q: got %q; a shell gives %q, %v", text, got, want, err)
		}
	})
}
