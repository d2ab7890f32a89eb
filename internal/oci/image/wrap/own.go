package wrap

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"io"
	"path"
	"slices"

	"entry/internal/cli/companion"
	"entry/internal/oci/image"
	"entry/internal/oci/initflags"
)

// errNested is for an entry that cannot be replaced. Below a second one, it would not get the secrets to grant.
var errNested = errors.New("the image already runs entry, from a script or behind another program; " +
	"it needs no wrapping, and its grants can come from ENTRY_GRANT")

// adopt takes over from an entry that the image was built to start with: it removes that
// from the commands, and keeps its flags. A program that is merely named entry stays.
func (c *imageConfig) adopt(ctx context.Context, img *image.Image, v image.Variant) error {
	whole := slices.Concat(c.entrypoint, c.Config.Cmd)
	if !initflags.MentionsInit(whole) {
		return nil
	}
	held, err := holdsEntry(ctx, img, v)
	if err != nil || !held {
		return err
	}
	flags, command, isInit := initflags.Split(whole)
	if !isInit {
		return errNested
	}
	c.imageFlags, c.adopted = flags, true
	if used := len(whole) - len(command); used <= len(c.entrypoint) {
		c.entrypoint = c.entrypoint[used:]
	} else {
		c.entrypoint = nil
		set(c.run, "Cmd", command)
	}
	return nil
}

// holdsEntry reports whether a layer has a build of entry, under that name.
func holdsEntry(ctx context.Context, img *image.Image, v image.Variant) (held bool, err error) {
	const largest = 64 << 20
	err = walk(ctx, img, v, func(h *tar.Header, content io.Reader) error {
		if held || path.Base(h.Name) != companion.Entry || h.Size > largest || "/"+h.Name == entryPath {
			return nil
		}
		program, err := io.ReadAll(content)
		info, _ := buildinfo.Read(bytes.NewReader(program)) // another program has none
		held = info != nil && info.Path == "entry/cmd/entry"
		return err
	})
	return held, err
}
