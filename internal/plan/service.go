package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/procenv"
)

const servicePrefix = "the service "

// ownFileMark joins a secret's name to that of the service whose own NAME_FILE holds it, since
// each service may have another. No variable's name has this sign.
const ownFileMark = "="

func isOwnFile(name string) bool { return strings.Contains(name, ownFileMark) }

// ShownName returns the name of a secret without the service whose own file it is.
func ShownName(name string) string {
	name, _, _ = strings.Cut(name, ownFileMark)
	return name
}

// OwnFile is a file that a service's own NAME_FILE names, and that serves its grant of NAME.
type OwnFile struct{ Secret, Path string }

// OwnFiles returns those of every service whose keys are right.
func (r *Resolver) OwnFiles() (files []OwnFile) {
	for i := range r.in.Settings.Services {
		if p, err := r.service(&r.in.Settings.Services[i]); err == nil {
			files = append(files, p.ownFiles...)
		}
	}
	return files
}

// takeOwnFiles lets each NAME_FILE in a service's environment serve its grant of NAME.
// The pointer goes, as the container's own does.
func (p *Process) takeOwnFiles(service string) {
	p.grants = slices.Clone(p.grants)
	var pointers []string
	for i, g := range p.grants {
		path := procenv.Get(p.env, g.Name+"_FILE")
		if path == "" {
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(p.dir, path)
		}
		file := OwnFile{g.Name + ownFileMark + service, path}
		if !slices.Contains(p.ownFiles, file) {
			p.ownFiles = append(p.ownFiles, file)
		}
		p.grants[i].Name, p.grants[i].As = file.Secret, cmp.Or(g.As, g.Name)
		pointers = append(pointers, g.Name+"_FILE")
	}
	p.env = slices.DeleteFunc(p.env, func(v procenv.Var) bool { return slices.Contains(pointers, v.Name) })
}

// Service returns a service, with the variables in its keys replaced.
func (r *Resolver) Service(s *config.Service) (*Process, error) {
	p, err := r.service(s)
	if err != nil {
		return nil, err
	}
	return p, p.setUser(p.userSpec)
}

// service is Service short of looking up the user.
func (r *Resolver) service(s *config.Service) (*Process, error) {
	p := &Process{
		name: servicePrefix + s.Name.Text, isService: true,
		own: s.Process, grants: s.Grant, workers: s.Worker,
	}
	keys := serviceKeys{Resolver: r, process: p}
	p.argv = keys.texts(s.Command)
	p.check = keys.texts(s.Health.Test)
	p.dir = keys.text(s.WorkingDir)
	p.userSpec = config.Located{Text: keys.text(s.User), At: s.User.At}
	for _, entry := range s.Environment {
		keys.addVariable(entry)
	}
	var err error
	p.Service, err = s.Expand(keys.text)
	keys.fail(err)
	switch {
	case keys.err != nil:
		return nil, keys.err
	case p.userSpec.Text == "" && s.User.Text != "":
		return nil, s.User.At.Errorf("the user comes to nothing")
	}
	p.takeOwnFiles(s.Name.Text)
	return p, nil
}

// serviceKeys reads the keys of one service, and keeps the first error.
type serviceKeys struct {
	*Resolver
	process *Process
	err     error
}

func (k *serviceKeys) fail(err error) {
	if k.err == nil {
		k.err = err
	}
}

// lookup gives the settings file the ordinary variables, since what it makes of them is no secret.
func (k *serviceKeys) lookup(name string) (value string, set bool, err error) {
	view := k.view(k.process.own)
	if k.isSourced(name) || slices.Contains(view.withheld, name) || len(view.copies[name]) > 0 {
		return "", false, fmt.Errorf("%s is a secret, and this key sees only ordinary settings; add `grant: [%[1]s]`, "+
			"and write $$%[1]s where the service's own shell is to expand it", name)
	}
	value, set = k.Variable(name)
	return value, set, nil
}

func (k *serviceKeys) text(v config.Located) string {
	text, unset, err := v.Interpolate(k.lookup)
	k.fail(err)
	for _, name := range unset {
		k.process.notes = append(k.process.notes, fmt.Sprintf("%s: %s is not set, so it comes to nothing; "+
			"write $$%[2]s where the service's own shell is to expand it", v.At, name))
	}
	return text
}

func (k *serviceKeys) texts(values []config.Located) (texts []string) {
	for _, v := range values {
		texts = append(texts, k.text(v))
	}
	return texts
}

// addVariable adds an entry of the service's environment: NAME=VALUE, or NAME to take entry's own.
func (k *serviceKeys) addVariable(entry config.Located) {
	name, value, set := strings.Cut(entry.Text, "=")
	switch {
	case name == "":
		k.fail(entry.At.Errorf("a variable has no name"))
	case set:
		value = k.text(config.Located{Text: value, At: entry.At})
		written := k.in.Settings.Policy()
		written.Keep = slices.Concat(written.Keep, k.process.own.Keep)
		if written.Judge(name, value).Class == policy.Secret {
			k.fail(entry.At.Errorf("%s is a secret, and every service can read this file; put it in a source and "+
				"add `grant: [%[1]s]`, or add `keep: [%[1]s]` if it is none", name))
		}
	default:
		var err error
		value, set, err = k.lookup(name)
		if err != nil {
			k.fail(entry.At.Errorf("%w", err))
		}
	}
	if set {
		k.process.env = procenv.Set(k.process.env, procenv.Var{Name: name, Value: value})
	}
}
