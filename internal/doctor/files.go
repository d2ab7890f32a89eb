package doctor

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/confine"
	"entry/internal/policy/credpath"
	"entry/internal/procenv"
	"entry/internal/provision/source"
	"entry/internal/sys"
)

// mostEntries bounds the walk of one folder.
const mostEntries = 2000

func (e *exam) files() {
	for _, dir := range credpath.ServiceAccountDirs() {
		for _, path := range readableBelow(dir) {
			// The certificate and namespace beside the token are public.
			if e.isNew(path) && strings.Contains(filepath.Base(path), "token") {
				e.find(ServiceAccount, path, "")
			}
		}
	}
	for _, path := range e.secretPlaces() {
		for _, path := range readableBelow(path) {
			if !credpath.IsPublic(path) && e.isNew(path) {
				e.find(SecretFile, path, "", e.definedIn(path)...)
			}
		}
	}
	workDir, _ := os.Getwd()
	dotenvs := confine.MountPoints()
	for _, stray := range source.Misplaced(workDir, e.policy) {
		dotenvs = append(dotenvs, filepath.Join(workDir, stray.File))
	}
	for _, path := range dotenvs {
		if names := e.definedIn(path); len(names) > 0 && e.isNew(path) {
			e.find(SecretFile, path, "", names...)
		}
	}
	e.coreFiles()
}

// secretPlaces lists the files and folders that hold secrets if they exist.
func (e *exam) secretPlaces() []string {
	places := slices.Concat(e.rules.Sources, e.pointed, []string{credpath.SecretsDir})
	if home := procenv.Get(e.env, "HOME"); home != "" {
		for _, path := range slices.Concat(credpath.Dirs(), credpath.Files()) {
			places = append(places, filepath.Join(home, path))
		}
	}
	for _, path := range confine.MountPoints() {
		_, found := credpath.Match(path)
		if base := filepath.Base(path); found && !credpath.IsDotenv(base) || strings.Contains(base, "secret") {
			places = append(places, path)
		}
	}
	return places
}

// definedIn names the secrets in a file, if it is a dotenv file. The lines of
// any other file, a key's for one, must not be taken for names.
func (e *exam) definedIn(path string) []string {
	if base := filepath.Base(path); !credpath.IsDotenv(base) && filepath.Ext(base) != ".env" {
		return nil
	}
	return source.SecretNames(head(path, 256<<10), e.policy)
}

// isNew reports whether this is the first time that a file comes up, by any path.
func (e *exam) isNew(path string) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || e.seen[sys.ID(&stat)] {
		return false
	}
	e.seen[sys.ID(&stat)] = true
	return true
}

// readableBelow lists the files at or below path of which a byte can be read.
func readableBelow(path string) (files []string) {
	if canRead(path) {
		return []string{path}
	}
	entries := 0
	_ = filepath.WalkDir(path+"/", func(path string, _ fs.DirEntry, _ error) error {
		entries++
		if entries > mostEntries {
			return fs.SkipAll
		}
		if canRead(path) {
			files = append(files, path)
		}
		return nil
	})
	// Kubernetes' ..data holds the same files as the links beside it, which are the names to show.
	slices.SortStableFunc(files, func(a, b string) int { return strings.Count(a, "/..") - strings.Count(b, "/..") })
	return files
}

func canRead(path string) bool { return head(path, 1) != "" }

// head returns the first bytes of a regular file, or "".
func head(path string, size int) string {
	data, _ := sys.ReadHead(path, size)
	return string(data)
}
