package hook

import (
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
)

// deepest bounds how far into a tool's arguments paths are looked for.
const deepest = 3

// paths returns the values of the arguments whose names say that they are paths, also inside lists and objects.
func (a arguments) paths(depth int) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if namesPath(name) {
			found = append(found, a.list(name)...)
		} else if strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), "s"), "url") {
			found = append(found, filesAmong(a.list(name))...)
		}
		var inner []arguments
		switch raw := a[name]; {
		case depth == deepest:
		case raw[0] == '{':
			inner = make([]arguments, 1)
			_ = json.Unmarshal(raw, &inner[0]) // it was parsed before
		case raw[0] == '[':
			_ = json.Unmarshal(raw, &inner) // a list of anything else has no names
		}
		for _, object := range inner {
			found = append(found, object.paths(depth+1)...)
		}
	}
	return found
}

// filesAmong returns the paths of the file: URLs, which a browser opens like any other.
func filesAmong(addresses []string) (files []string) {
	for _, address := range addresses {
		if parsed, err := url.Parse(strings.TrimSpace(address)); err == nil && parsed.Scheme == "file" {
			files = append(files, parsed.Path)
		}
	}
	return files
}

// namesPath accepts file_path, localPath, file_paths, filename, source and their like.
func namesPath(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), "s")
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	places := []string{"path", "file", "filename", "file_name", "directory", "dir", "folder", "attachment"}
	isPlace := slices.ContainsFunc(places, hasSuffix)
	return isPlace && !hasSuffix("profile") || name == "source" || name == "destination" || name == "uri"
}

// spellings returns a path and what a tool may make of it before it opens the file. Gemini CLI drops an @ and
// backslashes and decodes %2E, Claude Code trims blanks, and both resolve ".." by name, unlike the kernel.
func spellings(file string) []string {
	all := []string{file}
	decode := func(text string) string {
		if decoded, err := url.PathUnescape(text); err == nil {
			return decoded
		}
		return text
	}
	for _, change := range []func(string) string{
		func(text string) string { return strings.Trim(strings.ReplaceAll(text, "\x00", ""), " \t\r\n\"'") },
		func(text string) string { return strings.TrimPrefix(text, "@") },
		func(text string) string { return strings.TrimPrefix(text, "file://") },
		decode,
		func(text string) string { return strings.ReplaceAll(text, `\`, "") },
		path.Clean,
	} {
		for _, known := range all {
			if changed := change(known); !slices.Contains(all, changed) {
				all = append(all, changed)
			}
		}
	}
	return all
}

// splitGlobs returns a glob and each of those that Claude Code's Grep cuts it into, at blanks and at commas.
func splitGlobs(glob string) []string {
	globs := []string{glob}
	for word := range strings.FieldsSeq(glob) {
		parts := []string{word}
		if !strings.Contains(word, "{") {
			parts = strings.Split(word, ",")
		}
		globs = append(globs, slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == glob })...)
	}
	return globs
}
