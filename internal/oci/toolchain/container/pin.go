package container

import (
	"path/filepath"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"entry/internal/policy/credpath"
)

// pinned returns the mounts that show m. A file's path is part of how it is judged, so a
// command that moved a folder could unmask what is in it for the next run. The
// folders above each mask are therefore made mount points, which cannot be renamed.
// That holds even under a second mount of m, through which they look and work as before.
// Binding each onto itself would instead let another container swap in a link to anywhere on the host.
func (m Mount) pinned(masks []mask) []specs.Mount {
	bind := specs.Mount{Type: "bind", Source: m.Source, Destination: m.Target}
	bind.Options = []string{"rbind", "rprivate", "nosuid", "nodev"}
	if m.ReadOnly {
		bind.Options = append(bind.Options, "ro", "rro")
		return []specs.Mount{bind}
	}
	var folders []string
	for _, mask := range masks {
		if !credpath.Within(mask.Path, m.Source) || mask.Path == m.Source {
			continue
		}
		for dir := filepath.Dir(mask.Path); dir != m.Source; dir = filepath.Dir(dir) {
			folders = append(folders, filepath.Join(m.Target, dir[len(m.Source):]))
		}
	}
	mounts := []specs.Mount{bind}
	if len(folders) == 0 {
		return mounts
	}
	slices.Sort(folders)
	for _, folder := range slices.Backward(slices.Compact(folders)) { // inner ones first, while they can be reached
		mounts = append(mounts, specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: folder})
	}
	return append(mounts, bind)
}
