package container

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/oci/hostscan"
	"entry/internal/plan"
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

// Where the container's git finds what gitConfig and gitAttributes return.
const (
	gitConfigPath     = ownDir + "/gitconfig"
	gitAttributesPath = ownDir + "/gitattributes"
)

// keepIndexed is a filter through which git reads a cleaned copy. It answers with what the index has for that
// file, so that no commit gets the copy in its place. A file that opens for writing is no copy: another repository
// has one of the same name.
const keepIndexed = `if test ! -e %f || true 2>/dev/null >>%f; then cat; ` +
	`elif size=$(git cat-file -s :0:%f 2>/dev/null) && test $size != 0; then git cat-file blob :0:%f; ` +
	`else echo entry: %f is a copy without its secrets here, so add it outside the toolchain >&2; exit 1; fi`

// gitConfig returns the system-wide git config that the container needs, if any.
func (p *Plan) gitConfig(masks []mask) string {
	config := p.GitUser
	if slices.ContainsFunc(masks, func(m mask) bool { return m.tracked }) {
		// git would take a mask for a change that it cannot read, and stop. It
		// does not look closer at a file whose size and time are as it left them.
		config += "[core]\n\tcheckStat = minimal\n"
	}
	if gitAttributes(masks) != "" {
		config += "[core]\n\tattributesFile = " + gitAttributesPath + "\n" +
			"[filter \"entry\"]\n\tclean = \"" + keepIndexed + "\"\n\tsmudge = cat\n\trequired = true\n"
	}
	if config == "" {
		return ""
	}
	return "[include]\n\tpath = /etc/gitconfig\n" + config
}

// gitAttributes gives each cleaned copy in a repository the filter keepIndexed.
func gitAttributes(masks []mask) string {
	// The pattern stands in quotes, inside which a backslash is written twice.
	escape := strings.NewReplacer(`\`, `\\\\`, `*`, `\\*`, `?`, `\\?`, `[`, `\\[`, `"`, `\"`, "\n", `\n`)
	var lines strings.Builder
	for _, m := range masks {
		if repository := repositoryOf(m.Path); repository != "" && m.Action == hostscan.Clean {
			lines.WriteString(`"` + escape.Replace(m.Path[len(repository):]) + "\" filter=entry\n")
		}
	}
	return lines.String()
}

// repositoryOf returns the top of the nearest working tree that holds a file, if there is one.
func repositoryOf(file string) string {
	if strings.Contains(file, "/.git/") {
		return ""
	}
	return plan.RepositoryOf(filepath.Dir(file))
}

// isTracked reports whether the nearest repository's index may list a file.
func isTracked(file string, indexes map[string][]byte) bool {
	dir := repositoryOf(file)
	if dir == "" {
		return false
	}
	if info, err := os.Lstat(dir + "/.git"); err != nil || !info.IsDir() { // a submodule's index is elsewhere
		return true
	}
	index, read := indexes[dir]
	if info, err := os.Lstat(dir + "/.git/index"); !read && err == nil && info.Mode().IsRegular() {
		index, _ = os.ReadFile(dir + "/.git/index") // unreadable here is unreadable to git too
		indexes[dir] = index
	}
	abbreviatesNames := bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x04"))
	return abbreviatesNames || bytes.Contains(index, []byte(file[len(dir)+1:]+"\x00"))
}
