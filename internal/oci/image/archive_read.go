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

func (i *Image) openArchiveFile(ctx context.Context) error {
	f, err := os.Open(i.From.Path)
	if err != nil {
		return err
	}
	head := make([]byte, 4)
	if _, err := f.ReadAt(head, 0); err != nil || layer.Detect(head) != layer.None {
		defer f.Close()
		return i.openArchiveStream(ctx, f, i.From.Name)
	}
	i.file = f
	return i.openArchive(ctx, f, i.From.Name)
}

// openArchiveStream spools an archive that cannot be read in place, because its manifest comes last.
func (i *Image) openArchiveStream(ctx context.Context, r io.Reader, name string) error {
	f, err := spool()
	if err != nil {
		return err
	}
	i.file = f
	if err := layer.Expand(r, func(r io.Reader) error { _, err := io.Copy(f, r); return err }); err != nil {
		return err
	}
	return i.openArchive(ctx, f, name)
}

// openArchive reads an archive of either kind. Those of Docker 25 and of `ctr images export` are both at once:
// their manifest.json names one platform, and their OCI layout holds that, the others and the attestations.
func (i *Image) openArchive(ctx context.Context, f *os.File, name string) error {
	m, err := listMembers(f)
	if err != nil {
		return err
	}
	isLayout := m.files[v1.ImageIndexFile] != nil
	if i.From.Form == OCIArchive && !isLayout {
		return errors.New("the archive holds no index.json; for what `docker save` writes, say docker-archive:FILE")
	}
	listed, err := m.images()
	if isLayout && (i.From.Form == OCIArchive || len(listed) == 0) {
		index, err := i.useArchivedLayout(m)
		if err != nil {
			return err
		}
		return i.chooseTag(index, name)
	}
	if err != nil {
		return err
	}
	chosen, err := choose(listed, name)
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
	if isLayout {
		if found, err := i.chooseByConfig(ctx, m, digest.FromBytes(data)); found || err != nil {
			return err
		}
	}
	return i.useListed(m, chosen, data)
}

// useArchivedLayout makes the archive's blobs folder the source of blobs, and returns its index.
func (i *Image) useArchivedLayout(m members) (v1.Index, error) {
	i.has = func(_ context.Context, d v1.Descriptor) bool {
		if d.Digest.Validate() != nil {
			return true // so that reading it says what is wrong
		}
		_, err := m.find(blobPath(d))
		return err == nil
	}
	i.open = func(_ context.Context, d v1.Descriptor) (io.ReadCloser, error) {
		file, err := m.find(blobPath(d))
		if err != nil {
			return nil, err
		}
		return io.NopCloser(io.NewSectionReader(file, 0, file.Size())), nil
	}
	data, err := m.read(v1.ImageIndexFile)
	if err != nil {
		return v1.Index{}, err
	}
	return parseIndex(data)
}

// chooseByConfig looks in the archive's layout for the image of which one platform has a config.
func (i *Image) chooseByConfig(ctx context.Context, m members, config digest.Digest) (found bool, err error) {
	index, err := i.useArchivedLayout(m)
	if err != nil {
		return false, err
	}
	for _, candidate := range index.Manifests {
		i.Root = candidate
		variants, _ := i.Variants(ctx, "") // another image of the archive need not be whole
		if slices.ContainsFunc(variants, func(v Variant) bool { return v.Manifest.Config.Digest == config }) {
			isOther := func(d v1.Descriptor) bool { return nameOf(d) != nameOf(candidate) }
			index.Manifests = slices.DeleteFunc(index.Manifests, isOther)
			return true, i.useIndex(index)
		}
	}
	return false, nil
}

// useListed makes a manifest for an image of manifest.json, whose config is data.
func (i *Image) useListed(m members, chosen archived, data []byte) (err error) {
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
	i.has = nil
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

// images returns what manifest.json lists.
func (m members) images() (all []archived, err error) {
	data, err := m.read(archiveManifest)
	if err == nil && json.Unmarshal(data, &all) != nil {
		return nil, errors.New("the archive's manifest.json is not valid")
	}
	return all, err
}

func choose(all []archived, name string) (archived, error) {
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
