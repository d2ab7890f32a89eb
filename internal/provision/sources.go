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

// openSource is one source and its last good content.
type openSource struct {
	path    string // what to hide; empty for a descriptor
	rotates bool   // it is a file or folder that can be read again
	isDir   bool
	load    func() (secrets []source.Secret, files []string, err error)

	secrets []source.Secret
	outside []string // the files of a folder that hiding the folder does not cover
	pins    []int    // each version's inode, held so that its number is not reused
	failing bool
}

func (s *Store) openSources(settings *config.Settings) error {
	var sources []*openSource // the later wins
	for _, path := range settings.SecretsDir {
		load := func() ([]source.Secret, []string, error) { return source.Dir(path) }
		sources = append(sources, &openSource{path: path, isDir: true, load: load})
	}
	for _, path := range settings.SecretsFile {
		sources = append(sources, fileSource(path, func() ([]source.Secret, error) { return source.File(path) }))
	}
	if socket := settings.SecretsSocket; socket != "" {
		// The sidecar rewrites the ticket after each rotation, so it serves as the file to watch.
		load := func() ([]source.Secret, error) { return fetch(socket) }
		sources = append(sources, fileSource(control.TicketFile(socket), load))
	}
	if fd := settings.SecretsFD; fd >= 0 {
		sources = append(sources, fileSource("", func() ([]source.Secret, error) {
			if fd <= unix.Stderr {
				defer sys.Release(fd)
			}
			return source.FD(fd)
		}))
	}
	if socket := settings.ShareSocket; socket != "" {
		// It defines nothing, but must be hidden as a source is: it is the key to all that is shared.
		s.sources = append(s.sources, &openSource{path: control.TicketFile(socket)})
	}
	return s.add(sources...)
}

func fileSource(path string, load func() ([]source.Secret, error)) *openSource {
	return &openSource{path: path, load: func() ([]source.Secret, []string, error) {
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
	reply, err := client.Ask(control.Request{Verb: control.All, Ticket: ticket})
	for _, shared := range reply.Secrets {
		named := secret.Named{Name: shared.Name, Value: secret.New(string(shared.Value))}
		secrets = append(secrets, source.Secret{Named: named, Stored: secret.New(string(shared.Stored))})
	}
	return secrets, err
}

// openNameFile lets NAME_FILE serve a grant of NAME. The pointer goes, whether it
// served or not: the postgres and mysql images refuse to have both.
func (s *Store) openNameFile(name string) error {
	pointer := name + "_FILE"
	path := s.getenv(pointer)
	if path == "" {
		return nil
	}
	s.dropEnv(func(v procenv.Var) bool { return v.Name == pointer })
	if _, sourced := s.sourced[name]; sourced || s.getenv(name) != "" {
		return nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return fmt.Errorf("%s: %w", pointer, err)
	}
	return s.add(fileSource(path, func() ([]source.Secret, error) {
		found, err := source.Value(name, path)
		return []source.Secret{found}, err
	}))
}

func (s *Store) add(sources ...*openSource) error {
	if len(sources) == 0 {
		return nil
	}
	for _, src := range sources {
		secrets, files, err := src.load()
		if err != nil {
			return err
		}
		src.locate()
		src.accept(secrets, files)
	}
	s.sources = append(s.sources, sources...)
	s.merge()
	return nil
}

// locate finds what stands behind the path. If that is /dev/stdin or the like, it
// gives up the descriptor, through which a child could read the source again.
func (src *openSource) locate() {
	if src.path == "" {
		return
	}
	route, _ := pathwalk.Resolve(src.path) // it has just been read
	for _, link := range route.Links {
		fd, err := strconv.Atoi(filepath.Base(link))
		if err == nil && filepath.Dir(link) == fmt.Sprintf("/proc/%d/fd", unix.Getpid()) {
			sys.Release(fd)
			src.path = route.Real
		}
	}
	var stat unix.Stat_t
	if unix.Stat(src.path, &stat) != nil || sys.Is(&stat, unix.S_IFCHR) {
		src.path = ""
	}
	inProc := func(link string) bool { return credpath.Within(link, "/proc") }
	src.rotates = src.path != "" && !sys.Is(&stat, unix.S_IFIFO) && !slices.ContainsFunc(route.Links, inProc)
}

// accept makes what was read the source's content.
func (src *openSource) accept(secrets []source.Secret, files []string) {
	src.secrets, src.outside, src.failing = secrets, nil, false
	if src.path == "" {
		return
	}
	dir, _ := filepath.EvalSymlinks(src.path)
	for _, file := range files {
		var stat unix.Statx_t
		target, _ := filepath.EvalSymlinks(file)
		_ = unix.Statx(unix.AT_FDCWD, file, 0, unix.STATX_NLINK, &stat)
		if !credpath.Within(target, dir) || stat.Nlink > 1 || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			src.outside = append(src.outside, file)
		}
	}
	if pin, err := unix.Open(src.path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		src.pins = slices.Insert(src.pins, 0, pin)
		src.versions()
	}
}

// versions returns the inodes that the source has had and that still have a name.
func (src *openSource) versions() (ids []sys.FileID) {
	src.pins = slices.DeleteFunc(src.pins, func(pin int) bool {
		var stat unix.Stat_t
		isGone := unix.Fstat(pin, &stat) != nil || stat.Nlink == 0
		if isGone || len(ids) == maxPins || slices.Contains(ids, sys.ID(&stat)) {
			unix.Close(pin)
			return true
		}
		ids = append(ids, sys.ID(&stat))
		return false
	})
	return ids
}

// paths returns the paths to hide from children, and the inodes that they have had.
func (s *Store) paths() (paths []string, versions []sys.FileID) {
	for _, src := range s.sources {
		if src.path != "" {
			paths = append(append(paths, src.path), src.outside...)
			versions = append(versions, src.versions()...)
		}
	}
	return paths, versions
}
