package workload

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"entry/internal/config"
	"entry/internal/procenv"
	"entry/internal/provision"
	"entry/internal/supervisor/control"
)

// errRefused is the same whether or not the name exists.
var errRefused = errors.New("refused: this process has no socket grant for that; give it --grant NAME:socket, or --shell-grant NAME:socket under exec and shell")

// ticket is the rights that go with one token.
type ticket struct {
	run   *Run // nil for the shared socket
	claim provision.Claim
	shell string // the ticket for its exec and shell children, if it has shell grants
}

// issue makes the tickets of a run, and returns its own.
func (h *Host) issue(run *Run) (own string, err error) {
	w, shell := run.Workload, ""
	if grants := w.shellGrants(); len(grants) > 0 {
		shell, err = control.NewTicket()
		if err != nil {
			return "", err
		}
		h.tickets[shell], run.tickets = &ticket{run, provision.Claim{Grants: grants}, shell}, append(run.tickets, shell)
	}
	own, err = control.NewTicket()
	if err != nil {
		return "", err
	}
	h.tickets[own], run.tickets = &ticket{run, w.claim, shell}, append(run.tickets, own)
	return own, nil
}

func (h *Host) listen() error {
	h.server, h.tickets = control.NewServer(h.Loop), map[string]*ticket{}
	if err := h.server.ListenAsInit(h.answer); err != nil {
		needed := func(w *Workload) bool { return w.claim.Uses(config.BySocket) || len(w.shellGrants()) > 0 }
		if slices.ContainsFunc(h.workloads, needed) {
			return err
		}
		h.say(fmt.Sprint("entry exec, shell and status may not work: ", err))
	}
	if h.Settings.ShareSocket == "" {
		return nil
	}
	return h.share(h.Settings.ShareSocket)
}

// share serves the shared secrets to whoever can read the ticket beside the socket.
func (h *Host) share(socket string) (err error) {
	claim := provision.Claim{Grants: h.Settings.Share}
	if _, _, err := h.store.Resolve(h.store.View(config.Process{}), claim); err != nil {
		return err
	}
	h.shared, err = control.NewTicket()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return err
	}
	err = h.server.Listen(socket, func(r control.Request) (control.Reply, error) {
		if r.Ticket != h.shared {
			return nil, errRefused
		}
		return h.serveSecrets(r, &ticket{claim: claim})
	})
	if err != nil {
		return err
	}
	return h.publishTicket()
}

// publishTicket writes the ticket file anew, which also tells of a rotation.
func (h *Host) publishTicket() error {
	path := control.TicketFile(h.Settings.ShareSocket)
	_ = os.Remove(path + ".new") // the volume's other users may have left a link there
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(h.shared)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (h *Host) answer(r control.Request) (control.Reply, error) {
	t := h.tickets[r.Ticket]
	switch {
	case r.Verb == control.Status:
		return h.Status(), nil
	case r.Verb == control.GetRules:
		return h.rules(t).Reply(), nil
	case t == nil:
		return nil, errRefused
	}
	return h.serveSecrets(r, t)
}

// resolve returns what a ticket comes to now.
func (h *Host) resolve(t *ticket) []provision.Granted {
	view := h.store.View(config.Process{})
	if t.run != nil {
		view = t.run.Workload.view()
	}
	granted, _, _ := h.store.Resolve(view, t.claim) // what has gone is refused
	return granted
}

func (h *Host) serveSecrets(r control.Request, t *ticket) (control.Reply, error) {
	h.sync()
	var names, values, stored []string
	for _, g := range h.resolve(t) {
		if g.Delivery != config.BySocket || r.Verb == control.Get && g.Name != r.Name {
			continue
		}
		found, _ := h.store.Lookup(g.Name)
		names, values, stored = append(names, g.Name), append(values, found.Value.Reveal()), append(stored, found.Stored.Reveal())
		if r.Verb != control.List && t.run != nil {
			t.run.note(found.Named)
		}
	}
	switch {
	case r.Verb == control.List:
		return control.Reply{names}, nil
	case r.Verb == control.All:
		return control.Reply{names, values, stored}, nil
	case r.Verb == control.Get && len(values) == 1:
		return control.Reply{values}, nil
	}
	return nil, errRefused
}

// rules returns what exec and shell are to follow, for the holder of a ticket or of none.
func (h *Host) rules(t *ticket) *control.Rules {
	if h.watched || t != nil {
		h.sync()
	}
	s := h.Settings
	r := &control.Rules{
		Policy: s.Policy(), Hide: s.Hide, Protect: s.Protect, AllowRead: s.AllowRead,
		Refuse: s.Refuse, Toolchain: s.Toolchain, File: s.File, Quiet: s.Quiet, NoConfine: s.NoConfine,
	}
	r.Policy.Known = h.store.Names()
	r.Sources, r.Retired = h.store.Sources()
	if t != nil && t.shell != "" {
		shell := h.tickets[t.shell]
		granted := h.resolve(shell)
		r.ShellEnv = append(h.store.Vars(granted), procenv.Var{Name: control.TicketVar, Value: t.shell})
		for _, g := range granted {
			found, _ := h.store.Lookup(g.Name)
			shell.run.note(found.Named)
		}
	}
	return r
}
