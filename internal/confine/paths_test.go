package confine

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzParseMounts(f *testing.F) {
	f.Add("/deploy", "/srv/my project", "junk\n\n1 2 3")
	f.Add(`/a\040b`, "/tab\tand\nline", `1 2 0:3 /\ /\04`)
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace
	f.Fuzz(func(t *testing.T, root, point, rest string) {
		want := mount{"8:1", "/" + root, "/" + point, "ext4", "/dev/sda1"}
		table := fmt.Sprintf("36 35 8:1 %s %s rw - ext4 /dev/sda1 rw\n%s", escape(want.root), escape(want.point), rest)
		got := parseMounts(table)
		if len(got) == 0 || got[0] != want {
			t.Fatalf("got %q, want %q first", got, want)
		}
		for _, m := range got {
			if !filepath.IsAbs(m.root) || !filepath.IsAbs(m.point) {
				t.Errorf("%q is not absolute", m)
			}
		}
	})
}
