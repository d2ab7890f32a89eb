package redact

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html/template"
	"log/slog"
	"strings"
	"testing"

	"entry/test/rig"
)

// awkwardValues have signs in their first bytes, so that no run of plain text is long enough to be found alone.
func awkwardValues() (values []string, marks []string) {
	for _, signs := range []string{`'"<&`, `\$ /`, "é%+`", "😀\t#=", `!*(;`} {
		random := strings.ReplaceAll(rig.Canary(), "f", "F") // PHP has an entity for "fj"
		a, b := random[1:4], random[4:12]
		values, marks = append(values, a+signs+b+signs+"Z9"), append(marks, b)
	}
	return values, marks
}

func redactText(t *testing.T, value, text string) string {
	cmd := rig.Command(t, []string{"API_TOKEN=" + value}, rig.Entry(t), "redact")
	cmd.Stdin = strings.NewReader(text)
	return rig.Run(t, cmd).OK(t)
}

// Each program prints the value in a known number of ways, and each of those must become one label.
func TestWhatProgramsPrintIsMasked(t *testing.T) {
	for _, c := range []struct {
		program, script string
		forms           int
	}{
		{"python3", "print.py", 23}, {"node", "print.js", 9}, {"php", "print.php", 15},
		{"java", "Print.java", 4}, {"bash", "print.sh", 36},
	} {
		t.Run(c.program, func(t *testing.T) {
			rig.Need(t, c.program)
			values, marks := awkwardValues()
			for i, value := range values {
				env := []string{"API_TOKEN=" + value, "LANG=C.UTF-8", "HOME=" + t.TempDir()}
				printed := rig.Run(t, rig.Command(t, env, c.program, "testdata/"+c.script)).Output()
				rig.Has(t, printed, marks[i])
				masked := redactText(t, value, printed)
				if n := strings.Count(masked, label); n != c.forms || strings.Contains(masked, marks[i]) {
					t.Errorf("%d of %d forms of %s were masked:\n%s", n, c.forms, value, masked)
				}
			}
		})
	}
}

func TestWhatGoPrintsIsMasked(t *testing.T) {
	page := template.Must(template.New("").Parse(`<a href="/?t={{.}}" title="{{.}}">{{.}}</a><script>f({{.}})</script>`))
	values, _ := awkwardValues()
	for _, value := range values {
		var out bytes.Buffer
		fmt.Fprintf(&out, "%q %+[1]q %#[1]v %[1]x\n", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "token", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info(fmt.Sprintf("%q", value))
		rig.Must(t, json.NewEncoder(&out).Encode([]any{value, []byte(value)}))
		rig.Must(t, xml.NewEncoder(&out).Encode(value))
		rig.Must(t, page.Execute(&out, value))
		if masked := redactText(t, value, out.String()); strings.Count(masked, label) != 13 {
			t.Errorf("%s was printed as\n%s", value, masked)
		}
	}
}
