package container

import (
	"path/filepath"
	"testing"
)

func TestParseMount(t *testing.T) {
	for text, want := range map[string]Mount{
		"/a":          {"/a", "/a", false},
		".:ro":        {"/w", "/w", true},
		"../b:/c/:rw": {"/b", "/c", false},
		"ro:./d:ro":   {"/w/ro", "/w/d", true},
		"a:RO":        {},
		"a:/b:z":      {},
		":/b":         {},
	} {
		if got, err := ParseMount(text, "/w"); got != want || (err != nil) != (want == Mount{}) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func FuzzParseMount(f *testing.F) {
	f.Add("a/../..:/b//c:ro")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseMount(text, "/w")
		if err == nil && (m.Source != filepath.Join("/", m.Source) || m.Target != filepath.Join("/", m.Target)) {
			t.Errorf("%q gave %+v", text, m)
		}
	})
}
