package control

import (
	"fmt"
	"slices"

	"entry/internal/policy"
	"entry/internal/procenv"
	"entry/internal/sys"
)

// Rules is what exec, shell and the audits learn from the init.
type Rules struct {
	Policy                   policy.Policy // Known holds each name that the init withholds
	Hide, Protect, AllowRead []string
	Sources                  []string
	Retired                  []sys.FileID
	Refuse                   []string
	Toolchain                string
	File                     string // the settings file
	Quiet                    bool
	NoConfine                bool // the user accepts what a kernel without Landlock leaves open

	// ShellEnv is what the ticket's holder passes on: the shell grants, and a ticket for them.
	ShellEnv []procenv.Var
}

// texts returns the fields that travel as they are.
func (r *Rules) texts() []*[]string {
	return []*[]string{&r.Policy.Strip, &r.Policy.Keep, &r.Policy.Known, &r.Hide, &r.Protect, &r.AllowRead, &r.Sources, &r.Refuse}
}

// Reply returns the answer to GetRules.
func (r *Rules) Reply() Reply {
	var switches, retired, env []string
	if r.Quiet {
		switches = append(switches, "quiet")
	}
	if r.NoConfine {
		switches = append(switches, "no_confine")
	}
	for _, id := range r.Retired {
		retired = append(retired, fmt.Sprint(id.Device, id.Inode))
	}
	for _, v := range r.ShellEnv {
		env = append(env, v.Name, v.Value)
	}
	reply := Reply{{string(r.Policy.Mode), r.Toolchain, r.File}, switches, retired, env}
	for _, list := range r.texts() {
		reply = append(reply, *list)
	}
	return reply
}

// Rules asks the init for its rules.
func (c *Client) Rules(ticket string) (r Rules, err error) {
	const fixed = 4 // the lists before texts
	reply, err := c.Ask(Request{Verb: GetRules, Ticket: ticket}, fixed+len(r.texts()))
	if err != nil {
		return r, err
	}
	if len(reply[0]) < 3 {
		return r, errVersion
	}
	r.Policy.Mode, r.Toolchain, r.File = policy.Mode(reply[0][0]), reply[0][1], reply[0][2]
	r.Quiet, r.NoConfine = slices.Contains(reply[1], "quiet"), slices.Contains(reply[1], "no_confine")
	for _, text := range reply[2] {
		var id sys.FileID
		if _, err := fmt.Sscan(text, &id.Device, &id.Inode); err != nil {
			return r, errVersion
		}
		r.Retired = append(r.Retired, id)
	}
	for env := reply[3]; len(env) >= 2; env = env[2:] {
		r.ShellEnv = append(r.ShellEnv, procenv.Var{Name: env[0], Value: env[1]})
	}
	for i, list := range r.texts() {
		*list = reply[fixed+i]
	}
	return r, nil
}
