package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sys/unix"

	"entry/internal/oci/runtimespec"
)

const (
	defaultTag   = "latest"
	layoutMarker = `{"imageLayoutVersion":"` + v1.ImageLayoutVersion + `"}`
)

func blobPath(d v1.Descriptor) string {
	return filepath.Join(v1.ImageBlobsDir, d.Digest.Algorithm().String(), d.Digest.Encoded())
}

func tagOf(d v1.Descriptor) string { return d.Annotations[v1.AnnotationRefName] }

// nameOf returns the whole name that containerd and Docker note beside the tag, or else the tag.
func nameOf(d v1.Descriptor) string {
	return cmp.Or(d.Annotations[images.AnnotationImageName], tagOf(d))
}

// NewIndex returns an index of manifests.
func NewIndex(manifests ...v1.Descriptor) v1.Index {
	return v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex, Manifests: manifests}
}

// tagged returns the image's entry for a layout's index.json.
func (i *Image) tagged(tag string) v1.Descriptor {
	entry := i.Root
	entry.Annotations = map[string]string{v1.AnnotationRefName: cmp.Or(tag, defaultTag)}
	return entry
}

func readIndex(root *os.Root) (index v1.Index, err error) {
	f, err := regular(root.OpenFile(v1.ImageIndexFile, readOnly, 0))
	if err != nil {
		return index, fmt.Errorf("not an OCI layout: %w", err)
	}
	defer f.Close()
	data, err := runtimespec.ReadAll(f)
	if err != nil {
		return index, err
	}
	return parseIndex(data)
}

func parseIndex(data []byte) (index v1.Index, err error) {
	if json.Unmarshal(data, &index) != nil {
		return index, errors.New("its index.json is not a valid index")
	}
	return index, nil
}

func (i *Image) openLayout() error {
	root, err := os.OpenRoot(i.From.Path)
	if err != nil {
		return err
	}
	i.file = root
	i.open = func(_ context.Context, d v1.Descriptor) (io.ReadCloser, error) {
		return regular(root.OpenFile(blobPath(d), readOnly, 0))
	}
	index, err := readIndex(root)
	if err != nil {
		return err
	}
	return i.chooseTag(index, i.From.Name)
}

// chooseTag takes the image of a layout that has a tag, or a whole name. With neither it takes the only one, or latest.
func (i *Image) chooseTag(index v1.Index, tag string) error {
	var tags []string
	for _, d := range index.Manifests {
		tags = append(tags, tagOf(d))
	}
	slices.Sort(tags)
	tags = slices.Compact(tags)
	if tag == "" {
		tag = defaultTag
		if len(tags) == 1 {
			tag = tags[0]
		}
	}
	isOther := func(d v1.Descriptor) bool { return tagOf(d) != tag && nameOf(d) != FullName(tag) }
	index.Manifests = slices.DeleteFunc(index.Manifests, isOther)
	if len(index.Manifests) == 0 {
		return fmt.Errorf("it has no tag %q; name one of %q as %s%s:TAG", tag, tags, i.From.Form, i.From.Path)
	}
	return i.useIndex(index)
}

// useIndex makes the image of what is left of a layout's index.json.
func (i *Image) useIndex(index v1.Index) (err error) {
	if len(index.Manifests) == 1 {
		i.Root, i.listed = index.Manifests[0], index.Annotations
		return nil
	}
	// The platforms are listed in index.json itself.
	index.MediaType = v1.MediaTypeImageIndex
	i.Root, err = AddJSON(i, index.MediaType, index)
	return err
}

// parts lists what an image consists of, each part before any that refers to it.
func (i *Image) parts(ctx context.Context, variants []Variant) ([]v1.Descriptor, error) {
	var parts []v1.Descriptor
	for _, v := range variants {
		parts = append(append(parts, v.blobs()...), v.Descriptor)
	}
	_, indexes, err := i.Tree(ctx)
	slices.Reverse(indexes)
	return append(parts, indexes...), err
}

func (i *Image) copyBlob(ctx context.Context, w io.Writer, d v1.Descriptor) error {
	blob, err := i.Blob(ctx, d)
	if err != nil {
		return err
	}
	defer blob.Close()
	_, err = io.Copy(w, blob)
	return err
}

func (i *Image) saveLayout(ctx context.Context, variants []Variant, to Ref) error {
	if err := os.MkdirAll(to.Path, 0o755); err != nil {
		return err
	}
	dir, err := os.Open(to.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", to.Path, err)
	}
	marker := filepath.Join(to.Path, v1.ImageLayoutFile)
	if _, err := os.Stat(marker); err == nil {
		return i.addToLayout(ctx, variants, to)
	}
	return FillDir(to.Path, 0o755, func() error {
		if err := os.WriteFile(marker, []byte(layoutMarker), 0o644); err != nil {
			return err
		}
		return i.addToLayout(ctx, variants, to)
	})
}

func (i *Image) addToLayout(ctx context.Context, variants []Variant, to Ref) error {
	root, err := os.OpenRoot(to.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	index, err := readIndex(root)
	if errors.Is(err, fs.ErrNotExist) {
		index, err = NewIndex(), nil
	}
	if err != nil {
		return err
	}
	parts, err := i.parts(ctx, variants)
	if err != nil {
		return err
	}
	for _, d := range parts {
		if err := d.Digest.Validate(); err != nil {
			return err
		}
		if info, err := root.Stat(blobPath(d)); err == nil && info.Size() == d.Size {
			continue
		}
		// Through root, this fails if a link leads out of the layout.
		if err := root.MkdirAll(filepath.Dir(blobPath(d)), 0o755); err != nil {
			return err
		}
		write := func(f *os.File) error { return i.copyBlob(ctx, f, d) }
		if err := replaceFile(filepath.Join(to.Path, blobPath(d)), write); err != nil {
			return err
		}
	}
	entry := i.tagged(to.Name)
	hasSameTag := func(d v1.Descriptor) bool { return tagOf(d) == tagOf(entry) }
	index.Manifests = append(slices.DeleteFunc(index.Manifests, hasSameTag), entry)
	write := func(f *os.File) error { return json.NewEncoder(f).Encode(index) }
	return replaceFile(filepath.Join(to.Path, v1.ImageIndexFile), write)
}
