package image

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

func isManifest(d v1.Descriptor) bool {
	return images.IsManifestType(d.MediaType) || images.IsIndexType(d.MediaType)
}

func (i *Image) openRegistry(ctx context.Context) error {
	ref, err := name.ParseReference(i.From.Name)
	if err != nil {
		return err
	}
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return err
	}
	root, err := puller.Get(ctx, ref)
	if err != nil {
		return fmt.Errorf("pulling from %s: %w", ref.Context().RegistryStr(), err)
	}
	i.Root = i.Add(string(root.MediaType), root.Manifest)
	i.open = func(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
		at := ref.Context().Digest(d.Digest.String())
		if isManifest(d) {
			manifest, err := puller.Get(ctx, at)
			if err != nil {
				return nil, err
			}
			return io.NopCloser(bytes.NewReader(manifest.Manifest)), nil
		}
		blob, err := puller.Layer(ctx, at)
		if err != nil {
			return nil, err
		}
		return blob.Compressed()
	}
	return nil
}

func (i *Image) saveRegistry(ctx context.Context, variants []Variant, target string, progress io.Writer) error {
	ref, err := name.ParseReference(target)
	if err != nil {
		return err
	}
	pusher, err := remote.NewPusher(remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return err
	}
	parts, err := i.parts(ctx, variants)
	if err != nil {
		return err
	}
	for _, d := range parts {
		part := pushed{d, func() (io.ReadCloser, error) { return i.Layer(ctx, d, progress, "pushing") }}
		manifest := pushedManifest{part, func() ([]byte, error) { return i.read(ctx, d) }}
		switch {
		case d.Digest == i.Root.Digest:
			err = pusher.Put(ctx, ref, manifest)
		case isManifest(d):
			err = pusher.Put(ctx, ref.Context().Digest(d.Digest.String()), manifest)
		default:
			var blob ggcr.Layer
			blob, err = partial.CompressedToLayer(part)
			if err == nil {
				err = pusher.Upload(ctx, ref.Context(), blob)
			}
		}
		if err != nil {
			return fmt.Errorf("pushing to %s: %w", ref.Context().RegistryStr(), err)
		}
	}
	return nil
}

// pushed presents a blob to go-containerregistry.
type pushed struct {
	d    v1.Descriptor
	open func() (io.ReadCloser, error)
}

func (p pushed) Digest() (ggcr.Hash, error)          { return ggcr.NewHash(p.d.Digest.String()) }
func (p pushed) Size() (int64, error)                { return p.d.Size, nil }
func (p pushed) MediaType() (types.MediaType, error) { return types.MediaType(p.d.MediaType), nil }
func (p pushed) Compressed() (io.ReadCloser, error)  { return p.open() }

type pushedManifest struct {
	pushed
	read func() ([]byte, error)
}

func (p pushedManifest) RawManifest() ([]byte, error) { return p.read() }
