package workload

import (
	"fmt"

	"entry/internal/confine"
	"entry/internal/plan"
	"entry/internal/provision"
)

// Check refuses what the start of one of a container's processes would refuse.
func Check(store *provision.Store, c *plan.Container) error {
	members := c.Members()
	for _, m := range members {
		if err := store.Check(m.Plan.Grants); err != nil {
			return err
		}
	}
	if len(members) < 2 {
		return nil // its own start is the rest of the check
	}
	if err := CheckConfinement(c); err != nil {
		return err
	}
	if confine.ABI() >= confine.MinABI {
		return nil
	}
	for _, reader := range members {
		for _, holder := range members {
			if name := couldSteal(c, reader, holder); name != "" {
				return fmt.Errorf("%s could read %s from %s: %s; give each its own user other than root, "+
					"or accept that with --no-confine", reader.Plan.Name, name, holder.Plan.Name, confine.NoLandlock)
			}
		}
	}
	return nil
}

// CheckConfinement tries the confinement of each process, and of those that are alike only one.
func CheckConfinement(c *plan.Container) error {
	tried := map[string]bool{}
	for _, m := range c.Members() {
		p := m.Plan
		paths := [][]string{{p.Dir}, p.Sources, p.Optional, p.Hidden.Patterns, p.Protected.Patterns, p.Allowed.Patterns}
		key := fmt.Sprintf("%v %v %v %q", p.User, p.HasSecret, p.Isolate, paths)
		if tried[key] {
			continue
		}
		tried[key] = true
		confinement, err := confine.Prepare(confine.RequestFor(p))
		if err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
		confinement.Close()
	}
	return nil
}

// couldSteal returns a secret that, with no Landlock, one process could read from another.
func couldSteal(c *plan.Container, reader, holder *plan.Member) string {
	uid := reader.Plan.User.UID
	if reader == holder || !reader.Plan.Isolate || uid != 0 && uid != holder.Plan.User.UID {
		return ""
	}
	for _, theirs := range holder.Plan.Grants {
		if !reader.Plan.Gets(theirs.Name) {
			return theirs.Name
		}
	}
	if holder == c.Command && len(c.Shells) > 0 {
		return c.Shells[0].Name
	}
	return ""
}
