package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"entry/internal/policy/credfile"
	"entry/internal/policy/credpath"
)

// A mask covers one credential where the container would see it.
type mask struct {
	credfile.Found
	target string
}

const ruleOwn = "entry's own folder"

func (p *Plan) masks(files *credfile.Scanner) (masks []mask, err error) {
	var found []credfile.Found
	for _, dir := range p.Own {
		found = append(found, credfile.Found{Path: credfile.Resolve(dir), Rule: ruleOwn})
	}
	for _, m := range p.Mounts {
		found = append(found, files.Scan(m.Source)...)
	}
	// With the slash last, a folder comes right before what is in it.
	slices.SortFunc(found, func(a, b credfile.Found) int { return strings.Compare(a.Path+"/", b.Path+"/") })
	for i, m := range p.Mounts {
		var outer string
		for _, f := range found {
			if !credpath.Within(f.Path, m.Source) || outer != "" && credpath.Within(f.Path, outer) {
				continue
			}
			outer = f.Path
			target := filepath.Join(m.Target, f.Path[len(m.Source):])
			if checkText(target) != nil {
				return nil, fmt.Errorf("cannot mask %q, because its name is not UTF-8; rename it", f.Path)
			}
			if !slices.ContainsFunc(p.Mounts[i+1:], func(later Mount) bool { return credpath.Within(target, later.Target) }) {
				masks = append(masks, mask{f, target})
			}
		}
	}
	return masks, nil
}

// cover makes in dir what stands in for each credential, and returns the mounts.
func cover(masks []mask, dir string) (mounts []specs.Mount, err error) {
	for i, m := range masks {
		info, err := os.Lstat(m.Path)
		if errors.Is(err, fs.ErrNotExist) { // mounting on it would make it
			continue
		}
		standIn := filepath.Join(dir, "mask"+strconv.Itoa(i))
		switch {
		case err != nil:
		case info.IsDir():
			err = os.Mkdir(standIn, 0)
		case m.Rule == credfile.RuleGitConfig && info.Size() <= credfile.MaxContent:
			var config []byte
			config, err = os.ReadFile(m.Path)
			if err == nil {
				err = writePublic(standIn, credfile.ScrubGitConfig(config))
			}
		default:
			// Nobody in the container can open it or change its mode. To git it looks unchanged.
			err = errors.Join(os.WriteFile(standIn, nil, 0o600), os.Truncate(standIn, info.Size()),
				os.Chtimes(standIn, info.ModTime(), info.ModTime()), os.Chmod(standIn, info.Mode()&0o100))
		}
		if err != nil {
			return nil, fmt.Errorf("masking %s: %w", m.Path, err)
		}
		mounts = append(mounts, bindFile(standIn, m.target))
	}
	return mounts, nil
}

// writePublic writes a file that the container's user can read, whatever the umask.
func writePublic(file string, content []byte) error {
	return errors.Join(os.WriteFile(file, content, 0o644), os.Chmod(file, 0o644))
}

func bindFile(source, target string) specs.Mount {
	options := []string{"bind", "ro", "nosuid", "nodev"}
	return specs.Mount{Type: "bind", Source: source, Destination: target, Options: options}
}
