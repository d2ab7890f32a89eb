package wrap

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"

	"entry/internal/cli/companion"
	"entry/internal/config"
)

// A folder of its own, so that no file of the image is replaced.
const entryPath = "/.entry/entry"

// An extra is a companion of entry that goes into the layer.
type extra struct {
	name     string
	required bool // otherwise it is left out if there is no build of it
}

// companions returns what an image needs besides entry. With no grant among the flags, they come
// from the manifest, and one may be a proxy grant. An image that had its own entry may use the shell.
func companions(s config.Settings, hadEntry bool) (extras []extra) {
	grants := slices.Concat(s.Grant, s.Worker, s.ShellGrant)
	needsProxy := slices.ContainsFunc(grants, func(g config.Grant) bool { return g.Delivery == config.ByProxy })
	if needsProxy || len(grants) == 0 || s.File != "" || hadEntry {
		extras = append(extras, extra{companion.Proxy, needsProxy})
	}
	if hadEntry {
		extras = append(extras, extra{name: companion.Gate})
	}
	return extras
}

// buildLayer packs entry for an architecture, with the extras that lie beside it.
func buildLayer(binaries []string, architecture string, extras []extra) (blob []byte, diffID digest.Digest, err error) {
	entry, err := choose(binaries, architecture)
	if err != nil {
		return nil, "", err
	}
	var compressed bytes.Buffer
	zipper, digester := gzip.NewWriter(&compressed), digest.SHA256.Digester()
	out := tar.NewWriter(io.MultiWriter(zipper, digester.Hash()))
	dir := path.Dir(entryPath)[1:] + "/"
	add := func(name, file string) error {
		content, err := os.ReadFile(file)
		if err == nil {
			err = out.WriteHeader(&tar.Header{Name: dir + name, Mode: 0o755, Size: int64(len(content))})
		}
		if err == nil {
			_, err = out.Write(content)
		}
		return err
	}
	err = errors.Join(out.WriteHeader(&tar.Header{Name: dir, Mode: 0o755}), add(companion.Entry, entry))
	for _, program := range extras {
		file, absent := choose([]string{filepath.Join(filepath.Dir(entry), program.name)}, architecture)
		if absent == nil {
			err = errors.Join(err, add(program.name, file))
		} else if program.required {
			return nil, "", fmt.Errorf("a proxy grant needs %s beside %s: %w", program.name, entry, absent)
		}
	}
	err = errors.Join(err, out.Close(), zipper.Close())
	return compressed.Bytes(), digester.Digest(), err
}

// choose returns the first of the binaries that is for an architecture.
func choose(binaries []string, architecture string) (string, error) {
	machine, ok := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[architecture]
	if !ok {
		return "", errors.New("entry is for amd64 and arm64 only; choose the platforms with --platform")
	}
	for _, binary := range binaries {
		file, err := elf.Open(binary)
		if err != nil {
			return "", fmt.Errorf("%s is not a build of entry: %w", binary, err)
		}
		_ = file.Close()
		if file.Machine != machine {
			continue
		}
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			return "", fmt.Errorf("%s needs this machine's libraries; build it with CGO_ENABLED=0", binary)
		}
		return binary, nil
	}
	const advice = "give one with --binary FILE, or choose the platforms with --platform"
	return "", fmt.Errorf("no entry for %s; %s", architecture, advice)
}
