package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/confine"
	"entry/internal/policy"
	"entry/internal/procenv"
	"entry/internal/provision"
	"entry/internal/proxy/route"
)

// Workload is the command or a service, checked and ready to start any number of times.
type Workload struct {
	host    *Host
	service *config.Service // nil for the command
	own     config.Process  // a service's keys, on top of the top-level ones
	claim   provision.Claim
	user    confine.User

	argv, test []string
	dir        string
	env        []procenv.Var // to add

	granted []provision.Granted // as of the start of the init
	proxied []route.Grant
	lent    bool // its user can open entry's streams
}

// AddCommand adds the command on the command line.
func (h *Host) AddCommand(argv []string) (*Workload, error) {
	w := &Workload{host: h, argv: argv}
	w.claim.Passthrough = h.Settings.Passthrough
	if _, _, err := h.store.Resolve(w.view(), provision.Claim{Grants: h.Settings.ShellGrant}); err != nil {
		return nil, err
	}
	return w, h.add(w, h.Settings.Process)
}

// AddService adds a service.
func (h *Host) AddService(s *config.Service) (w *Workload, err error) {
	w = &Workload{host: h, service: s, own: s.Process}
	w.argv, err = w.interpolate(s.Command...)
	if err != nil {
		return nil, err
	}
	w.test, err = w.interpolate(s.Health.Test...)
	if err != nil {
		return nil, err
	}
	process := s.Process
	texts, err := w.interpolate(s.WorkingDir, s.User)
	if err != nil {
		return nil, err
	}
	w.dir, process.User.Text = texts[0], texts[1]
	if process.User.Text == "" && s.User.Text != "" {
		return nil, s.User.At.Errorf("the user comes to nothing")
	}
	for _, entry := range s.Environment {
		if err := w.addVariable(entry); err != nil {
			return nil, err
		}
	}
	return w, h.add(w, process)
}

func (h *Host) add(w *Workload, p config.Process) (err error) {
	w.user, err = confine.LookupUser(p.User.Text)
	if err != nil {
		return p.User.At.Errorf("%w", err)
	}
	w.env = procenv.Set(w.user.Env(), w.env...)
	w.claim.Grants, w.claim.Workers, w.claim.Getenv = p.Grant, p.Worker, w.getenv
	var notes []string
	w.granted, notes, err = h.store.Resolve(w.view(), w.claim)
	if err != nil {
		return err
	}
	if err := h.store.Check(w.granted); err != nil {
		return err
	}
	h.say(notes...)
	h.workloads = append(h.workloads, w)
	return w.resolveRoutes()
}

func (w *Workload) view() *provision.View { return w.host.store.View(w.own) }

func (w *Workload) getenv(name string) string {
	if value := procenv.Get(w.env, name); value != "" {
		return value
	}
	if found, ok := w.host.store.Lookup(name); ok {
		return found.Value.Reveal()
	}
	return ""
}

// lookup gives the settings file the ordinary variables.
func (w *Workload) lookup(name string) (value string, set bool, err error) {
	view := w.view()
	if i := slices.IndexFunc(view.Ordinary, func(v procenv.Var) bool { return v.Name == name }); i >= 0 {
		return view.Ordinary[i].Value, true, nil
	}
	if _, exists := w.host.store.Lookup(name); exists {
		return "", false, fmt.Errorf("%s is a secret, and this key sees only ordinary settings; add `grant: [%[1]s]`, "+
			"and write $$%[1]s where the service's own shell is to expand it", name)
	}
	return "", false, nil
}

func (w *Workload) interpolate(values ...config.Located) (texts []string, err error) {
	for _, v := range values {
		text, unset, err := v.Interpolate(w.lookup)
		if err != nil {
			return nil, err
		}
		for _, name := range unset {
			w.host.say(fmt.Sprintf("%s: %s is not set, so it comes to nothing; write $$%[2]s where the service's own shell is to expand it", v.At, name))
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// addVariable adds an entry of a service's environment.
func (w *Workload) addVariable(entry config.Located) error {
	name, value, set := strings.Cut(entry.Text, "=")
	var err error
	switch {
	case name == "":
		return entry.At.Errorf("a variable has no name")
	case set:
		var texts []string
		texts, err = w.interpolate(config.Located{Text: value, At: entry.At})
		if err != nil {
			return err
		}
		value = texts[0]
		// Every child can read the settings file.
		p := w.host.Settings.Policy()
		p.Keep = slices.Concat(p.Keep, w.own.Keep)
		if p.Judge(name, value).Class == policy.Secret {
			err = errors.New(name + " is a secret, and every service can read this file; put it in a source and add `grant: [" +
				name + "]`, or add `keep: [" + name + "]` if it is none")
		}
	default:
		value, set, err = w.lookup(name)
	}
	if err != nil {
		return entry.At.Errorf("%w", err)
	}
	if set {
		w.env = procenv.Set(w.env, procenv.Var{Name: name, Value: value})
	}
	return nil
}

// name is what messages call the workload.
func (w *Workload) name() string {
	if w.service == nil {
		return "the command"
	}
	return "the service " + w.service.Name.Text
}

// shellGrants returns the grants for the workload's own exec and shell children.
func (w *Workload) shellGrants() []config.Grant {
	if w.service != nil {
		return nil
	}
	return w.host.Settings.ShellGrant
}

// hasGrant reports whether the workload can come by a secret's value.
func (w *Workload) hasGrant() bool {
	gives := func(g config.Grant) bool { return g.Delivery != config.ByProxy }
	return len(w.shellGrants()) > 0 ||
		slices.ContainsFunc(w.granted, func(g provision.Granted) bool { return gives(g.Grant) }) ||
		slices.ContainsFunc(slices.Concat(w.claim.Grants, w.claim.Workers), gives) // a rotation may add a match
}

// seesRotation reports whether a rotation can matter to the workload at once.
func (w *Workload) seesRotation() bool {
	return w.service != nil || len(w.shellGrants()) > 0 || w.host.Settings.SignalOnRotate != 0 ||
		w.claim.Uses(config.ByFile) || w.claim.Uses(config.BySocket) || w.claim.Uses(config.ByProxy)
}
