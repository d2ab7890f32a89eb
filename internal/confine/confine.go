// Package confine decides how a child is shut in, and adds that to its launch:
// another user, fewer capabilities, and a Landlock domain of its own.
//
// Any domain closes /proc/PID/{environ,mem,fd} of each process outside it. Files
// are hidden by their permissions where those suffice, and else by Landlock rules.
// There are no mounts here: a container's default seccomp profile forbids them.
package confine

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"entry/internal/cli"
	"entry/internal/confine/launch"
	"entry/internal/procenv"
	"entry/internal/sys"
)

// Request is what one child must not reach. Hide, Protect and AllowRead hold
// patterns, which may start with ~; the other paths are plain and absolute.
type Request struct {
	User    User
	Isolate bool // other processes hold secrets
	Granted bool // the child has a grant, and so must neither dump core nor change what the sources give it

	Sources   []string     // must be hidden
	Retired   []sys.FileID // files that were sources, wherever they are now
	Hide      []string     // must be hidden
	Optional  []string     // hidden if they exist and the kernel can
	Protect   []string
	AllowRead []string

	Dir    string                   // the child's working directory, if not this process's
	Getenv func(name string) string // of the child
}

// Confinement is the confinement of one child. Close it once the child has started.
type Confinement struct {
	Domain   bool     // the child gets a Landlock domain
	Scoped   bool     // which blocks abstract sockets to the outside
	Hidden   []string // paths hidden by rules
	Frozen   []string // folders in which new entries are unreadable or cannot be made
	Exposed  []string // Optional paths that this kernel cannot hide
	ByMode   []string // Sources that rely on their own mode
	NoDomain bool     // a domain was wanted, and the kernel has none

	user    User
	caps    capabilities
	drop    uint64
	noCore  bool
	ruleset int
	tempDir string // in place of /tmp, if that is frozen
}

// ABI returns the kernel's Landlock version, or 0 if it has none.
func ABI() int {
	version, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// MinABI is the first Landlock version that is of use. Under version 1 any domain
// stops every rename across folders.
const MinABI = 2

// NoLandlock is the cause, in messages, of what a kernel cannot do.
const NoLandlock = "this kernel or its seccomp profile offers no Landlock (ABI 2, Linux 5.19)"

// Prepare works out a child's confinement, and makes the usual files that it
// could not make itself afterwards.
func Prepare(r Request) (*Confinement, error) {
	c := &Confinement{user: r.User, ruleset: -1}
	if r.User.Switch || r.Isolate || r.wantsRules() {
		c.caps = currentCapabilities()
	}
	if !r.Isolate && !r.wantsRules() {
		return c, nil
	}
	t := tree{Request: r, abi: ABI(), modesBind: r.User.Switch && r.User.UID != 0 || c.caps.permitted()&pastModes == 0}
	if err := t.build(); err != nil {
		return nil, err
	}
	c.ByMode, c.noCore = t.byMode, r.Granted
	if !r.Isolate && t.root.below == 0 && len(t.unable) == 0 {
		return c, nil
	}
	for _, target := range t.unable {
		if !target.optional {
			return nil, t.refusal(target)
		}
		c.Exposed = append(c.Exposed, target.path)
	}
	if t.abi < MinABI {
		c.NoDomain, c.drop = true, pastDomain|pastDumpable
		return c, nil
	}

	c.Domain, c.drop, c.Hidden = true, pastDomain, t.hidden
	if t.root.below == 0 {
		c.Scoped = t.abi >= scopeABI
		return c, c.plainRuleset()
	}
	if err := t.checkWorkingDir(); err != nil {
		return nil, err
	}
	c.drop |= pastRules
	c.tempDir = t.makeUsualNames()
	c.Frozen = t.root.frozen("/")
	slices.Sort(c.Frozen)
	return c, c.fileRuleset(&t)
}

func (r Request) wantsRules() bool {
	return len(r.Sources)+len(r.Hide)+len(r.Optional)+len(r.Protect) > 0
}

func (t *tree) refusal(target target) error {
	cause := NoLandlock
	if t.abi >= MinABI {
		cause = fmt.Sprintf("this kernel's Landlock (ABI %d) is too old for it", t.abi)
	}
	if target.protect {
		return fmt.Errorf("%s would stay writable: %s; mount it read-only, or accept that with --no-confine",
			target.path, cause)
	}
	return fmt.Errorf("%s would stay readable to children: %s; make it readable by root alone and add --user, "+
		"pass the secrets as variables or with --secrets-fd, or accept that with --no-confine", target.path, cause)
}

// Apply adds the user switch and the confinement to a launch.
func (c *Confinement) Apply(p *launch.Steps) {
	if c.noCore {
		// A sibling of the same user may raise the soft limit, send ABRT and read the file.
		p.Must("turn off core dumps", unix.SYS_PRLIMIT64, 0, unix.RLIMIT_CORE, launch.Ref(p, new(unix.Rlimit)))
	}
	drop := c.drop
	c.caps.unbound(p, drop)
	if c.user.Switch {
		c.user.become(p)
		if c.user.UID != 0 {
			drop = ^uint64(0) // the switch itself keeps them if it is not from root
		}
	}
	c.caps.drop(p, drop)
	if c.Domain || c.caps.wouldReturn(c.drop) {
		p.Must("set no_new_privs", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	}
	if c.Domain {
		p.Must("enter a Landlock domain (they nest at most 16 deep)", unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(c.ruleset))
	}
}

// Close releases the confinement's ruleset.
func (c *Confinement) Close() {
	if c.ruleset >= 0 {
		unix.Close(c.ruleset)
		c.ruleset = -1
	}
}

// Notices says what the confinement hides and switches off, and what it cannot do.
func (c *Confinement) Notices() (lines []string) {
	if len(c.Hidden) > 0 {
		lines = append(lines, fmt.Sprintf("hid %s (--allow-read PATH leaves one readable)", cli.List(c.Hidden)))
	}
	const confined = "confined: sudo, setuid programs, core dumps of granted programs, > /proc/1/fd/1%s " +
		"will not work (--no-confine turns this off)"
	switch {
	case len(c.Frozen) > 0:
		lines = append(lines, fmt.Sprintf(confined, ", mounts and new files directly in "+cli.List(c.Frozen)))
	case c.Scoped:
		lines = append(lines, fmt.Sprintf(confined, " and outside abstract sockets"))
	case c.Domain:
		lines = append(lines, fmt.Sprintf(confined, " and mounts"))
	case c.NoDomain:
		lines = append(lines, "not confined: "+NoLandlock+
			", so a child can read the environment of other processes of its user, such as a docker exec")
	}
	if len(c.Exposed) > 0 {
		lines = append(lines, "this kernel cannot hide "+cli.List(c.Exposed))
	}
	return lines
}

// Env returns the variables that the child needs on account of the confinement.
func (c *Confinement) Env() []procenv.Var {
	if c.tempDir == "" {
		return nil
	}
	return []procenv.Var{{Name: "TMPDIR", Value: c.tempDir}}
}
