package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"entry/internal/oci/hostscan"
	"entry/internal/policy/credpath"
)

// Mount shows a path of the host in the container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// ParseMount reads SRC[:DST][:ro]. A relative path starts at cwd, in the container too.
func ParseMount(text, cwd string) (Mount, error) {
	var m Mount
	parts := strings.Split(text, ":")
	if last := len(parts) - 1; last > 0 && (parts[last] == "ro" || parts[last] == "rw") {
		m.ReadOnly, parts = parts[last] == "ro", parts[:last]
	}
	if len(parts) > 2 || slices.Contains(parts, "") || len(parts) == 2 && !strings.ContainsAny(parts[1][:1], "/.") {
		return m, fmt.Errorf("--mount %s: write SRC[:DST][:ro], where DST starts with a slash or a dot", text)
	}
	for i, part := range parts {
		parts[i] = filepath.Clean(part)
		if !filepath.IsAbs(part) {
			parts[i] = filepath.Join(cwd, part)
		}
	}
	m.Source, m.Target = parts[0], parts[len(parts)-1]
	return m, nil
}

// mounts returns the working directory and the user's mounts, outer ones first. The last on a target wins.
func mounts(flags []string, cwd string, homes []string, files *hostscan.Scanner) ([]Mount, error) {
	all := []Mount{{Source: cwd, Target: cwd}}
	for _, flag := range flags {
		m, err := ParseMount(flag, cwd)
		if err != nil {
			return nil, err
		}
		all = append(slices.DeleteFunc(all, func(old Mount) bool { return old.Target == m.Target }), m)
	}
	for i, m := range all {
		source, err := vet(m, homes, files)
		if err != nil && m.Source == cwd {
			return nil, fmt.Errorf("refusing to mount the working directory %s: %w; run this from a project's folder", cwd, err)
		} else if err != nil {
			return nil, fmt.Errorf("refusing to mount %s: %w", m.Source, err)
		}
		all[i].Source = source
	}
	slices.SortStableFunc(all, func(a, b Mount) int { return cmp.Compare(len(a.Target), len(b.Target)) })
	return all, nil
}

// vet returns the mount's source with its links resolved.
func vet(m Mount, homes []string, files *hostscan.Scanner) (string, error) {
	source, err := filepath.EvalSymlinks(m.Source)
	if err != nil {
		return "", err
	}
	if f, found := files.Is(m.Source); found && f.Action == hostscan.Close {
		return "", fmt.Errorf("it is a credential (%s)", f.Rule)
	}
	switch {
	case source == "/":
		return "", errors.New("it is the whole file system")
	case slices.Contains(homes, source):
		return "", errors.New("it is the home folder")
	case slices.ContainsFunc(homes, func(home string) bool { return credpath.Within(home, source) }):
		return "", errors.New("it holds the home folder")
	case credpath.Within(source, "/proc") || source == "/dev":
		return "", errors.New("it leads to the host's processes or devices")
	case m.Target == "/" || credpath.Within(m.Target, "/proc") || credpath.Within(m.Target, ownDir):
		return "", fmt.Errorf("the container needs %s for itself", m.Target)
	}
	return source, checkText(source + m.Target)
}

// checkText refuses what JSON would silently change.
func checkText(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("an argument or path is not UTF-8, so a runtime spec cannot carry it")
	}
	return nil
}

// homes returns the caller's home folder, by HOME and by the user database.
func homes(uid uint32) (dirs []string) {
	candidates := []string{os.Getenv("HOME")}
	if account, err := user.LookupId(strconv.Itoa(int(uid))); err == nil {
		candidates = append(candidates, account.HomeDir)
	}
	for _, home := range candidates {
		if resolved, err := filepath.EvalSymlinks(home); err == nil && filepath.IsAbs(resolved) {
			dirs = append(dirs, resolved)
		}
	}
	return dirs
}
