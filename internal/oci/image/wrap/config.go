package wrap

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/spf13/pflag"

	"entry/internal/config"
	"entry/internal/oci/image"
)

const createdBy = "entry image wrap"

// An object keeps the fields that this package does not know.
type object map[string]json.RawMessage

func set[T object | []string | []v1.History | v1.RootFS](o object, key string, value T) {
	o[key], _ = json.Marshal(value) // it was read from JSON
}

type imageConfig struct {
	v1.Image
	whole, run, health object
	shell, test        []string
}

func readConfig(v image.Variant) (*imageConfig, error) {
	c := &imageConfig{Image: v.Config}
	for _, err := range []error{
		json.Unmarshal(v.RawConfig, &c.whole), field(c.whole, "config", &c.run), field(c.run, "Shell", &c.shell),
		field(c.run, "Healthcheck", &c.health), field(c.health, "Test", &c.test),
	} {
		if err != nil {
			return nil, errors.New("the image's config is not valid")
		}
	}
	if c.run == nil {
		c.run = object{}
	}
	return c, nil
}

func field[T object | []string](o object, key string, into *T) error {
	if o[key] == nil {
		return nil
	}
	return json.Unmarshal(o[key], into)
}

// dropOwnLayer removes the layer of an earlier wrap, if nothing was built on it.
func (c *imageConfig) dropOwnLayer() bool {
	steps, layers := len(c.History), len(c.RootFS.DiffIDs)
	if steps == 0 || layers == 0 || c.History[steps-1].CreatedBy != createdBy {
		return false
	}
	c.History, c.RootFS.DiffIDs = c.History[:steps-1], c.RootFS.DiffIDs[:layers-1]
	return true
}

func (c *imageConfig) withOwnLayer(diffID digest.Digest) ([]byte, error) {
	if len(c.History) == 0 { // a history must account for every layer
		c.History = make([]v1.History, len(c.RootFS.DiffIDs))
	}
	c.RootFS.DiffIDs = append(slices.Clip(c.RootFS.DiffIDs), diffID)
	set(c.whole, "history", append(slices.Clip(c.History), v1.History{Created: c.Created, CreatedBy: createdBy}))
	set(c.whole, "rootfs", c.RootFS)
	set(c.whole, "config", c.run)
	return json.Marshal(c.whole)
}

// unwrap splits a command that starts with entry into entry's arguments and the rest.
func unwrap(command []string) (own, rest []string) {
	if end := slices.Index(command, "--"); end > 0 && command[0] == entryPath {
		return command[1:end], command[end+1:]
	}
	return nil, command
}

// wrapCommands puts entry before the entrypoint and the health check.
func (c *imageConfig) wrapCommands(flags []string) (config.Settings, error) {
	old, entrypoint := unwrap(c.Config.Entrypoint)
	if len(flags) == 0 {
		flags = old
	}
	settings, err := ParseFlags(flags)
	if err != nil {
		return settings, err
	}
	set(c.run, "Entrypoint", slices.Concat([]string{entryPath}, flags, []string{"--"}, entrypoint))
	if len(c.test) < 2 {
		return settings, nil
	}
	_, check := unwrap(c.test[1:])
	if c.test[0] == "CMD-SHELL" {
		if len(c.shell) == 0 {
			c.shell = []string{"/bin/sh", "-c"}
		}
		check = slices.Concat(c.shell, c.test[1:])
	}
	grants := envGrants(settings)
	if len(grants) > 0 {
		grants = append(grants, sourceFlags(flags)...)
	}
	set(c.health, "Test", slices.Concat([]string{"CMD", entryPath, "exec", "--quiet"}, grants, []string{"--"}, check))
	set(c.run, "Healthcheck", c.health)
	return settings, nil
}

// ParseFlags checks entry's flags now, so that the image does not fail when it starts.
func ParseFlags(flags []string) (config.Settings, error) {
	settings, set := config.Defaults("entry"), pflag.NewFlagSet("entry", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	layer := config.Flags(set)
	if err := set.Parse(flags); err != nil {
		return settings, fmt.Errorf("entry's flags: %w", err)
	}
	if set.NArg() > 0 || slices.Contains(flags, "--") {
		return settings, errors.New("only entry's flags may follow --; the image keeps its own command")
	}
	return settings, layer.Apply(&settings)
}

// sourceFlags returns the flags that name sources, as written: a relative path is the container's.
func sourceFlags(flags []string) (sources []string) {
	set := pflag.NewFlagSet("entry", pflag.ContinueOnError)
	config.Flags(set)
	_ = set.ParseAll(flags, func(flag *pflag.Flag, value string) error { // ParseFlags has accepted them
		if slices.Contains([]string{"secrets-file", "secrets-dir", "secrets-socket"}, flag.Name) {
			sources = append(sources, "--"+flag.Name, value)
		}
		return nil
	})
	return sources
}

func envGrants(s config.Settings) (flags []string) {
	add := func(flag string, grants []config.Grant) {
		for _, grant := range grants {
			if grant.Delivery == config.ByEnv {
				flags = append(flags, flag, grant.Name)
			}
		}
	}
	add("--grant", s.Grant)
	add("--worker", s.Worker)
	return flags
}

func needsProxy(s config.Settings) bool {
	byProxy := func(g config.Grant) bool { return g.Delivery == config.ByProxy }
	return slices.ContainsFunc(slices.Concat(s.Grant, s.Worker), byProxy)
}
