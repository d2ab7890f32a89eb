package image

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"entry/internal/oci/image/layer"
	"entry/internal/oci/runtimespec"
)

const archiveManifest = "manifest.json"

// archived is an element of the manifest.json that `docker save` writes.
type archived struct {
	Config   string
	RepoTags []string
	Layers   []string
}

// members are the files of an archive, which are read in place.
type members struct {
	files map[string]*io.SectionReader
	links map[string]string
}

func (i *Image) openArchiveFile() error {
	f, err := os.Open(i.From.Path)
	if err != nil {
		return err
	}
	head := make([]byte, 4)
	if _, err := f.ReadAt(head, 0); err != nil || layer.Detect(head) != layer.None {
		defer f.Close()
		return i.openArchiveStream(f, i.From.Name)
	}
	i.file = f
	return i.openArchive(f, i.From.Name)
}

// openArchiveStream spools an archive that cannot be read in place, because its manifest comes last.
func (i *Image) openArchiveStream(r io.Reader, name string) error {
	f, err := spool()
	if err != nil {
		return err
	}
	i.file = f
	if err := layer.Expand(r, func(r io.Reader) error { _, err := io.Copy(f, r); return err }); err != nil {
		return err
	}
	return i.openArchive(f, name)
}

func (i *Image) openArchive(f *os.File, name string) error {
	m, err := listMembers(f)
	if err != nil {
		return err
	}
	chosen, err := m.choose(name)
	if err != nil {
		return err
	}
	if i.From.Name == "" && len(chosen.RepoTags) > 0 {
		i.From.Name = chosen.RepoTags[0]
	}
	data, err := m.read(chosen.Config)
	if err != nil {
		return err
	}
	manifest := v1.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageManifest}
	manifest.Config = i.Add(v1.MediaTypeImageConfig, data)
	if named := digestInName(chosen.Config); named != "" && named != manifest.Config.Digest {
		return fmt.Errorf("refused: wrong digest: the config is not %s", named)
	}
	var config v1.Image
	if json.Unmarshal(data, &config) != nil || len(config.RootFS.DiffIDs) != len(chosen.Layers) {
		return errors.New("refused: the config does not describe the archive's layers")
	}
	blobs := map[digest.Digest]*io.SectionReader{}
	for n, name := range chosen.Layers {
		file, err := m.find(name)
		if err != nil {
			return err
		}
		d, err := describeLayer(file, name, config.RootFS.DiffIDs[n])
		if err != nil {
			return err
		}
		blobs[d.Digest], manifest.Layers = file, append(manifest.Layers, d)
	}
	i.open = func(_ context.Context, d v1.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(blobs[d.Digest], 0, d.Size)), nil
	}
	i.Root, err = AddJSON(i, manifest.MediaType, manifest)
	return err
}

func describeLayer(file *io.SectionReader, name string, diffID digest.Digest) (d v1.Descriptor, err error) {
	head := make([]byte, 4)
	_, _ = file.ReadAt(head, 0) // a shorter file is not compressed
	compression := layer.Detect(head)
	d = v1.Descriptor{MediaType: v1.MediaTypeImageLayer + string(compression), Digest: diffID, Size: file.Size()}
	if compression != layer.None {
		d.Digest = digestInName(name)
		if d.Digest == "" || d.Digest == diffID {
			d.Digest, err = digest.FromReader(io.NewSectionReader(file, 0, d.Size))
		}
	}
	return d, err
}

// digestInName finds the digest in HEX.json, blobs/sha256/HEX, sha256:HEX or HEX.tar.gz.
func digestInName(name string) digest.Digest {
	hex, _, _ := strings.Cut(strings.TrimPrefix(path.Base(name), "sha256:"), ".")
	if d := digest.NewDigestFromEncoded(digest.SHA256, hex); d.Validate() == nil {
		return d
	}
	return ""
}

func listMembers(f *os.File) (members, error) {
	const maxMembers = 100_000
	m := members{map[string]*io.SectionReader{}, map[string]string{}}
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return m, err
	}
	whole, guard := io.NewSectionReader(f, 0, size), layer.NewGuard(size)
	for entries := tar.NewReader(whole); len(m.files)+len(m.links) < maxMembers; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return m, nil
		}
		if err != nil {
			return m, fmt.Errorf("not a whole tar archive: %w", err)
		}
		name, err := guard.Check(h)
		if err != nil {
			return m, err
		}
		switch h.Typeflag {
		case tar.TypeReg:
			offset, _ := whole.Seek(0, io.SeekCurrent)
			m.files[name] = io.NewSectionReader(f, offset, h.Size)
		case tar.TypeSymlink: // how Docker stores a layer that occurs twice
			m.links[name] = path.Join(path.Dir(name), h.Linkname)
		case tar.TypeLink:
			m.links[name] = path.Clean(h.Linkname)
		}
	}
	return m, fmt.Errorf("refused: more than %d files, so not what `docker save` writes", maxMembers)
}

func (m members) find(name string) (*io.SectionReader, error) {
	if file := cmp.Or(m.files[path.Clean(name)], m.files[m.links[path.Clean(name)]]); file != nil {
		return file, nil
	}
	return nil, fmt.Errorf("the archive holds no file %.200q; it must be what `docker save` writes", name)
}

func (m members) read(name string) ([]byte, error) {
	file, err := m.find(name)
	if err != nil {
		return nil, err
	}
	return runtimespec.ReadAll(io.NewSectionReader(file, 0, file.Size()))
}

func (m members) choose(name string) (archived, error) {
	data, err := m.read(archiveManifest)
	if err != nil {
		return archived{}, err
	}
	var all []archived
	if json.Unmarshal(data, &all) != nil {
		return archived{}, errors.New("the archive's manifest.json is not valid")
	}
	var names []string
	isWanted := func(tag string) bool { return FullName(tag) == FullName(name) }
	for _, image := range all {
		if name == "" && len(all) == 1 || slices.ContainsFunc(image.RepoTags, isWanted) {
			return image, nil
		}
		names = append(names, image.RepoTags...)
	}
	return archived{}, fmt.Errorf("name one of the archive's images, %q, as docker-archive:FILE:NAME", names)
}
