package layer

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
)

func TestExpandKeepsEveryByte(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	encoder, _ := zstd.NewWriter(nil)
	for _, size := range []int{0, 1, 3, 256 << 10, 256<<10 + 1, 3 << 20} {
		plain := make([]byte, size)
		_, _ = random.Read(plain)
		for _, blob := range [][]byte{plain, encoder.EncodeAll(plain, nil)} {
			var got bytes.Buffer
			collect := func(r io.Reader) error { _, err := got.ReadFrom(r); return err }
			err := Expand(iotest.HalfReader(bytes.NewReader(blob)), collect)
			if err != nil || !bytes.Equal(got.Bytes(), plain) {
				t.Errorf("%d bytes gave %d, %v", size, got.Len(), err)
			}
		}
	}
}

func TestAnErrorAfterTheArchiveIsSeen(t *testing.T) {
	damage := errors.New("wrong digest")
	blob := io.MultiReader(bytes.NewReader(make([]byte, 4<<20)), iotest.ErrReader(damage))
	if err := Walk(blob, 4<<20, nil); !errors.Is(err, damage) {
		t.Error(err)
	}
}

// The manifest's size is the attacker's word, and zeros after the archive's end are in no header.
func TestBombThatLiesAboutItsSize(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	blob := bytes.Repeat(encoder.EncodeAll(make([]byte, 8<<20), nil), 1000)
	if err := Walk(bytes.NewReader(blob), 1<<40, nil); !errors.Is(err, errBomb) {
		t.Error(err)
	}
}

// Each line is a layer, and each word an entry: a kind, a name, and a link's target after ">".
func FuzzApplyWritesNothingOutside(f *testing.F) {
	f.Add("2a>.. 0a/victim")
	f.Add("2a>. 2a/b>..\n0b/victim")
	f.Add("5d 2d/up>.. 2d/up/out>.. 1h>out/victim 0out/.wh.victim\n0out/.wh..wh..opq")
	f.Fuzz(func(t *testing.T, script string) {
		if strings.Count(script, "..") > 4 || strings.Contains(script, ">/") {
			t.Skip("a fault must stay within the test's own folder")
		}
		top := t.TempDir()
		outer := filepath.Join(top, "1/2/3/4/5/6/7/8")
		if err := os.MkdirAll(outer+"/root", 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(outer+"/victim", []byte("intact"), 0o644); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(script) {
			var blob bytes.Buffer
			w := tar.NewWriter(&blob)
			for _, word := range strings.Fields(line) {
				name, target, _ := strings.Cut(word[1:], ">")
				header := tar.Header{Typeflag: word[0], Name: name, Linkname: target, Mode: 0o700}
				header.Uid, header.Gid = os.Getuid(), os.Getgid()
				_ = w.WriteHeader(&header)
			}
			_ = w.Close()
			_ = Apply(t.Context(), outer+"/root", &blob, int64(blob.Len()), digest.FromBytes(blob.Bytes()))
		}
		entries, _ := os.ReadDir(outer)
		if victim, _ := os.ReadFile(outer + "/victim"); len(entries) != 2 || string(victim) != "intact" {
			t.Errorf("outside the root are %v, with %q", entries, victim)
		}
	})
}
