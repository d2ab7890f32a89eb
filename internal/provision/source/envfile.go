package source

import (
	"errors"
	"fmt"
	"strings"

	"entry/internal/procenv"
)

// EnvFile reads the variables that Docker's --env-file or Compose's env_file would set. The two differ on
// quotes, and that changes no verdict, so no line with a name is refused. A bare name takes own's value.
func EnvFile(path string, own []procenv.Var) (env []procenv.Var, err error) {
	text, err := readFile(path)
	if err == nil && isUTF16(text) {
		err = errors.New("the file is UTF-16; save it as UTF-8")
	}
	if err != nil {
		return nil, fmt.Errorf("env file %s: %w", path, err)
	}
	text = plainNewlines(text)
	for rest := text; rest != ""; {
		name, value, after, err := nextAssignment(rest)
		if err != nil {
			line, _, _ := strings.Cut(strings.TrimLeft(rest, blanks+byteOrderMark), "\n")
			var assigns bool
			name, value.text, assigns = strings.Cut(strings.TrimRight(line, blanks), "=")
			if name == "" || strings.ContainsAny(name, blanks) || !assigns && !isName(name) {
				number := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
				return nil, fmt.Errorf("env file %s:%d: %w", path, number, err)
			}
			if !assigns {
				value.text = procenv.Get(own, name)
			}
		}
		if name != "" {
			env = append(env, procenv.Var{Name: name, Value: value.text})
		}
		rest = after
	}
	return lastOfEach(env), nil
}

// lastOfEach drops each variable that a later line sets again.
func lastOfEach(env []procenv.Var) []procenv.Var {
	last := make(map[string]int, len(env))
	for i, v := range env {
		last[v.Name] = i
	}
	var kept []procenv.Var
	for i, v := range env {
		if last[v.Name] == i {
			kept = append(kept, v)
		}
	}
	return kept
}
