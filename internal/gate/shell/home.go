package shell

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/confine"
	"entry/internal/gate/effect"
	"entry/internal/policy"
	"entry/internal/policy/credfile"
	"entry/internal/policy/credpath"
	"entry/internal/procenv"
)

// homes returns HOME and, since a .env may have set that, the passwd entry's home.
func homes(env []procenv.Var) (dirs []string) {
	if home := procenv.Get(env, "HOME"); filepath.IsAbs(home) {
		dirs = append(dirs, filepath.Clean(home))
	}
	if entry, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil && filepath.IsAbs(entry.HomeDir) {
		dirs = append(dirs, filepath.Clean(entry.HomeDir))
	}
	return slices.Compact(dirs)
}

// credentialsIn returns the credentials that exist in a home folder. A project's
// are left out, because no file could be made beside a hidden one.
func (p *Policy) credentialsIn(home string) (files []string) {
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
	for _, file := range p.pointedAt() {
		inProject := credpath.Within(file, p.Dir) && !credpath.Within(home, p.Dir)
		if file != home && credpath.Within(file, home) && !inProject {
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

// pointedAt returns the credential files that variables name.
func (p *Policy) pointedAt() (files []string) {
	for _, v := range p.env {
		switch {
		case v.Name == "KUBECONFIG" || v.Name == "AWS_SHARED_CREDENTIALS_FILE":
			files = append(files, policy.PointsAt(v)...)
		case v.Name == "NXF_HOME" && v.Value != "":
			files = append(files, v.Value+"/secrets")
		}
	}
	for i, file := range files {
		files[i] = filepath.Clean(effect.Join(p.Dir, confine.Anchor(file, procenv.Get(p.env, "HOME"))))
	}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
}
