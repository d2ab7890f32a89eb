package image

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/distribution/reference"
)

// Form is where an image is kept, as the prefix of its name.
type Form string

// The forms. The prefixes are skopeo's where it has one.
const (
	Anywhere   Form = ""
	Docker     Form = "docker-daemon:"
	Containerd Form = "containerd:"
	Registry   Form = "docker://"
	Layout     Form = "oci:"
	Archive    Form = "docker-archive:"
	OCIArchive Form = "oci-archive:"
	Rootfs     Form = "rootfs:"
)

// Ref names an image.
type Ref struct {
	Form Form
	Path string // of a layout, an archive or a root
	Name string // in an engine, a registry or an archive; the tag in a layout
}

// ParseRef reads an IMAGE or OUTPUT operand.
func ParseRef(text string) (Ref, error) {
	ref := Ref{Name: text}
	for _, form := range []Form{Docker, Containerd, Registry, Layout, Archive, OCIArchive, Rootfs} {
		if rest, ok := strings.CutPrefix(text, string(form)); ok {
			ref = Ref{Form: form, Name: rest}
		}
	}
	if ref.IsFile() {
		ref.Path, ref.Name = ref.Name, ""
		if _, err := os.Lstat(ref.Path); err != nil && ref.Form != Rootfs {
			ref.Path, ref.Name, _ = strings.Cut(ref.Path, ":")
		}
		if ref.Path == "" {
			return ref, fmt.Errorf("%s needs a path after the colon", ref.Form)
		}
		if ref.Form != Archive || ref.Name == "" {
			return ref, nil
		}
	}
	if _, err := reference.ParseAnyReference(ref.Name); err != nil {
		// The text is not repeated: a mistaken name may be a URL with a login.
		return ref, errors.New("not an image name; give NAME[:TAG] in lower case, " +
			"oci:DIR, oci-archive:FILE, docker-archive:FILE or rootfs:DIR")
	}
	return ref, nil
}

// IsFile reports whether the image is at a path.
func (r Ref) IsFile() bool { return r.Form == Layout || r.Form == Rootfs || r.IsArchive() }

// IsArchive reports whether the image is in a tar file.
func (r Ref) IsArchive() bool { return r.Form == Archive || r.Form == OCIArchive }

func (r Ref) String() string {
	if r.Path != "" && r.Name != "" {
		return string(r.Form) + r.Path + ":" + r.Name
	}
	return string(r.Form) + r.Path + r.Name
}

// FullName spells a name out, as in docker.io/library/debian:latest.
func FullName(name string) string {
	if named, err := reference.ParseDockerRef(name); err == nil {
		return named.String()
	}
	return name
}

// host returns the registry that a name spells out, if it does.
func host(name string) string {
	if first, _, ok := strings.Cut(name, "/"); ok && (strings.ContainsAny(first, ".:") || first == "localhost") {
		return first
	}
	return ""
}
