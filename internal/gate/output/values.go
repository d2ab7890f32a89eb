package output

import (
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/plan"
	"entry/internal/policy"
	"entry/internal/policy/credpath"
	"entry/internal/policy/detect"
	"entry/internal/policy/secret"
	"entry/internal/redact"
)

// Reach says which secrets a command can read. No other may be masked: what
// is held back or replaced would tell the command whether its guess was right.
type Reach struct {
	Given  []Given  // its grants
	Dir    string   // where it starts; its repository is searched, or outside any that folder
	Homes  []string // no repositories, even if git keeps their dotfiles
	Files  []string // other files that are left readable
	Hidden []string // what it cannot read
	UID    int      // the user that it runs as, or -1 for this process's
	Keep   []string // the names that --keep calls settings
}

// Given is a secret in a form that can be sent to another process.
type Given struct{ Name, Value string }

// The bounds of one search. Each command that prints something pays for one.
const (
	mostEntries    = 5000
	mostNeighbours = 1000    // entries outside the project, for each folder that is searched
	mostSettings   = 4 << 20 // bytes
	mostCode       = 1 << 20
	largestFile    = 256 << 10
)

// values finds the secrets within reach. It starts with the first output, and looks again while there is more.
type values struct {
	Reach

	mutex   sync.Mutex
	secrets []secret.Named
	current *redact.Matcher
	seen    map[string]unix.Timespec // when each file that was read had changed last
	due     time.Time
	project string

	settingsLeft, codeLeft int64
}

func (v *values) matcher() *redact.Matcher {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	start := time.Now()
	if start.Before(v.due) {
		return v.current
	}
	known := len(v.secrets)
	if v.seen == nil {
		v.seen, v.settingsLeft, v.codeLeft = map[string]unix.Timespec{}, mostSettings, mostCode
		v.begin()
	}
	v.search()
	if len(v.secrets) > known {
		v.current = redact.NewWholeMatcher(v.secrets)
	}
	// The searches take at most a tenth of the time.
	v.due = time.Now().Add(9 * time.Since(start))
	return v.current
}

func (v *values) begin() {
	for _, given := range v.Given {
		v.secrets = append(v.secrets, secret.Named{Name: given.Name, Value: secret.New(given.Value)})
	}
	for _, path := range v.Hidden {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(v.Hidden, resolved) {
			v.Hidden = append(v.Hidden, resolved)
		}
	}
	v.project, _ = filepath.EvalSymlinks(v.Dir) // it may have been removed
	if repository := plan.RepositoryOf(v.project); repository != "" && !slices.Contains(v.Homes, repository) {
		v.project = repository
	}
}

func (v *values) search() {
	for _, file := range v.Files {
		v.read(file)
	}
	v.searchProject()
	v.searchNeighbours()
}

// searchNeighbours reads the dotenv files of the other projects, in the home folders and beside this one.
// The shell does not hide those, since their applications load them.
func (v *values) searchNeighbours() {
	if v.UID >= 0 { // a folder on the way may be closed to that user
		return
	}
	visit := func(path string, entry fs.DirEntry) (skip bool) {
		if entry.IsDir() {
			return path == v.project || entry.Name()[0] == '.' || slices.Contains(v.Homes, path) || v.isHidden(path)
		}
		if detect.IsDotenv(path) {
			v.read(path)
		}
		return true
	}
	roots := v.Homes
	if parent := filepath.Dir(v.project); !slices.Contains(roots, parent) {
		roots = append([]string{parent}, roots...)
	}
	for _, root := range roots {
		if filepath.IsAbs(root) && root != "/" {
			detect.Search{MaxEntries: mostNeighbours, Skip: visit}.Run(root)
		}
	}
}

func (v *values) searchProject() {
	if v.project == "" || v.project == "/" {
		return
	}
	visit := func(path string, entry fs.DirEntry) (skip bool) {
		switch {
		case !entry.IsDir():
			v.read(path)
		case entry.Name() == ".git":
			v.read(path + "/config")
		default:
			return v.isHidden(path)
		}
		return true
	}
	detect.Search{MaxEntries: mostEntries, Skip: visit}.Run(v.project)
}

func (v *values) read(file string) {
	left := &v.codeLeft
	if detect.IsSettings(file) {
		left = &v.settingsLeft
	}
	changed, wasRead := v.seen[file]
	// A dotenv file is where the secrets mostly are, so no bound keeps it out.
	isCharged := !wasRead && !detect.IsDotenv(file)
	var stat unix.Stat_t
	if isCharged && *left <= 0 || unix.Stat(file, &stat) != nil || stat.Size > largestFile {
		return
	}
	// A file's clock ticks slowly, so one that has just changed may change again at the same time.
	isSettled := time.Since(time.Unix(stat.Ctim.Unix())) > 20*time.Millisecond
	if wasRead && changed == stat.Ctim {
		return
	}
	v.seen[file] = unix.Timespec{}
	if isSettled {
		v.seen[file] = stat.Ctim
	}
	if isCharged {
		*left -= max(stat.Size, 4096)
	}
	result, _ := detect.File(file) // what this process cannot read, the command cannot either
	if result.Found() && v.canRead(file, &stat) {
		v.add(result.Keeping(policy.Policy{Keep: v.Keep}).Values())
	}
}

func (v *values) add(found []secret.Named) {
	for _, one := range found {
		isSame := func(known secret.Named) bool { return known.Value.Reveal() == one.Value.Reveal() }
		if len(v.secrets) < mostEntries && !slices.ContainsFunc(v.secrets, isSame) {
			v.secrets = append(v.secrets, one)
		}
	}
}

func (v *values) canRead(file string, stat *unix.Stat_t) bool {
	resolved, err := filepath.EvalSymlinks(file)
	isOpenToUser := v.UID < 0 || int(stat.Uid) == v.UID || stat.Mode&unix.S_IROTH != 0
	return err == nil && isOpenToUser && (slices.Contains(v.Files, file) || !v.isHidden(resolved))
}

func (v *values) isHidden(path string) bool {
	holds := func(hidden string) bool { return credpath.Within(path, hidden) }
	return holds("/proc") || holds("/sys") || slices.ContainsFunc(v.Hidden, holds)
}
