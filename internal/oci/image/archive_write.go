package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"entry/internal/oci/image/layer"
)

// writeArchive writes what `docker load` reads. The same image gives the same bytes.
func (i *Image) writeArchive(ctx context.Context, w io.Writer, v Variant, name string) error {
	out := tar.NewWriter(w)
	add := func(name string, size int64) error {
		return out.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644})
	}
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
		if err := add(file, size); err != nil {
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
	if err := add(archiveManifest, int64(len(manifest))); err != nil {
		return err
	}
	if _, err := out.Write(manifest); err != nil {
		return err
	}
	return out.Close()
}

func (i *Image) expandBlob(ctx context.Context, w io.Writer, d v1.Descriptor, size *int64) error {
	blob, err := i.Blob(ctx, d)
	if err != nil {
		return err
	}
	defer blob.Close()
	return layer.Expand(blob, func(r io.Reader) (err error) { *size, err = io.Copy(w, r); return err })
}
