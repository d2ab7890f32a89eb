package provision

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"entry/internal/config"
	"entry/internal/confine/launch"
	"entry/internal/policy"
	"entry/internal/policy/secret"
	"entry/internal/procenv"
	"entry/internal/reaper/loop"
	"entry/internal/sys"
)

// The variables that a delivery sets.
const (
	FDVar      = "ENTRY_PROVISION_FD"
	GrantedVar = "ENTRY_GRANTED" // the names that the process has by env, file or proxy
)

// mark is a mode bit that means nothing on a pipe or a plain file. It tells exec
// which descriptors hold a secret, whatever has become of the variables.
const mark = unix.S_ISVTX

// HoldsSecret reports whether a descriptor is an fd or file delivery.
func HoldsSecret(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&mark != 0 && !sys.Is(&stat, unix.S_IFDIR)
}

// Parcel is what one process was given by env, fd and file.
type Parcel struct {
	Given []secret.Named // by any delivery, as they were at the start

	childEnds []int
	pipe      int    // the writing end, or -1
	unsent    []byte // what did not fit into it
	files     map[string]*memFile
	loop      *loop.Loop
	waiting   *loop.Timer
}

// Check refuses a value that its delivery cannot carry.
func (s *Store) Check(granted []Granted) error {
	for _, g := range granted {
		found, _ := s.Lookup(g.Name)
		switch v := (procenv.Var{Name: g.Name, Value: found.Value.Reveal()}); {
		case g.Delivery == config.ByEnv && launch.CheckVar(v) != nil:
			return g.At.Errorf("%w; use %s:file", launch.CheckVar(v), g.Name)
		case g.Delivery == config.ByFD && (!utf8.ValidString(v.Name) || !utf8.ValidString(v.Value)):
			return g.At.Errorf("JSON cannot carry %s, which is not UTF-8; use %[1]s:file", g.Name)
		}
	}
	return nil
}

// Pack adds the deliveries to a command, whose Env holds the ordinary variables.
// withFD makes the pipe even for no secret; taken returns descriptors to keep clear of.
func (s *Store) Pack(c *launch.Command, granted []Granted, withFD bool, taken func() []int) (_ *Parcel, err error) {
	if err := s.Check(granted); err != nil {
		return nil, err
	}
	p := &Parcel{pipe: -1, files: map[string]*memFile{}}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	var (
		vars    []procenv.Var
		visible []string
		piped   = map[string]string{}
		names   = map[string]bool{}
		// High, so that in a child of a launcher that closed it, the path names nothing.
		high = int(min(launch.FileLimit().Cur, 1024)) - 24
	)
	for _, g := range granted {
		found, _ := s.Lookup(g.Name)
		names[g.Name] = true
		if s.IsSecret(g.Name) {
			p.Given = append(p.Given, found.Named)
		}
		switch value := found.Value.Reveal(); g.Delivery {
		case config.ByEnv:
			vars = append(vars, procenv.Var{Name: g.Name, Value: value})
		case config.ByFD:
			piped[g.Name] = value
			continue
		case config.ByFile:
			for high--; slices.Contains(taken(), high); {
				high--
			}
			if high < 10 {
				return nil, g.At.Errorf("no descriptor is left for %s below the limit on open files", g.Name)
			}
			handle, err := p.addFile(g.Name, found.Stored)
			if err != nil {
				return nil, g.At.Errorf("cannot deliver %s as a file: %w", g.Name, err)
			}
			c.Files = append(c.Files, launch.File{To: high, From: handle})
			vars = append(vars, procenv.Var{Name: g.Name + "_FILE", Value: "/dev/fd/" + strconv.Itoa(high)})
		case config.BySocket:
			continue
		}
		visible = append(visible, g.Name)
	}
	if withFD {
		fd, err := p.addPipe(c, piped, taken())
		if err != nil {
			return nil, err
		}
		vars = append(vars, procenv.Var{Name: FDVar, Value: fd})
	}
	if len(names) > 0 {
		c.Env = slices.DeleteFunc(c.Env, func(v procenv.Var) bool { return names[v.Name] })
	}
	c.Env = AddGranted(policy.Repair(procenv.Set(c.Env, vars...)), visible...)
	return p, nil
}

