package credfile

import (
	"path"
	"strings"

	"entry/internal/policy"
)

func isGitConfig(file string) bool {
	base := path.Base(file)
	if base != "config" && base != "config.worktree" {
		return base == ".gitconfig"
	}
	dir := path.Dir(file)
	return strings.HasSuffix(dir, ".git") || strings.Contains("/"+dir, "/.git/modules/") || strings.Contains("/"+dir, "/.git/worktrees/")
}

// ScrubGitConfig returns a git config without its credentials: URLs lose their
// login, and a setting that holds one goes. A clean config comes back unchanged.
func ScrubGitConfig(config []byte) []byte {
	var out []byte
	var setting string
	for line := range strings.Lines(string(config)) {
		setting += line
		if !strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) {
			out = append(out, scrubSetting(setting)...)
			setting = ""
		}
	}
	return append(out, scrubSetting(setting)...)
}

func scrubSetting(line string) string {
	line = scrubURLs(line)
	var section string
	if strings.HasPrefix(strings.TrimLeft(line, " \t\ufeff"), "[") {
		end := strings.IndexByte(line, ']') + 1
		section, line = line[:end], line[end:]
	}
	key, value, _ := strings.Cut(strings.ToLower(line), "=")
	key = strings.Trim(key, " \t#;")
	_, recognised := policy.Credential(line)
	if !recognised && key != "extraheader" && !strings.HasSuffix(key, "token") && !strings.HasSuffix(key, "password") &&
		key != "smtppass" && key != "pass" && !strings.Contains(value, "password=") {
		return section + line
	}
	if section != "" {
		return section + "\n"
	}
	return ""
}

// scrubURLs removes each login that holds a password, or is a token in place of a user's name.
func scrubURLs(line string) string {
	const shortestToken = 20
	var out strings.Builder
	for {
		before, rest, ok := strings.Cut(line, "://")
		out.WriteString(before)
		if !ok {
			return out.String()
		}
		out.WriteString("://")
		authority := rest
		if end := strings.IndexAny(rest, "/ \t\r\n\""); end >= 0 {
			authority = rest[:end]
		}
		if at := strings.LastIndexByte(authority, '@'); at >= 0 && !strings.Contains(authority, "${") &&
			(strings.Contains(authority[:at], ":") || at >= shortestToken && !strings.HasSuffix(before, "ssh")) {
			rest = rest[at+1:]
		}
		line = rest
	}
}
