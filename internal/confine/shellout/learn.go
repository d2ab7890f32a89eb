// Package shellout is what `entry exec` and `entry shell` do: learn the policy in
// force, filter, confine, and become a command.
//
// Their caller may have loaded a hostile .env, so its ENTRY_* variables can only
// narrow that policy. Only their own flags can widen it.
package shellout

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/confine"
	"entry/internal/policy"
	"entry/internal/procenv"
	"entry/internal/provision"
	"entry/internal/supervisor/control"
)

// Rules is the policy in force. A caller may add to it before Exec.
type Rules struct {
	control.Rules
	// Optional holds more paths to hide, where they exist and the kernel can.
	Optional []string

	env    []procenv.Var
	own    config.Settings // from flags
	init   *control.Client // nil if none is running
	strict bool            // some layer asked for it, so its files are hidden under minimal too
}

// Keys lists the settings that exec and shell take as flags.
func Keys() []string {
	return []string{
		"mode", "strip", "keep", "grant", "worker", "secrets_file", "secrets_dir", "secrets_fd", "secrets_socket",
		"user", "hide", "protect", "allow_read", "no_confine", "quiet", "config",
	}
}

// Learn returns the rules of the running init, or with none those of the settings
// file, narrowed by the variables in env and changed by flags, which may be nil.
func Learn(env []procenv.Var, flags *config.Layer) (r *Rules, err error) {
	r = &Rules{env: env, own: config.Defaults("")}
	r.own.Mode = ""
	if flags != nil {
		if err := flags.Apply(&r.own); err != nil {
			return nil, err
		}
	}
	r.init, err = control.FindInit()
	switch {
	case err == nil:
		err = r.learnFromInit()
	case errors.Is(err, control.ErrNoInit):
		err = nil
	}
	if err == nil && (r.init == nil || r.own.File != "") {
		err = r.learnFromFile()
	}
	if err == nil {
		err = r.narrow()
	}
	if err != nil {
		return nil, err
	}
	r.anchor(&r.Hide, &r.Protect, &r.AllowRead)
	r.anchor(&r.own.Hide, &r.own.Protect, &r.own.AllowRead)
	r.merge(&r.own)
	r.Sources = slices.Concat(r.Sources, r.own.SecretsDir, r.own.SecretsFile)
	r.tighten(policy.Filtered)
	return r, nil
}

func (r *Rules) learnFromInit() (err error) {
	r.Rules, err = r.init.Rules(procenv.Get(r.env, control.TicketVar))
	if !r.init.Trusted {
		r.Policy.Keep, r.AllowRead, r.ShellEnv, r.Toolchain, r.NoConfine = nil, nil, nil, "", false
	}
	return err
}

func (r *Rules) learnFromFile() error {
	defaults := config.Defaults("")
	defaults.File = r.own.File
	s, err := config.Load(defaults, new(config.Layer), nil)
	if err != nil || s.File == "" {
		return err
	}
	r.merge(&s)
	r.File, r.Policy.Known = s.File, append(r.Policy.Known, provision.GrantedNames(&s, procenv.Getter(r.env))...)

	// Inside an earlier exec, the sources are hidden already.
	readable := config.Defaults("")
	readable.Process = config.Process{Mode: r.Policy.Mode, Strip: s.Strip, Keep: s.Keep}
	for _, one := range eachSource(&s) {
		switch _, err := provision.Open(nil, &one); {
		case err == nil:
			readable.SecretsDir = append(readable.SecretsDir, one.SecretsDir...)
			readable.SecretsFile = append(readable.SecretsFile, one.SecretsFile...)
		case errors.Is(err, fs.ErrNotExist):
			continue
		case !errors.Is(err, fs.ErrPermission):
			return err
		}
		r.Sources = slices.Concat(r.Sources, one.SecretsDir, one.SecretsFile)
	}
	store, err := provision.Open(r.env, &readable)
	if err != nil {
		return err
	}
	paths, _ := store.Sources()
	r.Sources, r.Policy.Known = append(r.Sources, paths...), append(r.Policy.Known, store.Sourced()...)
	if r.init != nil {
		return nil
	}
	for _, g := range s.ShellGrant {
		// A caller need not have every secret, and with no init there is no socket.
		granted, _, _ := store.Resolve(store.View(config.Process{}), provision.Claim{Grants: []config.Grant{g}})
		r.ShellEnv = procenv.Set(r.ShellEnv, store.Vars(granted)...)
	}
	return nil
}

// eachSource returns settings with one source each.
func eachSource(s *config.Settings) (each []config.Settings) {
	for _, dir := range s.SecretsDir {
		each = append(each, config.Settings{SecretsFD: -1, SecretsDir: []string{dir}})
	}
	for _, file := range s.SecretsFile {
		each = append(each, config.Settings{SecretsFD: -1, SecretsFile: []string{file}})
	}
	return each
}

// narrow takes from the variables what can only withhold or hide more.
func (r *Rules) narrow() error {
	var s config.Settings
	if err := config.Variables(r.env).Only("mode", "strip", "hide", "protect", "refuse", "secrets_dir", "secrets_file", "quiet").Apply(&s); err != nil {
		return err
	}
	r.merge(&s)
	if r.init != nil {
		return nil
	}
	for _, one := range eachSource(&s) {
		path := slices.Concat(one.SecretsDir, one.SecretsFile)[0]
		if info, err := os.Stat(path); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			continue
		}
		r.Sources = append(r.Sources, path)
		if store, err := provision.Open(nil, &one); err == nil {
			r.Policy.Known = append(r.Policy.Known, store.Sourced()...)
		}
	}
	return nil
}

// anchor fixes the meaning of ~, since a .env may have set HOME. What is hidden or
// protected is so in the passwd entry's home too, and what is left readable only there.
func (r *Rules) anchor(hide, protect, allowRead *[]string) {
	inHome := func(pattern string) bool { return strings.HasPrefix(pattern, "~") }
	if !slices.ContainsFunc(slices.Concat(*hide, *protect, *allowRead), inHome) {
		return
	}
	home := confine.PasswdHome()
	for _, list := range []*[]string{hide, protect} {
		for _, pattern := range *list {
			if inHome(pattern) && home != "" {
				*list = append(*list, confine.Anchor(pattern, home))
			}
		}
	}
	if r.own.User.Text != "" {
		return // the switch sets HOME
	}
	if home == "" {
		*allowRead = slices.DeleteFunc(*allowRead, inHome)
	}
	for i, pattern := range *allowRead {
		(*allowRead)[i] = confine.Anchor(pattern, home)
	}
}

func (r *Rules) merge(s *config.Settings) {
	r.tighten(s.Mode)
	r.Policy.Strip, r.Policy.Keep = append(r.Policy.Strip, s.Strip...), append(r.Policy.Keep, s.Keep...)
	r.Hide, r.Protect = append(r.Hide, s.Hide...), append(r.Protect, s.Protect...)
	r.AllowRead, r.Refuse = append(r.AllowRead, s.AllowRead...), append(r.Refuse, s.Refuse...)
	r.Quiet, r.NoConfine = r.Quiet || s.Quiet, r.NoConfine || s.NoConfine
	if s.Toolchain != "" {
		r.Toolchain = s.Toolchain
	}
}

// tighten takes the mode that withholds more.
func (r *Rules) tighten(mode policy.Mode) {
	order := []policy.Mode{policy.Filtered, policy.Strict, policy.Minimal}
	if mode == policy.Strict || r.Policy.Mode == policy.Strict {
		r.strict = true
	}
	if slices.Index(order, mode) > slices.Index(order, r.Policy.Mode) {
		r.Policy.Mode = mode
	}
}
