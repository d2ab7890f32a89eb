package filewatch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credpath"
)

// A link may lead out of the roots: a worktree shares the .env of the main checkout, and ~/.aws
// lies on a volume. What it leads to is judged under the link's name, which tells more about it.

// mostLinkedFolders bounds the folders outside the roots that one round searches.
const mostLinkedFolders = 32

// place is an entry of a watched folder.
type place struct {
	watch int
	name  string
}

// followLinks follows the links that this round has met. They come last, so that the roots get their watches first.
func (w *Watch) followLinks() {
	var searched []string
	for ; len(w.links) > 0; w.links = w.links[1:] {
		link := w.links[0]
		resolved, err := filepath.EvalSymlinks(link)
		if err != nil || w.overlapsRoot(resolved) {
			continue
		}
		info, err := os.Stat(resolved)
		switch {
		case err != nil:
		case info.Mode().IsRegular():
			w.watchLinkedFile(link, resolved)
		case !info.IsDir(), !w.isAmongSettings(link), slices.Contains(searched, resolved):
		case len(searched) == mostLinkedFolders:
			w.tooMany(filepath.Dir(link))
		default:
			searched = append(searched, resolved)
			w.search(link)
		}
	}
}

// overlapsRoot reports whether a real path is searched already, or is a folder above a root, as / is.
func (w *Watch) overlapsRoot(path string) bool {
	return slices.ContainsFunc(w.realRoots, func(root string) bool {
		return credpath.Within(path, root) || credpath.Within(root, path)
	})
}

// isAmongSettings reports whether a path is, or is below, an entry of a root whose name starts
// with a dot. Tools keep their logins there, while another link may lead to a whole disk of data.
func (w *Watch) isAmongSettings(path string) bool {
	return slices.ContainsFunc(w.roots, func(root string) bool { return strings.HasPrefix(path, root+"/.") })
}

// watchEntry has a change to one entry of a folder, or its replacement, count as a change to path.
func (w *Watch) watchEntry(entry, path string) {
	if watch, err := unix.InotifyAddWatch(w.inotify, filepath.Dir(entry), events); err == nil {
		w.linked[place{watch, filepath.Base(entry)}] = path
	}
}

func (w *Watch) watchLinkedFile(link, resolved string) {
	if len(w.linked) < mostLinkedFiles {
		w.watchEntry(resolved, link)
	}
	if _, _, changed := w.restamp(link); changed { // between the search and the watch
		w.readWhole(link)
	}
}
