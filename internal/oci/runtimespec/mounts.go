package runtimespec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"entry/internal/oci/hostscan"
	"entry/internal/policy/credpath"
)

func checkMounts(s *specs.Spec, bundle string, files *hostscan.Scanner) (findings []Finding) {
	// For each path in the container, the last mount on it. Masked paths come after all mounts.
	last := map[string]int{}
	for i, m := range s.Mounts {
		last[canonical(m.Destination)] = i
	}
	if s.Linux != nil {
		for _, masked := range s.Linux.MaskedPaths {
			last[canonical(masked)] = len(s.Mounts)
		}
	}
	for i, m := range s.Mounts {
		if !IsBind(m) {
			continue
		}
		source, target := m.Source, canonical(m.Destination)
		if !path.IsAbs(source) {
			source = path.Join(bundle, source)
		}
		for _, found := range exposed(source, target, files) {
			if covered(path.Join(target, found.Path), i, last) {
				continue
			}
			f := Finding{Kind: KindMount, Place: fmt.Sprintf("mounts[%d]", i), Name: path.Join(m.Destination, found.Path)}
			f.Line, f.Reason = found.Line, found.Rule+", from "+path.Join(source, found.Path)
			if found.Action == hostscan.Report {
				f.Kind = KindSource
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// IsBind reports whether a mount shows a path of the host. runc goes by the options, other runtimes by the type too.
func IsBind(m specs.Mount) bool {
	return m.Type == "bind" || slices.Contains(m.Options, "bind") || slices.Contains(m.Options, "rbind")
}

// canonical cleans a path in the container, where /var/run is a link to /run.
func canonical(file string) string {
	file = path.Clean("/" + file)
	if credpath.Within(file, "/var/run") {
		return strings.TrimPrefix(file, "/var")
	}
	return file
}

func covered(file string, mount int, last map[string]int) bool {
	for ; file != "/"; file = path.Dir(file) {
		if last[file] > mount {
			return true
		}
	}
	return false
}

// exposed lists the credentials that a bind mount shows, by their path in the mount.
func exposed(source, target string, files *hostscan.Scanner) (all []hostscan.Found) {
	resolved := hostscan.Resolve(source)
	if isMask(resolved) {
		return nil
	}
	whole := func(rule string) []hostscan.Found { return []hostscan.Found{{Rule: rule}} }
	if resolved == "/" || resolved == "/proc" {
		return whole("the host's " + resolved)
	}
	if f, found := files.Is(source); found {
		f.Path = ""
		return []hostscan.Found{f}
	}
	if isEmpty(resolved) {
		return nil
	}
	if credpath.Within(target, credpath.SecretsDir) {
		return whole("mounted secrets")
	}
	if f, found := files.IsAs(resolved, target); found {
		f.Path = ""
		return []hostscan.Found{f}
	}
	for _, found := range files.Scan(resolved) {
		// A link that leaves the mount leads nowhere in the container.
		if credpath.Within(found.Path, resolved) {
			found.Path = found.Path[len(resolved):]
			all = append(all, found)
		}
	}
	return all
}

// isMask recognises what is mounted to hide a file, wherever it is kept:
// /dev/null, or a file or folder with no data that nobody may read.
func isMask(source string) bool {
	var st unix.Stat_t
	return source == os.DevNull || unix.Stat(source, &st) == nil && st.Mode&0o666 == 0 &&
		(st.Mode&unix.S_IFMT == unix.S_IFREG && st.Blocks == 0 || isEmpty(source))
}

func isEmpty(source string) bool {
	info, err := os.Stat(source)
	if err != nil || !info.IsDir() {
		return err == nil && info.Mode().IsRegular() && info.Size() == 0
	}
	dir, err := os.Open(source)
	if err != nil {
		return info.Mode().Perm() == 0
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
