package reaper

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/launch"
	"entry/internal/proctree"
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
			r.After(20*time.Millisecond, killAll)
		}
	}
	r.After(grace, killAll)
	r.Until(func() bool { return done })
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
func (f Family) Mark(p *launch.Plan) {
	p.Try(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_LOCKS, launch.Ref(p, &unix.Rlimit{Cur: uint64(f), Max: unix.RLIM_INFINITY}))
}

// leftovers returns the members of a family whose leader has ended, as targets for kill.
func (r *Reaper) leftovers(f Family, group int) (targets []int) {
	if Kill(-group, 0) == nil {
		targets = append(targets, -group)
	}
	if !proctree.Usable() {
		return targets
	}
	self, mark := unix.Getpid(), []byte(" "+strconv.FormatUint(uint64(f), 10)+" ")
	for _, pid := range proctree.All() {
		if r.children[pid] != nil || pid == self || !bytes.Contains(proctree.Read(pid, "limits"), mark) {
			continue
		}
		// Another entry may use the same mark.
		line := []int{pid}
		for pid > 1 && pid != self && len(line) < 4096 {
			pid = proctree.Parent(pid)
			line = append(line, pid)
		}
		if pgid, _ := unix.Getpgid(line[0]); slices.Contains(line, self) && pgid != group {
			targets = append(targets, line[0])
		}
	}
	return targets
}

// Clear ends what a child left behind, by TERM and after grace by KILL, and then calls done.
func (r *Reaper) Clear(f Family, group int, grace time.Duration, done func()) {
	start, targets := time.Now(), r.leftovers(f, group)
	terminate(targets)
	var check func()
	check = func() {
		waited := time.Since(start)
		if len(targets) == 0 || waited > grace+killPatience {
			done()
			return
		}
		if waited >= grace {
			kill(targets, unix.SIGKILL)
		}
		// They need not be children of ours, so no event tells of their end.
		r.After(min(waited/4+time.Millisecond, 100*time.Millisecond), func() {
			targets = r.leftovers(f, group)
			check()
		})
	}
	check()
}
