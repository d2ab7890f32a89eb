package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/procenv"
)

// standIn is judged in place of a value that only the deployment has. The name decides then, or
// the place in a URL: taking such a value for empty would pass a secret that stops the real start.
const standIn = "unknown1"

// EnvFiles reads the variables that Docker's --env-file or Compose's env_file would set; the later file wins.
// The two differ on quotes, and that changes no verdict, so no line with a name is refused.
//
// A bare name and a ${NAME} take their value from own. guessed lists the variables for which that had none.
func EnvFiles(paths []string, own []procenv.Var) (env []procenv.Var, guessed []string, err error) {
	files := envFiles{known: map[string]string{}, isGuessed: map[string]bool{}, isOwn: map[string]bool{}}
	for _, v := range slices.Backward(own) {
		files.known[v.Name], files.isOwn[v.Name] = v.Value, true
	}
	for _, path := range paths {
		if err := files.read(path); err != nil {
			return nil, nil, err
		}
	}
	for _, v := range lastOfEach(files.env) {
		if files.isGuessed[v.Name] {
			guessed = append(guessed, v.Name)
		}
		// A stand-in is no valid setting.
		if !files.isGuessed[v.Name] || !config.IsVariable(v.Name) {
			env = append(env, v)
		}
	}
	return env, guessed, nil
}

// envFiles is the state of reading env files.
type envFiles struct {
	env       []procenv.Var
	known     map[string]string // what a reference stands for
	isOwn     map[string]bool   // as in Compose, no line changes what these stand for
	isGuessed map[string]bool
	size      int // of all values, since references can double it with each line
}

func (f *envFiles) read(path string) error {
	text, err := readFile(path)
	if err == nil && isUTF16(text) {
		err = errors.New("the file is UTF-16; save it as UTF-8")
	}
	if err != nil {
		return fmt.Errorf("env file %s: %w", path, err)
	}
	text = plainNewlines(text)
	for rest := text; rest != ""; {
		name, value, after, err := nextVariable(rest)
		if err == nil && name != "" {
			err = f.assign(name, value)
		}
		if err != nil {
			number := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
			return fmt.Errorf("env file %s:%d: %w", path, number, err)
		}
		rest = after
	}
	return nil
}

// nextVariable is nextAssignment for the further lines that Docker or Compose accept.
func nextVariable(text string) (name string, value written, rest string, err error) {
	name, value, rest, err = nextAssignment(text)
	if err == nil {
		return name, value, rest, nil
	}
	line, _, _ := strings.Cut(strings.TrimLeft(text, blanks+byteOrderMark), "\n")
	line = strings.TrimRight(line, blanks)
	if isName(line) {
		return line, written{text: "${" + line + "}"}, rest, nil
	}
	name, value.text, _ = strings.Cut(line, ": ")
	if isName(name) {
		return name, written{text: strings.Trim(cutComment(value.text), blanks)}, rest, nil
	}
	name, unquoted, assigns := strings.Cut(line, "=")
	if name == "" || strings.ContainsAny(name, blanks) || !assigns {
		return "", value, rest, err
	}
	return name, written{text: unquoted}, rest, nil
}

func (f *envFiles) assign(name string, value written) error {
	var filled strings.Builder
	isGuessed := false
	for rest := value.text; rest != ""; {
		before, after, found := strings.Cut(rest, "$")
		if !found || value.quote == '\'' {
			filled.WriteString(rest)
			break
		}
		text, isGuess, after := f.reference(after)
		filled.WriteString(before + text)
		isGuessed, rest = isGuessed || isGuess, after
		f.size += len(text)
		if f.size > Limit {
			return errors.New("the values that replace ${NAME} come to more than 16 MiB")
		}
	}
	f.env = append(f.env, procenv.Var{Name: name, Value: filled.String()})
	f.isGuessed[name] = isGuessed
	if !f.isOwn[name] {
		f.known[name] = filled.String()
	}
	return nil
}

// reference reads what follows a $, and returns the text that stands for both.
func (f *envFiles) reference(after string) (text string, isGuess bool, rest string) {
	var name, modifier string
	if braced, ok := strings.CutPrefix(after, "{"); ok {
		name = leadingName(braced, "_.")
		modifier, rest, _ = strings.Cut(braced[len(name):], "}")
	} else {
		name = leadingName(after, "_")
		rest = after[len(name):]
		// To Docker it is all text, and the $ of a password hash must stay.
		if name == "" || name != strings.ToUpper(name) || name[0] <= '9' {
			return "$", false, after
		}
	}
	if value := f.known[name]; value != "" {
		return value, f.isGuessed[name], rest
	}
	if fallback, ok := strings.CutPrefix(strings.TrimPrefix(modifier, ":"), "-"); ok && fallback != "" {
		return fallback, false, rest
	}
	return standIn, true, rest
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
