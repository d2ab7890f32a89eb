// Package place says where a path leads, and how that lies to the paths that
// are guarded. It reads the file system but opens no file.
package place

import (
	"os"
	"path"
	"strings"
	"syscall"
)

const (
	maxLinks = 40   // the kernel's limit
	maxPath  = 4096 // the same
)

// A Place is where a path leads.
type Place struct {
	Path   string // clean, with no symbolic link in it
	Exists bool
	IsDir  bool
	// Linked identifies a regular file that has other names too.
	Linked Inode
}

// An Inode identifies a file. The zero Inode is none.
type Inode struct{ dev, ino uint64 }

// A Resolver follows paths, and remembers what it saw. Its zero value is ready.
type Resolver struct{ seen map[string]step }

type step struct {
	Place
	link string
}

// Resolve follows an absolute path as the kernel would. Where a part does not
// exist yet, the rest is taken by name.
func (r *Resolver) Resolve(file string) Place {
	if len(file) > maxPath {
		return Place{Path: path.Clean(file)}
	}
	at := Place{Path: "/", Exists: true, IsDir: true}
	for links := 0; file != ""; {
		var name string
		name, file, _ = strings.Cut(file, "/")
		switch {
		case name == "" || name == ".":
		case name == "..":
			at = r.look(path.Dir(at.Path)).Place
		case !at.Exists && !strings.Contains(file, ".."):
			return Place{Path: path.Join(at.Path, name, file)}
		default:
			next := r.look(path.Join(at.Path, name))
			if next.link == "" || links == maxLinks {
				at = next.Place
				continue
			}
			links++
			if file = next.link + "/" + file; next.link[0] == '/' {
				at = Place{Path: "/", Exists: true, IsDir: true}
			}
		}
	}
	return at
}

func (r *Resolver) look(file string) step {
	s, known := r.seen[file]
	if known {
		return s
	}
	s.Path = file
	var stat syscall.Stat_t
	if rest, ok := strings.CutPrefix(file, "/proc/"); ok && path.Base(rest) == "root" {
		s.link = "/" // also where the link is closed to us, or the process is not known
	} else if syscall.Lstat(file, &stat) == nil {
		s.Exists = true
		switch stat.Mode & syscall.S_IFMT {
		case syscall.S_IFDIR:
			s.IsDir = true
		case syscall.S_IFLNK:
			// The gate's descriptors are not the command's.
			if !ok || !strings.Contains(rest, "/fd/") {
				s.link, _ = os.Readlink(file)
			}
		case syscall.S_IFREG:
			if stat.Nlink > 1 {
				s.Linked = Inode{stat.Dev, stat.Ino}
			}
		}
	}
	if r.seen == nil {
		r.seen = map[string]step{}
	}
	r.seen[file] = s
	return s
}
