package shellout

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"entry/internal/cli"
	"entry/internal/config"
	"entry/internal/confine"
	"entry/internal/confine/launch"
	"entry/internal/policy"
	"entry/internal/procenv"
	"entry/internal/provision"
	"entry/internal/supervisor/control"
)

// Exec filters, confines and becomes argv. It returns only an error.
func (r *Rules) Exec(argv ...string) error { return r.ExecAs("", argv) }

// ExecAs is Exec for a program at path that sees argv[0] as its name.
func (r *Rules) ExecAs(path string, argv []string) error {
	claim := provision.Claim{Grants: r.own.Grant, Workers: r.own.Worker, Getenv: procenv.Getter(r.env)}
	if claim.Uses(config.BySocket) || claim.Uses(config.ByProxy) {
		return errors.New("exec delivers by env, fd and file; socket and proxy need the init, through its --shell-grant or --grant")
	}
	settings := r.own
	settings.Mode, settings.Strip, settings.Keep = r.Policy.Mode, r.Policy.Strip, r.Policy.Keep
	store, err := provision.Open(r.withSocketRights(), &settings, r.Policy.Known...)
	if err != nil {
		return err
	}
	err = r.become(launch.Command{Path: path, Argv: argv}, store, claim)
	return cli.Mask(err, store.Secrets())
}

// withSocketRights returns the environment, and each secret that a flag grants
// and the caller has the right to fetch.
func (r *Rules) withSocketRights() []procenv.Var {
	env, ticket := r.env, procenv.Get(r.env, control.TicketVar)
	for _, g := range r.own.Grant {
		if r.init == nil || ticket == "" {
			break
		}
		if reply, err := r.init.Ask(control.Request{Verb: control.Get, Ticket: ticket, Name: g.Name}, 1); err == nil && len(reply[0]) == 1 {
			env = procenv.Set(slices.Clone(env), procenv.Var{Name: g.Name, Value: reply[0][0]})
		}
	}
	return env
}

func (r *Rules) become(c launch.Command, store *provision.Store, claim provision.Claim) error {
	view := store.View(config.Process{})
	granted, notes, err := store.Resolve(view, claim)
	if err != nil {
		return err
	}
	user, err := confine.LookupUser(r.own.User.Text)
	if err != nil {
		return r.own.User.At.Errorf("%w", err)
	}

	inherited := launch.Inherited()
	c.Close = slices.DeleteFunc(slices.Clone(inherited), func(fd int) bool { return !provision.HoldsSecret(fd) })
	copies := r.copies(view.Ordinary, store.Secrets(), granted)
	c.Env = slices.DeleteFunc(slices.Clone(view.Ordinary), func(v procenv.Var) bool {
		if copies[v.Name] {
			return true
		}
		fd, isDescriptor := strings.CutPrefix(v.Value, "/dev/fd/")
		number, _ := strconv.Atoi(fd)
		return v.Name == provision.FDVar || v.Name == provision.GrantedVar || isDescriptor && slices.Contains(c.Close, number)
	})
	c.Env = procenv.Set(c.Env, slices.Concat(r.ShellEnv, user.Env())...)
	parcel, err := store.Pack(&c, granted, claim.Uses(config.ByFD), func() []int { return inherited })
	if err != nil {
		return err
	}
	if !parcel.Whole() {
		return errors.New("the secrets do not fit into a pipe, and exec cannot stay to write the rest; deliver them by file")
	}
	for _, v := range r.ShellEnv {
		if v.Name != control.TicketVar {
			c.Env = provision.AddGranted(c.Env, v.Name)
		}
	}

	withheld := append(store.Ungranted(view, granted), slices.Sorted(maps.Keys(copies))...)
	callerHolds := len(withheld)+len(c.Close) > 0 || procenv.Get(r.env, control.TicketVar) != procenv.Get(r.ShellEnv, control.TicketVar)
	confinement, err := r.confine(confine.Request{User: user, Getenv: procenv.Getter(c.Env)}, store, granted, callerHolds)
	if err != nil {
		return err
	}
	c.Env, c.Setup = procenv.Set(c.Env, confinement.Env()...), confinement.Apply

	// A running init has given its notice, and a shell-out's stderr is often read as a result.
	log := cli.Log{Quiet: r.Quiet || r.init != nil}
	withheld = slices.DeleteFunc(withheld, func(name string) bool { return procenv.Get(r.ShellEnv, name) != "" })
	if line := provision.WithheldNotice(withheld, "--grant %s"); line != "" {
		notes = append(notes, line)
	}
	if len(withheld) > 0 || len(confinement.Frozen) > 0 || !confinement.Domain {
		notes = append(notes, confinement.Notices()...)
	}
	for _, line := range notes {
		log.Notef("%s", line)
	}
	log.Flush(time.Second)

	if user.Switch {
		user.LendStreams()
		// The switch is the thread's. A script's second attempt must find it made, and may not make it again.
		runtime.LockOSThread()
		var once sync.Once
		c.Setup = func(p *launch.Steps) { once.Do(func() { confinement.Apply(p) }) }
	}
	return c.Exec()
}

// confine prepares the command's confinement. callerHolds says that the caller has a secret which the command does not get.
func (r *Rules) confine(request confine.Request, store *provision.Store, granted []provision.Granted, callerHolds bool) (*confine.Confinement, error) {
	unable := confine.ABI() < confine.MinABI
	if r.own.NoConfine || r.NoConfine && unable && len(r.own.Hide)+len(r.own.Protect) == 0 {
		return confine.Prepare(request)
	}
	apart := request.User.UID != 0 && request.User.UID != confine.Current().UID
	if unable && !apart && callerHolds && !r.NoConfine {
		return nil, errors.New("the command could read the caller's secrets in /proc: " + confine.NoLandlock +
			"; run it as another user with --user, or accept that with --no-confine")
	}
	request.Isolate, request.Granted, request.AllowRead = true, len(r.ShellEnv)+len(granted) > 0, r.AllowRead
	request.Sources, _ = store.Sources()
	if r.NoConfine { // that is the init's choice, and does not undo the flags here
		request.Hide, request.Protect = r.own.Hide, r.own.Protect
		return confine.Prepare(request)
	}
	// The flags' own sources are in both lists, but only the store knows which can be hidden.
	request.Sources = append(slices.DeleteFunc(slices.Clone(r.Sources), func(path string) bool {
		return slices.Contains(r.own.SecretsFile, path) || slices.Contains(r.own.SecretsDir, path)
	}), request.Sources...)
	request.Retired, request.Hide, request.Protect = r.Retired, r.Hide, r.Protect
	request.Optional = slices.Concat(r.Optional, confine.MountedSecrets())
	if r.strict {
		request.Optional = append(request.Optional, store.View(config.Process{Mode: policy.Strict}).Pointed(granted)...)
	}
	return confine.Prepare(request)
}
