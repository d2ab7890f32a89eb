package cli

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

// A name from the environment stays one word when it is pasted into a shell, and one line in a log.
func TestNamesStayText(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 1)), []rune("aZ_ '\"\\$`;*?~#&|<>(){}!\n\r\x1bé")
	script, want := `printf '%s\0'`, ""
	for range 1000 {
		name := make([]rune, random.IntN(8))
		for i := range name {
			name[i] = alphabet[random.IntN(len(alphabet))]
		}
		script, want = script+" "+Word(string(name)), want+string(name)+"\x00"
		if line := Printable(string(name)); strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("%q is printed as %q", string(name), line)
		}
	}
	if got, err := exec.Command("sh", "-c", script).Output(); err != nil || string(got) != want {
		t.Errorf("the shell read other words: %v", err)
	}
}
