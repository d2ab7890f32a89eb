package provision

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"entry/internal/config"
	"entry/internal/policy/credpath"
	"entry/internal/policy/secret"
	"entry/internal/procenv"
	"entry/internal/provision/source"
	"entry/internal/supervisor/control"
	"entry/internal/sys"
	"entry/internal/sys/pathwalk"
)

// maxPins bounds the earlier versions of a source that stay hidden under other names.
const maxPins = 64

// feed is one source and its last good content.
type feed struct {
	path    string // what to hide; empty for a descriptor
	rotates bool   // it is a file or folder that can be read again
	isDir   bool
	load    func() (secrets []source.Secret, files []string, err error)

	secrets []source.Secret
	outside []string // the files of a folder that hiding the folder does not cover
	pins    []int    // each version's inode, held so that its number is not reused
	failing bool
}

func (s *Store) openFeeds(settings *config.Settings) error {
	var feeds []*feed // the later wins
	for _, path := range settings.SecretsDir {
		feeds = append(feeds, &feed{path: path, isDir: true, load: func() ([]source.Secret, []string, error) { return source.Dir(path) }})
	}
	for _, path := range settings.SecretsFile {
		feeds = append(feeds, fileFeed(path, func() ([]source.Secret, error) { return source.File(path) }))
	}
	if socket := settings.SecretsSocket; socket != "" {
		// The sidecar rewrites the ticket after each rotation, so it serves as the file to watch.
		feeds = append(feeds, fileFeed(control.TicketFile(socket), func() ([]source.Secret, error) { return fetch(socket) }))
	}
	if fd := settings.SecretsFD; fd >= 0 {
		feeds = append(feeds, fileFeed("", func() ([]source.Secret, error) {
			if fd <= unix.Stderr {
				defer sys.Release(fd)
			}
			return source.FD(fd)
		}))
	}
	if socket := settings.ShareSocket; socket != "" {
		// It defines nothing, but must be hidden as a source is: it is the key to all that is shared.
		s.feeds = append(s.feeds, &feed{path: control.TicketFile(socket)})
	}
	return s.add(feeds...)
}

func fileFeed(path string, load func() ([]source.Secret, error)) *feed {
	return &feed{path: path, load: func() ([]source.Secret, []string, error) {
		secrets, err := load()
		return secrets, nil, err
	}}
}

// fetch reads all that a sidecar shares.
func fetch(socket string) (secrets []source.Secret, err error) {
	client, ticket, err := control.Dial(socket)
	if err != nil {
		return nil, err
	}
	reply, err := client.Ask(control.Request{Verb: control.All, Ticket: ticket}, 3)
	if err != nil {
		return nil, err
	}
	for i := range min(len(reply[0]), len(reply[1]), len(reply[2])) {
		secrets = append(secrets, source.Secret{
			Named: secret.Named{Name: reply[0][i], Value: secret.New(reply[1][i])}, Stored: secret.New(reply[2][i]),
		})
	}
	return secrets, nil
}

// openNameFile lets NAME_FILE serve a grant of NAME. The pointer goes, whether it
// served or not: the postgres and mysql images refuse to have both.
func (s *Store) openNameFile(name string) error {
	pointer := name + "_FILE"
	path := s.Getenv(pointer)
	if path == "" {
		return nil
	}
	s.dropEnv(func(v procenv.Var) bool { return v.Name == pointer })
	if _, sourced := s.sourced[name]; sourced || s.Getenv(name) != "" {
		return nil
	}
	path, err := filepath.Abs(path)
	if err == nil {
		err = s.add(fileFeed(path, func() ([]source.Secret, error) {
			found, err := source.Value(name, path)
			return []source.Secret{found}, err
		}))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", pointer, err)
	}
	return nil
}

func (s *Store) add(feeds ...*feed) error {
	if len(feeds) == 0 {
		return nil
	}
	for _, f := range feeds {
		secrets, files, err := f.load()
		if err != nil {
			return err
		}
		f.locate()
		f.accept(secrets, files)
	}
	s.feeds = append(s.feeds, feeds...)
	s.merge()
	return nil
}

// locate finds what stands behind the path. If that is /dev/stdin or the like, it
// gives up the descriptor, through which a child could read the source again.
func (f *feed) locate() {
	if f.path == "" {
		return
	}
	route, _ := pathwalk.Resolve(f.path) // it has just been read
	for _, link := range route.Links {
		if fd, err := strconv.Atoi(filepath.Base(link)); err == nil && filepath.Dir(link) == fmt.Sprintf("/proc/%d/fd", unix.Getpid()) {
			sys.Release(fd)
			f.path = route.Real
		}
	}
	var stat unix.Stat_t
	if unix.Stat(f.path, &stat) != nil || sys.Is(&stat, unix.S_IFCHR) {
		f.path = ""
	}
	f.rotates = f.path != "" && !sys.Is(&stat, unix.S_IFIFO) && !slices.ContainsFunc(route.Links, func(link string) bool {
		return credpath.Within(link, "/proc")
	})
}

// accept makes what was read the feed's content.
func (f *feed) accept(secrets []source.Secret, files []string) {
	f.secrets, f.outside, f.failing = secrets, nil, false
	if f.path == "" {
		return
	}
	dir, _ := filepath.EvalSymlinks(f.path)
	for _, file := range files {
		var stat unix.Statx_t
		target, _ := filepath.EvalSymlinks(file)
		_ = unix.Statx(unix.AT_FDCWD, file, 0, unix.STATX_NLINK, &stat)
		if !credpath.Within(target, dir) || stat.Nlink > 1 || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			f.outside = append(f.outside, file)
		}
	}
	if pin, err := unix.Open(f.path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		f.pins = slices.Insert(f.pins, 0, pin)
		f.versions()
	}
}

// versions returns the inodes that the source has had and that still have a name.
func (f *feed) versions() (ids []sys.FileID) {
	f.pins = slices.DeleteFunc(f.pins, func(pin int) bool {
		var stat unix.Stat_t
		if unix.Fstat(pin, &stat) != nil || stat.Nlink == 0 || len(ids) == maxPins || slices.Contains(ids, sys.ID(&stat)) {
			unix.Close(pin)
			return true
		}
		ids = append(ids, sys.ID(&stat))
		return false
	})
	return ids
}

// Sources returns the paths to hide from children, and the inodes that they have had.
func (s *Store) Sources() (paths []string, versions []sys.FileID) {
	for _, f := range s.feeds {
		if f.path != "" {
			paths, versions = append(append(paths, f.path), f.outside...), append(versions, f.versions()...)
		}
	}
	return paths, versions
}
