package script

import (
	"os"
	"path"
	"slices"
	"strings"

	"entry/internal/gate/effect"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// builtin follows the commands that change the shell itself, given each way in
// which one was expanded. It reports whether the command is one of them.
func (w *walker) builtin(calls []effect.Call) bool {
	for i := range calls {
		for isPrefix(calls[i].Args) {
			calls[i].Args = calls[i].Args[1:]
		}
	}
	name, args := calls[0].Args[0], calls[0].Args[1:]
	if slices.ContainsFunc(calls, func(c effect.Call) bool { return c.Args[0] != name }) {
		return false
	}
	switch name {
	case "cd", "pushd":
		if name == "pushd" {
			w.dirStack = append(w.dirStack, w.texts(cwd))
		}
		w.chdir(calls)
	case "popd":
		if n := len(w.dirStack) - 1; n >= 0 {
			w.setTexts(cwd, w.dirStack[n]...)
			w.dirStack = w.dirStack[:n:n]
		}
	case "read", "mapfile", "readarray", "getopts":
		w.read(args)
	case "unset":
		for _, name := range args {
			if syntax.ValidName(name) {
				w.set(name)
			}
		}
	case "set":
		if i := slices.Index(args, "--"); i >= 0 || len(args) > 0 && strings.TrimLeft(args[0], "-+") == args[0] {
			w.setArgs(args[i+1:])
		}
	case "shift":
		var shifted []expand.Variable
		for _, v := range w.vars["@"] {
			shifted = append(shifted, array(v.List[min(1, len(v.List)):]))
		}
		w.set("@", shifted...)
	case "shopt":
		if slices.Contains(args, "-s") {
			w.globbing.DotGlob = w.globbing.DotGlob || slices.Contains(args, "dotglob")
			w.globbing.GlobStar = w.globbing.GlobStar || slices.Contains(args, "globstar")
			w.globbing.NoCaseGlob = w.globbing.NoCaseGlob || slices.Contains(args, "nocaseglob")
		}
	case "printf":
		if len(args) < 3 || args[0] != "-v" || !syntax.ValidName(args[1]) {
			return false
		}
		text := printf(args[2:])
		w.spend(len(text) / 16)
		w.setTexts(args[1], text)
	default:
		return false
	}
	return true
}

// isPrefix reports whether the first word only says how the next is looked up.
func isPrefix(args []string) bool {
	return len(args) > 1 && (args[0] == "builtin" || args[0] == "command" && !strings.HasPrefix(args[1], "-"))
}

// operands returns the words after the options of a command whose options take no value.
func operands(args []string) []string {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		if args[0] == "--" {
			return args[1:]
		}
		args = args[1:]
	}
	return args
}

func (w *walker) chdir(calls []effect.Call) {
	var dirs []string
	for _, call := range calls {
		targets := operands(call.Args[1:])
		switch {
		case len(targets) == 0:
			targets = w.texts("HOME")
		case targets[0] == "-":
			targets = w.texts("OLDPWD")
		}
		if len(targets) == 0 {
			targets = []string{effect.Unknown}
		}
		dir := effect.Join(call.Dir, targets[0])
		if effect.IsSeen(dir) && !slices.Contains(call.Args, "-P") {
			dir = path.Clean(dir) // cd resolves ".." by name
		}
		dirs = append(dirs, dir)
		w.spend(20 + len(dir)/16)
		if _, err := os.Stat(dir); err != nil && effect.IsSeen(dir) && !w.chained {
			dirs = append(dirs, call.Dir) // it may fail, and the script go on
		}
	}
	w.set("OLDPWD", w.vars[cwd]...)
	w.setTexts(cwd, dirs...)
}

// read gives each named variable the lines that are known to arrive.
func (w *walker) read(args []string) {
	var lines []string
	for _, text := range w.stdin {
		w.spend(len(text) / 16)
		lines = append(lines, strings.FieldsFunc(text, func(c rune) bool { return c == '\n' || c == 0 })...)
	}
	if len(lines) == 0 {
		lines = []string{effect.Unknown}
	}
	for _, name := range append(slices.Clip(args), "REPLY") {
		if syntax.ValidName(name) {
			w.setTexts(name, lines...)
		}
	}
}