// AddGranted adds names to GrantedVar, by which doctor tells a grant from a leak.
func AddGranted(env []procenv.Var, names ...string) []procenv.Var {
	if len(names) == 0 {
		return env
	}
	list := strings.TrimPrefix(procenv.Get(env, GrantedVar)+","+strings.Join(names, ","), ",")
	return procenv.Set(env, procenv.Var{Name: GrantedVar, Value: list[:min(len(list), 64<<10)]})
}

// addPipe makes the fd delivery, at a number low enough for a shell's <&N.
func (p *Parcel) addPipe(c *launch.Command, secrets map[string]string, taken []int) (number string, err error) {
	line, err := json.Marshal(secrets)
	if err != nil {
		return "", err
	}
	r, w, err := sys.Pipe(0)
	if err != nil {
		return "", err
	}
	p.childEnds, p.pipe, p.unsent = append(p.childEnds, r), w, append(line, '\n')
	if err := unix.Fchmod(r, mark|0o444); err != nil {
		return "", fmt.Errorf("cannot mark the pipe for secrets: %w", err)
	}
	_ = unix.SetNonblock(w, true)
	if len(line) >= 64<<10 {
		_, _ = unix.FcntlInt(uintptr(w), unix.F_SETPIPE_SZ, min(len(p.unsent), 1<<20))
	}
	n, _ := unix.Write(w, p.unsent)
	p.unsent = p.unsent[max(n, 0):]

	fd := 3
	for slices.Contains(taken, fd) {
		fd++
	}
	number, c.Files, c.Argv = strconv.Itoa(fd), append(c.Files, launch.File{To: fd, From: r}), slices.Clone(c.Argv)
	for i, arg := range c.Argv {
		c.Argv[i] = strings.ReplaceAll(arg, "{fd}", number)
	}
	return number, nil
}

// Whole reports whether the parcel needs nobody to stay and write the rest of it.
func (p *Parcel) Whole() bool { return len(p.unsent) == 0 }

// Sent lets go of the child's descriptors, and writes the rest of the pipe as it is read.
func (p *Parcel) Sent(l *loop.Loop) {
	p.loop = l
	p.closeChildEnds()
	if p.pipe >= 0 {
		l.Send(p.pipe, [][]byte{p.unsent}, p.closePipe)
	}
}

// Rotate brings the file deliveries of these names up to date, and returns their new values.
func (p *Parcel) Rotate(s *Store, names []string) (given []secret.Named) {
	for _, name := range names {
		if file := p.files[name]; file != nil {
			found, _ := s.Lookup(name) // one that was withdrawn becomes empty
			file.replace(p.loop, found.Stored)
			given = append(given, found.Named)
		}
	}
	return given
}

// WhenCurrent calls f once each file delivery has its newest value. It replaces a call that still waits.
func (p *Parcel) WhenCurrent(f func()) {
	p.waiting.Stop()
	for _, file := range p.files {
		if file.retry != nil {
			p.waiting = p.loop.After(time.Millisecond, func() { p.WhenCurrent(f) })
			return
		}
	}
	f()
}

// Close frees the parcel. What a process still holds stays readable, and rotates no more.
func (p *Parcel) Close() {
	p.closeChildEnds()
	p.closePipe()
	p.waiting.Stop()
	for _, file := range p.files {
		file.close()
	}
	p.files = nil
}

func (p *Parcel) closeChildEnds() {
	for _, fd := range p.childEnds {
		unix.Close(fd)
	}
	p.childEnds = nil
}

func (p *Parcel) closePipe() {
	if p.pipe >= 0 {
		if p.loop != nil {
			p.loop.Unwatch(p.pipe)
		}
		unix.Close(p.pipe)
	}
	p.pipe, p.unsent = -1, nil
}
