package image

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"entry/internal/oci/image/layer"
)

// writeArchive writes what `docker load` reads. The same image gives the same bytes.
func (i *Image) writeArchive(ctx context.Context, w io.Writer, v Variant, name string) error {
	out := tar.NewWriter(w)
	var listed archived
	if named, err := reference.ParseDockerRef(name); err == nil {
		listed.RepoTags = []string{reference.FamiliarString(named)}
	}
	written := map[string]bool{}
	for n, d := range v.blobs() {
		if err := d.Digest.Validate(); err != nil {
			return err
		}
		file, size := blobPath(d), d.Size
		send := func(w io.Writer) error { return i.copyBlob(ctx, w, d) }
		if strings.HasSuffix(d.MediaType, "zstd") { // which Docker reads only since version 23
			send = func(w io.Writer) error { return i.expandBlob(ctx, w, d, &size) }
			if err := send(io.Discard); err != nil {
				return err
			}
			file = d.Digest.Encoded() + "/layer.tar"
		}
		if n == 0 {
			listed.Config = file
		} else {
			listed.Layers = append(listed.Layers, file)
		}
		if written[file] {
			continue
		}
		written[file] = true
		if err := beginMember(out, file, size); err != nil {
			return err
		}
		if err := send(out); err != nil {
			return err
		}
	}
	manifest, err := json.Marshal([]archived{listed})
	if err != nil {
		return err
	}
	return cmp.Or(addMember(out, archiveManifest, manifest), out.Close())
}

// writeOCIArchive writes a layout with every platform as one tar file.
func (i *Image) writeOCIArchive(ctx context.Context, w io.Writer, variants []Variant, tag string) error {
	parts, err := i.parts(ctx, variants)
	if err != nil {
		return err
	}
	index, err := json.Marshal(NewIndex(i.tagged(tag)))
	if err != nil {
		return err
	}
	out := tar.NewWriter(w)
	written := map[digest.Digest]bool{}
	for _, d := range parts {
		if written[d.Digest] {
			continue
		}
		written[d.Digest] = true
		if err := d.Digest.Validate(); err != nil {
			return err
		}
		if err := beginMember(out, blobPath(d), d.Size); err != nil {
			return err
		}
		if err := i.copyBlob(ctx, out, d); err != nil {
			return err
		}
	}
	if err := addMember(out, v1.ImageLayoutFile, []byte(layoutMarker)); err != nil {
		return err
	}
	return cmp.Or(addMember(out, v1.ImageIndexFile, index), out.Close())
}

func beginMember(out *tar.Writer, name string, size int64) error {
	return out.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644})
}

func addMember(out *tar.Writer, name string, content []byte) error {
	if err := beginMember(out, name, int64(len(content))); err != nil {
		return err
	}
	_, err := out.Write(content)
	return err
}

func (i *Image) expandBlob(ctx context.Context, w io.Writer, d v1.Descriptor, size *int64) error {
	blob, err := i.Blob(ctx, d)
	if err != nil {
		return err
	}
	defer blob.Close()
	return layer.Expand(blob, func(r io.Reader) (err error) { *size, err = io.Copy(w, r); return err })
}
