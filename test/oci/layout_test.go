package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"runtime"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"entry/test/rig"
)

// A layout is an OCI layout that a test writes by hand, so that it can be wrong.
type layout struct {
	t   *testing.T
	dir string
}

type testLayer struct {
	v1.Descriptor
	diffID digest.Digest
}

type member struct {
	tar.Header
	content string
}

func file(name, content string) member {
	return member{tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}, content}
}

func link(kind byte, name, target string) member {
	return member{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

func tarOf(t *testing.T, members ...member) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		rig.Must(t, w.WriteHeader(&m.Header))
		_, err := io.WriteString(w, m.content)
		rig.Must(t, err)
	}
	rig.Must(t, w.Close())
	return out.String()
}

func busyboxTar(t *testing.T) string {
	return rig.Run(t, rig.Command(t, nil, "tar", "-C", rig.BusyboxRoot(t), "-c", ".")).Stdout
}

func newLayout(t *testing.T) layout { return layout{t, rig.Dir(t)} }

func (l layout) path(d v1.Descriptor) string { return l.dir + "/blobs/sha256/" + d.Digest.Encoded() }

func (l layout) blob(mediaType, content string) v1.Descriptor {
	d := v1.Descriptor{MediaType: mediaType, Digest: digest.FromString(content), Size: int64(len(content))}
	rig.Write(l.t, l.path(d), content, 0o644)
	return d
}

func (l layout) layer(mediaType, plain string) testLayer {
	var out bytes.Buffer
	var w io.WriteCloser
	if mediaType == v1.MediaTypeImageLayerZstd {
		w, _ = zstd.NewWriter(&out) // only options can be wrong
	} else {
		w, _ = gzip.NewWriterLevel(&out, gzip.BestSpeed)
	}
	_, err := io.WriteString(w, plain)
	rig.Must(l.t, err)
	rig.Must(l.t, w.Close())
	return testLayer{l.blob(mediaType, out.String()), digest.FromString(plain)}
}

func (l layout) gzip(members ...member) testLayer {
	return l.layer(v1.MediaTypeImageLayerGzip, tarOf(l.t, members...))
}

func (l layout) manifest(architecture string, config v1.ImageConfig, layers ...testLayer) v1.Descriptor {
	image := v1.Image{
		Platform: v1.Platform{OS: "linux", Architecture: architecture},
		Config:   config,
		RootFS:   v1.RootFS{Type: "layers"},
	}
	manifest := v1.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageManifest}
	for _, layer := range layers {
		manifest.Layers = append(manifest.Layers, layer.Descriptor)
		image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, layer.diffID)
	}
	manifest.Config = l.blob(v1.MediaTypeImageConfig, encode(l.t, image))
	d := l.blob(manifest.MediaType, encode(l.t, manifest))
	d.Platform = &image.Platform
	return d
}

func (l layout) index(manifests ...v1.Descriptor) string {
	return encode(l.t,
		v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex, Manifests: manifests})
}

// finish writes index.json and returns the layout's name.
func (l layout) finish(manifests ...v1.Descriptor) string {
	if len(manifests) > 1 {
		manifests = []v1.Descriptor{l.blob(v1.MediaTypeImageIndex, l.index(manifests...))}
	}
	rig.Write(l.t, l.dir+"/index.json", l.index(manifests...), 0o644)
	rig.Write(l.t, l.dir+"/oci-layout", `{"imageLayoutVersion":"1.0.0"}`, 0o644)
	return "oci:" + l.dir
}

func (l layout) image(layers ...testLayer) string {
	return l.finish(l.manifest(runtime.GOARCH, v1.ImageConfig{}, layers...))
}

// busyboxLayout returns an image of two layers, the second of which changes the first.
func busyboxLayout(t *testing.T, env ...string) string {
	l := newLayout(t)
	return l.finish(l.manifest(runtime.GOARCH, v1.ImageConfig{Env: env},
		l.layer(v1.MediaTypeImageLayerZstd, busyboxTar(t)), l.gzip(file(".wh.tini", ""), file("etc/marker", "second layer"))))
}
