// Package runtimespec builds the environment of an OCI runtime spec, and audits a
// finished spec. What it reports holds names and places, never a value.
package runtimespec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"entry/internal/confine/launch"
	"entry/internal/policy"
	"entry/internal/procenv"
)

// Sources are where a container's variables come from. A later one wins.
type Sources struct{ Image, Host, Extra []procenv.Var }

// Env returns a process.env with no secret and no duplicate, in the order in
// which names first appear, and the names of the secrets that it left out.
func Env(p policy.Policy, from Sources) (env, withheld []string, err error) {
	p = Filtering(p)
	var vars []procenv.Var
	index, values := map[string]int{}, map[string]bool{}
	merge := func(source []procenv.Var, host bool) {
		var kept []procenv.Var
		for i, verdict := range p.JudgeAll(source) {
			v := source[i]
			_, inImage := index[v.Name]
			switch {
			case verdict.Class == policy.Secret:
				withheld = append(withheld, v.Name)
				values[v.Value] = len(v.Value) >= policy.Unmistakable
			case host && (verdict.Withheld() || hostOnly(v.Name) || inImage && strings.HasPrefix(v.Value, "/")):
			case v.Name != "":
				kept = append(kept, v)
			}
		}
		for _, v := range policy.Repair(kept) {
			if i, seen := index[v.Name]; seen {
				vars[i] = v
			} else {
				index[v.Name], vars = len(vars), append(vars, v)
			}
		}
	}
	merge(from.Image, false)
	merge(firstOfEach(from.Host), true)
	merge(from.Extra, false)
	if _, ok := index["PATH"]; !ok {
		vars = slices.Insert(vars, 0, procenv.Var{Name: "PATH", Value: launch.DefaultPath})
	}
	// Variables from different sources may make a credential together, or one may copy another.
	for i, verdict := range p.JudgeAll(vars) {
		switch text := vars[i].Name + "=" + vars[i].Value; {
		case verdict.Class == policy.Secret || values[vars[i].Value] && vars[i].Name != "PATH":
			withheld = append(withheld, vars[i].Name)
		case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
			return nil, nil, fmt.Errorf("variable %q is not UTF-8 text, so JSON cannot carry it; unset it, or leave it out with --strip", vars[i].Name)
		default:
			env = append(env, text)
		}
	}
	slices.Sort(withheld)
	return env, slices.Compact(withheld), nil
}

// Filtering raises a policy to one that withholds secrets, whatever its mode.
func Filtering(p policy.Policy) policy.Policy {
	if p.Mode == policy.Inherit || p.Mode == policy.Custom {
		p.Mode = policy.Filtered
	}
	return p
}

// firstOfEach drops the duplicates that getenv would never return.
func firstOfEach(env []procenv.Var) []procenv.Var {
	seen := make(map[string]bool, len(env))
	return slices.DeleteFunc(slices.Clone(env), func(v procenv.Var) bool {
		duplicate := seen[v.Name]
		seen[v.Name] = true
		return duplicate
	})
}

// hostOnly reports whether a variable describes this root or this login.
func hostOnly(name string) bool {
	switch name {
	case "PATH", "HOME", "HOSTNAME", "PWD", "OLDPWD", "SHELL", "SHLVL", "_", "USER", "LOGNAME", "MAIL", "ENV", "BASH_ENV",
		"TMPDIR", "TMP", "TEMP", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "TMUX", "TMUX_PANE", "NOTIFY_SOCKET",
		"MANPATH", "INFOPATH", "TERMINFO", "LOCALE_ARCHIVE", "GPG_TTY", "GNUPGHOME", "KUBECONFIG", "GIT_ASKPASS", "GIT_EXEC_PATH",
		"GOROOT", "GOPATH", "GOBIN", "GOCACHE", "GOMODCACHE", "JAVA_HOME", "CARGO_HOME", "RUSTUP_HOME", "GEM_HOME", "GEM_PATH",
		"PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV", "PYENV_ROOT", "NODE_PATH", "PKG_CONFIG_PATH",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		"DOCKER_HOST", "DOCKER_CONFIG", "DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "DUMB_INIT_SETSID":
		return true
	}
	prefix, _, ok := strings.Cut(name, "_")
	return ok && slices.Contains([]string{"ENTRY", "TINI", "LD", "XDG", "SUDO", "SSH", "DBUS", "CONDA", "NVM", "CONTAINERD"}, prefix)
}

// Vars splits NAME=VALUE strings.
func Vars(env []string) []procenv.Var {
	vars := make([]procenv.Var, len(env))
	for i, text := range env {
		vars[i].Name, vars[i].Value, _ = strings.Cut(text, "=")
	}
	return vars
}

// ParseFlags reads the values of --env. A bare NAME takes the host's value, if it has one.
func ParseFlags(flags []string, host []procenv.Var) ([]procenv.Var, error) {
	var vars []procenv.Var
	for _, flag := range flags {
		name, value, assigned := strings.Cut(flag, "=")
		if name == "" {
			return nil, errors.New("--env needs NAME=VALUE, and the name is missing")
		}
		if assigned {
			vars = append(vars, procenv.Var{Name: name, Value: value})
		} else if i := slices.IndexFunc(host, func(v procenv.Var) bool { return v.Name == name }); i >= 0 {
			vars = append(vars, host[i])
		}
	}
	return vars, nil
}

// ImageEnv returns the variables in an OCI image config, or in what `docker image inspect` prints.
func ImageEnv(data []byte) ([]procenv.Var, error) {
	var configs []struct{ Config *struct{ Env []string } }
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	if json.Unmarshal([]byte(text), &configs) != nil || len(configs) != 1 || configs[0].Config == nil {
		return nil, errors.New("not the JSON config of one image")
	}
	return Vars(configs[0].Config.Env), nil
}
