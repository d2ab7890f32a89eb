package reaper

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/confine/launch"
	"entry/internal/sys/proctree"
)

// killPatience is how long KILL may take. A process that outlasts it belongs to
// another user or is stuck in the kernel, and waiting will not help.
const killPatience = 5 * time.Second

// terminate sends TERM, and CONT so that a stopped process can act on it.
func terminate(targets []int) {
	kill(targets, unix.SIGTERM)
	kill(targets, unix.SIGCONT)
}

func kill(targets []int, signal unix.Signal) {
	for _, target := range targets {
		_ = Kill(target, signal)
	}
}

// Sweep ends every descendant but the elders, by TERM and after grace by KILL, and
// returns the moment none is left. groups are the process groups to fall back on without /proc.
func (r *Reaper) Sweep(grace time.Duration, groups []int) {
	if !r.reap() {
		return
	}
	targets := func() []int {
		switch {
		case unix.Getpid() == 1:
			return []int{-1}
		case proctree.Usable():
			return proctree.Descendants(unix.Getpid(), r.elders...)
		}
		var targets []int
		for _, group := range groups {
			targets = append(targets, -group)
		}
		return targets
	}
	first := targets()
	done, deadline := len(first) == 0 && len(r.elders) > 0, time.Now().Add(grace+killPatience)
	// The last to end is a child of ours by then, so its end is an event.
	r.onReaped = func(left bool) { done = done || !left || len(r.elders) > 0 && len(targets()) == 0 }
	defer func() { r.onReaped = nil }()
	terminate(first)
	var killAll func()
	killAll = func() { // again and again, for those that were forking
		if !done {
			kill(targets(), unix.SIGKILL)
			done = time.Now().After(deadline)
			r.loop.After(20*time.Millisecond, killAll)
		}
	}
	r.loop.After(grace, killAll)
	r.loop.Until(func() bool { return done })
}

// findElders returns the children that this process had before it became entry. A shell
// leaves one for `entry ... > >(tee log)`, which must live to pass on the last output.
func findElders() (elders []int) {
	if !hasChild(unix.P_ALL, 0) || !proctree.Usable() {
		return nil
	}
	return slices.DeleteFunc(proctree.All(), func(pid int) bool { return proctree.Parent(pid) != unix.Getpid() })
}

// hasChild reports whether waitid knows of a child, and reaps none.
func hasChild(kind, id int) bool {
	return unix.Waitid(kind, id, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == nil
}

// Family marks a child and all that descends from it, so that they can be found
// after setsid, a new environment or a change of user. The mark is the limit on
// file locks, which every process inherits and Linux has not enforced since 2.4.
type Family uint64

// firstFamily is far above any limit that someone would set.
const firstFamily = 1 << 40

// NewFamily returns the nth mark.
func NewFamily(n uint64) Family { return Family(firstFamily + n) }

// Mark adds the mark to a launch.
func (f Family) Mark(p *launch.Steps) {
	p.Try(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_LOCKS, launch.Ref(p, &unix.Rlimit{Cur: uint64(f), Max: unix.RLIM_INFINITY}))
}

// clearing is a family whose leader has ended, and whose other members are being ended.
type clearing struct {
	family  Family
	group   int
	grace   time.Duration
	done    func()
	started time.Time // when they got TERM
}

// familyOf returns the mark of a process.
func familyOf(pid int) Family {
	_, rest, _ := strings.Cut(string(proctree.Read(pid, "limits")), "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	mark, _ := strconv.ParseUint(soft, 10, 64)
	return Family(mark)
}

// leftovers returns the members of each family that is being cleared, as targets for kill.
func (r *Reaper) leftovers() map[Family][]int {
	targets, groups := map[Family][]int{}, map[int]bool{}
	for _, c := range r.clearings {
		targets[c.family], groups[c.group] = nil, true
		if Kill(-c.group, 0) == nil {
			targets[c.family] = []int{-c.group}
		}
	}
	if !proctree.Usable() {
		return targets
	}
	self := unix.Getpid()
	for _, pid := range proctree.All() {
		// The group tells of most processes, and costs far less than their limits.
		if group, _ := unix.Getpgid(pid); groups[group] || r.children[group] != nil || r.children[pid] != nil || pid == self {
			continue
		}
		family := familyOf(pid)
		if _, wanted := targets[family]; !wanted {
			continue
		}
		// Another entry may use the same mark.
		ancestor := pid
		for depth := 0; ancestor > 1 && ancestor != self && depth < 4096; depth++ {
			ancestor = proctree.Parent(ancestor)
		}
		if ancestor == self {
			targets[family] = append(targets[family], pid)
		}
	}
	return targets
}

// Clear ends what a child left behind, by TERM and after grace by KILL, and then calls done.
// Children that end together share each search of /proc.
func (r *Reaper) Clear(f Family, group int, grace time.Duration, done func()) {
	if n := len(r.clearings); n == 0 || !r.clearings[n-1].started.IsZero() {
		r.nextClear.Stop()
		r.nextClear = r.loop.After(0, r.clearAll)
	}
	r.clearings = append(r.clearings, &clearing{family: f, group: group, grace: grace, done: done})
}

func (r *Reaper) clearAll() {
	var finished []func()
	targets, delay := r.leftovers(), 100*time.Millisecond
	r.clearings = slices.DeleteFunc(r.clearings, func(c *clearing) bool {
		if c.started.IsZero() {
			c.started = time.Now()
			terminate(targets[c.family])
		}
		waited := time.Since(c.started)
		if len(targets[c.family]) == 0 || waited > c.grace+killPatience {
			finished = append(finished, c.done)
			return true
		}
		if waited >= c.grace {
			kill(targets[c.family], unix.SIGKILL)
		}
		delay = min(delay, waited/4+time.Millisecond)
		return false
	})
	if len(r.clearings) > 0 { // they need not be children of ours, so no event tells of their end
		r.nextClear = r.loop.After(delay, r.clearAll)
	}
	for _, done := range finished {
		done()
	}
}
