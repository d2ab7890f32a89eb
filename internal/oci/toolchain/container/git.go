package container

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/policy/detect"
)

// gitUser returns who the caller is to git, since a commit fails without that.
func gitUser(homes []string) string {
	var section, user string
	for _, home := range homes {
		for _, file := range []string{".config/git/config", ".gitconfig"} {
			config, _ := os.ReadFile(filepath.Join(home, file)) // most are not there
			cleaned := detect.Scan(file, config).Cleaned()
			for line := range strings.Lines(strings.TrimPrefix(string(cleaned), "\ufeff")) {
				key, _, _ := strings.Cut(strings.ToLower(line), "=")
				key = strings.TrimSpace(key)
				if strings.HasPrefix(key, "[") {
					section = key
				} else if section == "[user]" && (key == "name" || key == "email") {
					user += strings.TrimRight(line, "\\\r\n") + "\n"
				}
			}
		}
		if user != "" {
			return "[user]\n" + user
		}
	}
	return ""
}

// gitConfig returns the system-wide git config that the container needs, if any.
func (p *Plan) gitConfig(masks []mask) string {
	config := p.GitUser
	if slices.ContainsFunc(masks, func(m mask) bool { return m.tracked }) {
		// git would take a mask for a change that it cannot read, and stop. It
		// does not look closer at a file whose size and time are as it left them.
		config += "[core]\n\tcheckStat = minimal\n"
	}
	if config == "" {
		return ""
	}
	return "[include]\n\tpath = /etc/gitconfig\n" + config
}

// isTracked reports whether the nearest repository's index may list a file.
func isTracked(file string, indexes map[string][]byte) bool {
	for dir := filepath.Dir(file); dir != "/" && !strings.Contains(file, "/.git/"); dir = filepath.Dir(dir) {
		repository, err := os.Lstat(dir + "/.git")
		if err != nil {
			continue
		}
		index, read := indexes[dir]
		if info, err := os.Lstat(dir + "/.git/index"); !read && err == nil && info.Mode().IsRegular() {
			index, _ = os.ReadFile(dir + "/.git/index") // unreadable here is unreadable to git too
			indexes[dir] = index
		}
		// A submodule's index is elsewhere, and version 4 abbreviates its names.
		return !repository.IsDir() || bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x04")) ||
			bytes.Contains(index, []byte(file[len(dir)+1:]+"\x00"))
	}
	return false
}
