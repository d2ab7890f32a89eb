package relay

import (
	"archive/tar"
	"bytes"
	"testing"
)

func TestIsBinary(t *testing.T) {
	var archive bytes.Buffer
	if err := tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "app.env"}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, data string
		offset     int
		want       bool
	}{
		{"an archive", archive.String(), 0, true},
		{"an archive after much text", archive.String(), 10_000, true},
		{"gzip", "\x1f\x8b\x08", 0, true},
		{"a pickle", "\x80", 0, true},
		{"colours", "\x1b[1mready\x1b[m\x0f\r\n", 0, false},
		{"Latin-1", "d\xe9marr\xe9\n", 0, false},
		{"NULs in a log", "GET /\x00\x00\x00\x00\n", 10_000, false},
	} {
		if isBinary([]byte(c.data), c.offset) != c.want {
			t.Errorf("%s: want %v", c.name, c.want)
		}
	}
}
