package confine

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credpath"
	"entry/internal/sys"
)

// mounts is the mount table, read on first use.
type mounts struct {
	loaded bool
	list   []mount
}

// mount shows the folder or file root of a device at point.
type mount struct{ device, root, point string }

func parseMounts(text string) (list []mount) {
	for line := range strings.Lines(text) {
		var fields [5]string // id, parent, device, root, point
		for i := range fields {
			fields[i], line, _ = strings.Cut(line, " ")
		}
		m := mount{fields[2], unescape(fields[3]), unescape(fields[4])}
		if filepath.IsAbs(m.root) && filepath.IsAbs(m.point) {
			list = append(list, m)
		}
	}
	return list
}

// unescape decodes the four characters that the kernel escapes in /proc/self/mountinfo.
func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}

func (m *mounts) all() []mount {
	if !m.loaded {
		text, _ := sys.ReadFile("/proc/self/mountinfo", 64<<20) // with no /proc there is no telling
		m.loaded, m.list = true, parseMounts(string(text))
	}
	return m.list
}

// MountPoints returns the path of each mount that this process sees.
func MountPoints() []string { return new(mounts).below("/") }

// below returns the mount points inside a folder.
func (m *mounts) below(dir string) (points []string) {
	for _, mount := range m.all() {
		if mount.point != dir && credpath.Within(mount.point, dir) {
			points = append(points, mount.point)
		}
	}
	return points
}

// aliases returns the other paths at which mounts show a file, or part of a
// folder: a project that is mounted whole, say, and its secret once more alone.
func (m *mounts) aliases(path string) (others []string) {
	var own mount
	for _, mount := range m.all() {
		if credpath.Within(path, mount.point) && len(mount.point) >= len(own.point) {
			own = mount
		}
	}
	onDevice := filepath.Join(own.root, path[len(own.point):])
	for _, mount := range m.list {
		here, there := path, mount.point
		switch {
		case mount.device != own.device || mount == own:
			continue
		case credpath.Within(onDevice, mount.root):
			there = filepath.Join(there, onDevice[len(mount.root):])
		case credpath.Within(mount.root, onDevice):
			here = filepath.Join(here, mount.root[len(onDevice):])
		default:
			continue
		}
		var a, b unix.Stat_t
		if here != there && unix.Stat(here, &a) == nil && unix.Stat(there, &b) == nil && sys.ID(&a) == sys.ID(&b) &&
			!slices.Contains(others, there) {
			others = append(others, there)
		}
	}
	return others
}
