package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/policy/credfile"
	"entry/internal/policy/credpath"
)

// credentialsIn returns the credentials that exist in a home folder. A project's
// are left out, because no file could be made beside a hidden one.
func credentialsIn(home string) (files []string) {
	entries, err := os.ReadDir(home)
	for _, name := range slices.Concat(credpath.Dirs(), credpath.Files()) {
		first, _, _ := strings.Cut(name, "/")
		// A folder that cannot be listed may still be entered.
		if err != nil || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == first }) {
			files = append(files, filepath.Join(home, name))
		}
	}
	for _, entry := range entries {
		if file := filepath.Join(home, entry.Name()); isLoose(file) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return unix.Access(file, unix.F_OK) != nil })
}

// isLoose reports whether a file is a credential such as ~/.env, ~/prod.pem or an
// ~/.npmrc with a token. Not so a git config: git stops at one that it cannot read.
func isLoose(file string) bool {
	isRegular := func() bool {
		info, err := os.Stat(file)
		return err == nil && info.Mode().IsRegular()
	}
	rule, found := credfile.Judge(filepath.Base(file), func() ([]byte, error) {
		if !isRegular() {
			return nil, os.ErrNotExist
		}
		return credfile.OnDisk(file)()
	})
	return found && rule != credfile.RuleGitConfig && isRegular()
}
