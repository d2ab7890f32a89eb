package image

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/opencontainers/go-digest"
)

func TestDestination(t *testing.T) {
	for _, c := range [][3]string{
		{"docker-daemon:app", "app:2", "docker-daemon:app:2"},
		{"docker-daemon:r.test/app", "r.test/app:2", "docker-daemon:r.test/app:2"},
		{"containerd:app", "r.test/app", "docker://r.test/app"},
		{"docker://r.test/app", "r.test/app:2", "docker://r.test/app:2"},
		{"docker://debian", "me/debian", "docker-daemon:me/debian"},
		{"docker://debian", "docker-archive:no-such.tar", "docker-archive:no-such.tar:debian:latest-entry"},
		{"oci:no-such:v1", "docker-archive:no-such.tar", "docker-archive:no-such.tar"},
	} {
		from, _ := ParseRef(c[0])
		to, _ := ParseRef(c[1])
		if got := (Stores{}).Destination(from, to).String(); got != c[2] {
			t.Errorf("%s to %s went to %s", c[0], c[1], got)
		}
	}
}

func FuzzParseRef(f *testing.F) {
	seeds := []string{"docker:20", "registry:2", "oci:", "oci:a:b", "docker-archive:a:b:c", "UPPER", "a/../b"}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := ParseRef(text)
		readsBack := ref.String() == text || ref.String()+":" == text
		if err == nil && (ref.IsFile() != (ref.Path != "") || !readsBack) {
			t.Errorf("%q became %+v", text, ref)
		}
	})
}

// Whatever an archive says, a layer that reads to its end has the config's digest.
func FuzzArchive(f *testing.F) {
	config := `{"rootfs":{"diff_ids":["` + digest.FromString("layer").String() + `"]}}`
	f.Add(`[{"Config":"c","Layers":["link"]}]`, config, "layer")
	f.Add(`[{"Config":"c","Layers":["./l"]}]`, config, "other")
	f.Add(`[{"Config":"../c"},null]`, "null", "")
	f.Add(`[{"Config":"c","Layers":["l"]}]`, `{"rootfs":{"diff_ids":["x"]}}`, "")
	f.Fuzz(func(t *testing.T, manifest, config, content string) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for name, text := range map[string]string{archiveManifest: manifest, "c": config, "l": content} {
			_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))})
			_, _ = io.WriteString(w, text)
		}
		_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: "l"})
		_ = w.Close()
		file := filepath.Join(t.TempDir(), "a.tar")
		if err := os.WriteFile(file, archive.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
		img, err := Stores{}.Open(t.Context(), Ref{Form: Archive, Path: file})
		if err != nil {
			return
		}
		defer img.Close()
		variants, _ := img.Variants(t.Context(), "")
		for _, v := range variants {
			for _, d := range v.Manifest.Layers {
				data, err := img.read(t.Context(), d)
				if err == nil && d.Digest.Algorithm().FromBytes(data) != d.Digest {
					t.Errorf("%q passed as %s", data, d.Digest)
				}
			}
		}
	})
}
