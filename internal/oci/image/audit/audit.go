// Package audit finds the secrets that are baked into an image.
package audit

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"entry/internal/oci/image"
	"entry/internal/oci/image/layer"
	"entry/internal/oci/runtimespec"
	"entry/internal/policy"
	"entry/internal/policy/credfile"
	"entry/internal/policy/credpath"
)

const maxFindings = 100_000

// Audit reads every layer of the variants once, as a stream.
// Files in the image at or below the allowed globs are no finding.
func Audit(
	ctx context.Context, img *image.Image, variants []image.Variant, p policy.Policy, allowed []string,
) ([]runtimespec.Finding, error) {
	var all []runtimespec.Finding
	scanned := map[digest.Digest]contents{}
	for _, v := range variants {
		findings := inConfig(v, p)
		var files []runtimespec.Finding
		for n, d := range v.Manifest.Layers {
			c, done := scanned[d.Digest]
			if !done {
				var err error
				c, err = scan(ctx, img, d)
				if err != nil {
					return nil, fmt.Errorf("layer %d: %w", n+1, err)
				}
				scanned[d.Digest] = c
			}
			for i, f := range files {
				if !strings.Contains(f.Reason, "deleted by") && c.deletes(f.Name) {
					files[i].Reason += fmt.Sprintf("; deleted by layer %d, but still in the image", n+1)
				}
			}
			for _, f := range c.found {
				if slices.ContainsFunc(allowed, func(glob string) bool { return covers(glob, f.Path) }) {
					continue
				}
				place := fmt.Sprintf("layer %d %s", n+1, image.ShortID(d))
				files = append(files, runtimespec.Finding{Kind: runtimespec.KindFile, Place: place, Name: f.Path, Reason: f.Rule})
			}
		}
		for _, f := range append(findings, files...) {
			if len(variants) > 1 {
				f.Place = v.Platform() + " " + f.Place
			}
			all = append(all, f)
		}
	}
	return all, nil
}

// covers reports whether a glob matches a file or a folder above it.
func covers(glob, file string) bool {
	matched, _ := path.Match(glob, file)
	return matched || file != "/" && covers(glob, path.Dir(file))
}

func inConfig(v image.Variant, p policy.Policy) []runtimespec.Finding {
	// What Docker adds to the OCI config. A part of another shape stays empty.
	var docker struct {
		Config struct {
			Healthcheck struct{ Test []string }
			OnBuild     []string
		}
		Builder v1.ImageConfig `json:"container_config"`
	}
	_ = json.Unmarshal(v.RawConfig, &docker)

	secrets, config := runtimespec.NewSecrets(p), v.Config.Config
	secrets.Env("config.Env", config.Env)
	secrets.Labels("config.Labels", config.Labels)
	secrets.Args("config.Entrypoint", config.Entrypoint)
	secrets.Args("config.Cmd", config.Cmd)
	secrets.Args("config.Healthcheck", docker.Config.Healthcheck.Test)
	secrets.Args("config.OnBuild", docker.Config.OnBuild)
	reported := func(v string) bool { return slices.Contains(config.Env, v) }
	secrets.Env("container_config.Env", slices.DeleteFunc(docker.Builder.Env, reported))
	secrets.Labels("annotations", v.Manifest.Annotations)
	for n, step := range v.Config.History {
		secrets.Text(fmt.Sprintf("history[%d]", n), step.CreatedBy+"\n"+step.Comment)
	}
	return slices.Compact(secrets.Findings)
}

// contents is what matters of one layer.
type contents struct {
	found   []credfile.Found
	deleted map[string]bool
}

func (c contents) deletes(file string) bool {
	for ; file != "/"; file = path.Dir(file) {
		if c.deleted[file] {
			return true
		}
	}
	return c.deleted["/"]
}

func scan(ctx context.Context, img *image.Image, d v1.Descriptor) (contents, error) {
	c := contents{deleted: map[string]bool{}}
	blob, err := img.Blob(ctx, d)
	if err != nil {
		return c, err
	}
	defer blob.Close()
	head := make([]byte, 96)
	err = layer.Walk(blob, d.Size, func(h *tar.Header, content io.Reader) error {
		file := "/" + h.Name
		if gone, ok := strings.CutPrefix(path.Base(file), ".wh."); ok {
			c.deleted[path.Join(path.Dir(file), strings.TrimPrefix(gone, ".wh..opq"))] = true
		} else if rule, found := judge(file, h, content, head); found {
			c.found = append(c.found, credfile.Found{Path: file, Rule: rule})
		}
		if len(c.found) > maxFindings {
			return fmt.Errorf("refused: more than %d credential files", maxFindings)
		}
		return nil
	})
	return c, err
}

// judge ignores a read error, which the next entry meets again.
func judge(file string, h *tar.Header, content io.Reader, head []byte) (rule string, found bool) {
	if h.Typeflag == tar.TypeLink {
		rule, found = credpath.Match(file)
		return rule, found && rule != credpath.RuleKey
	}
	if h.Size == 0 || isHarmless(file) {
		return "", false
	}
	if credpath.Within(strings.TrimPrefix(file, "/var"), credpath.SecretsDir) {
		return "mounted secrets", true
	}
	n, _ := io.ReadFull(content, head)
	rule, found = credfile.Judge(file, func() ([]byte, error) {
		return credfile.Head(io.MultiReader(bytes.NewReader(head[:n]), content))
	})
	if found {
		return rule, true
	}
	// The bytes pass by anyway, so a key is found under any name.
	return credpath.RuleKey, bytes.HasPrefix(head[:n], []byte("-----BEGIN ")) && credfile.HoldsPrivateKey(head[:n])
}

// isHarmless accepts what ordinary builds leave in the folders that hold credentials.
func isHarmless(file string) bool {
	return slices.ContainsFunc([]string{
		"/.ssh/authorized_keys", "/.gnupg/pubring.", "/.gnupg/trustdb.gpg", "/.gnupg/gpg.conf",
		"/.gnupg/dirmngr.conf", "/.gnupg/crls.d/", "/.docker/cli-plugins/",
	}, func(part string) bool { return strings.Contains(file, part) })
}
