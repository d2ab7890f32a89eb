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
	confinements, err := Confinements(c)
	if err != nil {
		return err
	}
	for i, reader := range members {
		if confinements[i].Isolated {
			continue
		}
		for _, holder := range members {
			if name := couldSteal(c, reader, holder); name != "" {
				return fmt.Errorf("%s could read %s from %s: %s; give each its own user other than root, "+
					"or accept that with --no-confine", reader.Plan.Name, name, holder.Plan.Name, confine.NoLandlock)
			}
		}
	}
	return nil
}

// Confinements returns what confine.Check does for each of a container's members. Of those that are alike it tries one.
func Confinements(c *plan.Container) (all []*confine.Confinement, err error) {
	tried := map[string]*confine.Confinement{}
	for _, m := range c.Members() {
		request := confine.RequestFor(m.Plan)
		settings := request
		settings.Getenv = nil
		key := fmt.Sprintf("%#v %s", settings, request.Getenv("HOME"))
		if tried[key] == nil {
			tried[key], err = confine.Check(request)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Plan.Name, err)
		}
		all = append(all, tried[key])
	}
	return all, nil
}

// CheckConfinement tries the confinement of each process.
func CheckConfinement(c *plan.Container) error {
	_, err := Confinements(c)
	return err
}

// couldSteal returns a secret that, a process which is not isolated could read from another.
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
