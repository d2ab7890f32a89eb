package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credpath"
	"entry/internal/policy/detect"
	"entry/internal/sys"
)

// A memory spares a search the files that have not changed. It holds paths, times and kinds, and no value.
type memory struct {
	file        string
	before, now map[string]string // by path: the digit of a kind, and a stamp
	isBelieved  bool              // what held a secret still does
	isOurs      bool              // this very program wrote it, so the rules were the same
}

const program = "/proc/self/exe"

func recall(home string) *memory {
	m := &memory{file: filepath.Join(StateFolder(home), "seen")}
	m.before = loadTable(m.file)
	var stat unix.Stat_t
	_ = unix.Stat(program, &stat) // without /proc, all versions count as one
	m.now = make(map[string]string, len(m.before))
	m.now[program] = entryOf(detect.Harmless, stampOf(&stat))
	m.isOurs = m.before[program] == m.now[program]
	return m
}

func entryOf(kind detect.Kind, stamp string) string { return string('0'+rune(kind)) + stamp }

func kindIn(entry string) detect.Kind { return detect.Kind(entry[0] - '0') }

// stampOf changes whenever a file does: no process can set the time of a change.
func stampOf(stat *unix.Stat_t) string {
	return strconv.FormatUint(stat.Ino, 36) + " " + strconv.FormatInt(stat.Ctim.Nano(), 36)
}

// settledStampOf is empty for a file that has just changed. Its clock
// ticks slowly, so it may change again under the same stamp.
func settledStampOf(stat *unix.Stat_t) string {
	if time.Since(time.Unix(stat.Ctim.Unix())).Abs() < time.Second {
		return ""
	}
	return stampOf(stat)
}

// kindOf judges a file, and reports whether this search has not done so before.
func (m *memory) kindOf(file string) (kind detect.Kind, isNew bool) {
	if m.now[file] != "" {
		return 0, false
	}
	known := m.before[file]
	wasSecret := known != "" && kindIn(known) != detect.Harmless
	if wasSecret && m.isBelieved {
		m.now[file] = known
		return kindIn(known), true
	}
	var stat unix.Stat_t
	err := unix.Stat(file, &stat)
	if err == nil && sys.Is(&stat, unix.S_IFREG) {
		stamp := settledStampOf(&stat)
		if m.isOurs && stamp != "" && known != "" && known[1:] == stamp {
			m.now[file] = known
			return kindIn(known), true
		}
		var result detect.Result
		result, err = detect.File(file)
		if result.Found() && stat.Size > detect.MaxContent { // its copy would be cut short
			result.Kind = detect.Credential
		}
		if err == nil {
			m.now[file] = entryOf(result.Kind, stamp)
			return result.Kind, true
		}
	}
	// What cannot be read now may be opened by a command: a closed file, or a password manager's pipe.
	_, isNamed := credpath.Match(file)
	isClosed := errors.Is(err, fs.ErrPermission) || err == nil && sys.Is(&stat, unix.S_IFIFO)
	if !isClosed || !isNamed && !wasSecret && !isClosedByOwner(file) {
		return detect.Harmless, true
	}
	m.now[file] = entryOf(detect.Credential, "")
	return detect.Credential, true
}

// secretsNotSeen returns the files that held a secret last time, and that this search has not come to.
func (m *memory) secretsNotSeen() (files []string) {
	for file, entry := range m.before {
		if kindIn(entry) != detect.Harmless && m.now[file] == "" {
			files = append(files, file)
		}
	}
	return files
}

// mostTable is far above what the bounds of a search let a table grow to.
const mostTable = 64 << 20

// loadTable reads what saveTable wrote. A file that is missing or damaged gives fewer entries.
func loadTable(file string) map[string]string {
	var data []byte
	var stat unix.Stat_t
	if unix.Lstat(file, &stat) == nil && sys.Is(&stat, unix.S_IFREG) {
		data, _ = sys.ReadFile(file, mostTable)
	}
	fields := strings.Split(string(data), "\x00")
	table := make(map[string]string, len(fields)/2)
	for ; len(fields) > 2; fields = fields[2:] {
		if fields[1] != "" {
			table[fields[0]] = fields[1]
		}
	}
	return table
}

// saveTable replaces a file whole, so that a shell which starts meanwhile reads the old table or the new one.
func saveTable(file string, table map[string]string) error {
	temporary, err := os.CreateTemp(filepath.Dir(file), "new")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	var text strings.Builder
	for key, value := range table {
		fmt.Fprintf(&text, "%s\x00%s\x00", key, value)
	}
	_, err = temporary.WriteString(text.String())
	if err := errors.Join(err, temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), file)
}
