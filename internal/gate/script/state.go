package script

import (
	"slices"
	"strconv"
	"strings"

	"entry/internal/gate/effect"

	"mvdan.cc/sh/v3/expand"
)

const (
	// cwd is the variable that holds the working folder. No script can assign to it.
	cwd = "."
	// maxKept bounds the values kept from each side of a branch; they would else double at each one.
	maxKept = 32
)

type change struct {
	name string
	old  []expand.Variable
}

func scalar(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func array(values []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: values}
}

// set gives a variable the values that it may now have.
func (w *walker) set(name string, values ...expand.Variable) {
	w.spend(len(values))
	w.journal = append(w.journal, change{name, w.vars[name]})
	if len(values) > 1 {
		seen := make(map[string]bool, len(values))
		values = slices.DeleteFunc(slices.Clone(values), func(v expand.Variable) bool {
			key := v.Str + strings.Join(v.List, "\x00")
			w.spend(len(key) / 64)
			again := seen[key]
			seen[key] = true
			return again
		})
	}
	w.vars[name] = values
}

func (w *walker) setTexts(name string, texts ...string) {
	values := make([]expand.Variable, len(texts))
	for i, text := range texts {
		values[i] = scalar(text)
	}
	w.set(name, values...)
}

func (w *walker) texts(name string) []string {
	texts := make([]string, len(w.vars[name]))
	for i, v := range w.vars[name] {
		texts[i] = v.String()
	}
	return texts
}

func (w *walker) setArgs(args []string) { w.set("@", array(args)) }

// positional returns $*, $# or $N, given $@.
func positional(name string, args expand.Variable) expand.Variable {
	n, err := strconv.Atoi(name)
	switch {
	case name == "#":
		return scalar(strconv.Itoa(len(args.List)))
	case err != nil:
		return args
	case n >= 1 && n <= len(args.List):
		return scalar(args.List[n-1])
	}
	return expand.Variable{}
}

// key returns the entry of vars that a parameter's value comes from.
func key(name string) string {
	switch {
	case name == "PWD" || name == "HOME +": // expand asks so for ~+
		return cwd
	case name == "HOME -":
		return "OLDPWD"
	case name == "*" || name == "#" || name != "" && name[0] >= '1' && name[0] <= '9':
		return "@"
	}
	return name
}

// apart runs body as a subshell does: its changes end with it.
func (w *walker) apart(body func()) {
	mark, stack := len(w.journal), slices.Clip(w.dirStack)
	body()
	for _, c := range slices.Backward(w.journal[mark:]) {
		w.vars[c.name] = c.old
	}
	w.journal, w.dirStack = w.journal[:mark], stack
}

// maybe runs a body that the shell may skip: what it changes may also be as before.
func (w *walker) maybe(body func()) {
	mark := len(w.journal)
	body()
	merged := map[string]bool{}
	for _, c := range w.journal[mark:] {
		if w.spend(1) && !merged[c.name] && len(c.old) > 0 {
			now := w.vars[c.name]
			w.set(c.name, slices.Concat(c.old[:min(len(c.old), maxKept)], now[max(0, len(now)-maxKept):])...)
		}
		merged[c.name] = true
	}
}

// capture returns what body may print.
func (w *walker) capture(body func()) []string {
	outer := w.stdout
	w.stdout = nil
	w.apart(body)
	printed := slices.Compact(w.stdout)
	w.stdout = outer
	if len(printed) == 0 {
		return []string{effect.Unknown}
	}
	return printed
}
