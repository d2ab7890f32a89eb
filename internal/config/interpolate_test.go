package config

import (
	"errors"
	"strings"
	"testing"
)

// expand knows SET, which holds value, and EMPTY. It may not use SECRET.
func expand(text, value string) (string, error) {
	got, _, err := Located{text, "file:1"}.Interpolate(func(name string) (string, bool, error) {
		if name == "SECRET" {
			return "", false, errors.New("it is a secret")
		}
		found, set := map[string]string{"SET": value, "EMPTY": ""}[name]
		return found, set, nil
	})
	return got, err
}

func TestInterpolate(t *testing.T) {
	for text, want := range map[string]string{
		"$SET/${SET}x $NONE.":                   "v/vx .",
		"$$SET $ $1 $(x) {} }$":                 "$SET $ $1 $(x) {} }$",
		"${SET-d} ${EMPTY-d} ${NONE-d}":         "v  d",
		"${SET:-d} ${EMPTY:-d} ${NONE:-d}":      "v d d",
		"${SET+r} ${EMPTY+r} ${NONE+r}":         "r r ",
		"${SET:+r} ${EMPTY:+r} ${NONE:+r}":      "r  ",
		"${SET:?why} ${EMPTY?why}":              "v ",
		`${NONE:-${EMPTY:-{"a": "$SET"}}}!`:     `{"a": "v"}!`,
		"${SET:-${NONE:?neither is set}}":       "v",
		"${NONE:+${NONE:?it cannot be needed}}": "",
	} {
		if got, err := expand(text, "v"); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
	for text, says := range map[string]string{
		"${EMPTY:?name it}": "name it", "${NONE:-${NONE?name it}}": "name it", "${SET:-$SECRET}": "a secret",
		"${SET": "write $$", "${}": "write $$", "${SET/a/b}": "write $$", "${SET:": "write $$",
		strings.Repeat("${NONE:-", 1000): "nested",
	} {
		if _, err := expand(text, "v"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.40q: got %v, want %q", text, err, says)
		}
	}
}

func FuzzInterpolate(f *testing.F) {
	for _, seed := range []string{"$SET ${SET:-x} $$", "${NONE:-${SET+{$SET}}}", "${EMPTY:?$SET}", "${", "$\xff"} {
		f.Add(seed, "${SECRET}}$$")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		if got, err := expand(strings.ReplaceAll(text, "$", "$$"), value); err != nil || got != text {
			t.Fatalf("escaped, %q became %q, %v", text, got, err)
		}
		// What a variable holds is never read as syntax, so a stand-in for it gives the same result.
		const standIn = "\x00"
		outline, outlineErr := expand(text, standIn)
		got, err := expand(text, value)
		switch {
		case err != nil && !strings.HasPrefix(err.Error(), "file:1: "):
			t.Fatalf("the error has no line: %v", err)
		case value == "" || strings.Contains(text, standIn):
		case (err == nil) != (outlineErr == nil) || got != strings.ReplaceAll(outline, standIn, value):
			t.Fatalf("%q with %q: got %q, %v; the outline is %q, %v", text, value, got, err, outline, outlineErr)
		}
	})
}
