package credfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credpath"
)

// A walk runs before each toolchain command, so it reads folders in parallel,
// and neither stats nor copies the name of a file that cannot be a credential.
type walk struct {
	*Scanner
	linked map[uint64]Found
	spare  chan []byte // one buffer for each further goroutine that may run
	wg     sync.WaitGroup
	mu     sync.Mutex
	found  []Found
}

const direntBuffer = 64 << 10

func (s *Scanner) walk(dir string, linked map[uint64]Found) []Found {
	w := &walk{Scanner: s, linked: linked, spare: make(chan []byte, min(2*runtime.GOMAXPROCS(0), 16))}
	for range cap(w.spare) {
		w.spare <- nil
	}
	w.folder(unix.AT_FDCWD, dir, dir, make([]byte, direntBuffer), false)
	w.wg.Wait()
	return w.found
}

func (w *walk) add(file, rule string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.found = append(w.found, Found{file, rule})
}

// folder reads the folder dir, which is name in parent. With all set it judges every entry.
func (w *walk) folder(parent int, name, dir string, buf []byte, all bool) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	var below []string
	if err == nil {
		defer unix.Close(fd)
		below, err = w.list(fd, dir, buf, all)
	}
	if err != nil {
		if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && mayEnter(parent, name) {
			w.add(dir, "folder that cannot be listed")
		}
		return
	}
	for _, name := range below {
		sub, inside := dir+"/"+name, false
		if all || w.bases[strings.ToLower(name)] || strings.Contains(dir, "/kubernetes.io~") {
			var rule string
			rule, inside = w.IsAs(sub, sub)
			if inside && !w.allowsSomeOf(sub) {
				w.add(sub, rule)
				continue
			}
		}
		w.descend(fd, name, sub, buf, inside)
	}
}

// mayEnter reports whether a folder is open to one who knows a name in it, or who can change its mode.
func mayEnter(parent int, name string) bool {
	var st unix.Stat_t
	return !errors.Is(unix.Faccessat(parent, name, unix.X_OK, 0), unix.EACCES) ||
		unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && int(st.Uid) == os.Geteuid()
}

func (w *walk) descend(parent int, name, dir string, buf []byte, all bool) {
	if len(dir) < unix.PathMax { // another goroutine opens it by its whole path
		select {
		case own := <-w.spare:
			w.wg.Go(func() {
				if own == nil {
					own = make([]byte, direntBuffer)
				}
				w.folder(unix.AT_FDCWD, dir, dir, own, all)
				w.spare <- own
			})
			return
		default:
		}
	}
	w.folder(parent, name, dir, buf, all)
}

func (w *walk) allowsSomeOf(dir string) bool {
	return slices.ContainsFunc(w.allowed, func(file string) bool { return credpath.Within(file, dir) })
}

// list judges the files of an open folder and returns the names of its folders.
func (w *walk) list(fd int, dir string, buf []byte, all bool) (folders []string, err error) {
	for {
		n, err := unix.Getdents(fd, buf)
		if n <= 0 {
			return folders, err
		}
		// struct linux_dirent64: inode at 0, length at 16, type at 18, name from 19.
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
			name, kind := unsafe.String(&rest[19], bytes.IndexByte(rest[19:], 0)), rest[18]
			if kind == unix.DT_UNKNOWN {
				var st unix.Stat_t
				_ = unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) // if it is gone, it has no type
				kind = byte(st.Mode >> 12)
			}
			switch twin, linked := w.linked[binary.NativeEndian.Uint64(rest)]; {
			case name == "." || name == "..":
			case kind == unix.DT_DIR:
				folders = append(folders, strings.Clone(name))
			case linked && sameFile(twin.Path, dir+"/"+name):
				if !slices.Contains(w.allowed, dir+"/"+name) {
					w.add(dir+"/"+name, twin.Rule)
				}
			case all || kind == unix.DT_SOCK || w.suspect(strings.ToLower(name)):
				w.file(dir+"/"+name, kind)
			}
		}
	}
}

func (w *walk) suspect(base string) bool {
	_, named := credpath.MatchBase(base)
	return named || w.bases[base] || isRegistryConfig(base) || mayBeKey(base) || mayBeCloudKey(base)
}

func (w *walk) file(file string, kind byte) {
	resolved := file
	if kind == unix.DT_LNK {
		resolved = Resolve(file)
		if resolved == file { // it dangles
			return
		}
	}
	if rule, found := w.IsAs(resolved, file); found {
		w.add(resolved, rule)
	}
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
