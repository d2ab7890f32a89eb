package script

import (
	"os"
	"path"
	"slices"
	"strings"

	"entry/internal/gate/effect"

	"mvdan.cc/sh/v3/expand"
)

// output returns what a call may print, for the commands that paths are made with.
func output(call effect.Call) []string {
	args := call.Args[1:]
	words := operands(args)
	switch name := path.Base(call.Args[0]); {
	case name == "echo" && len(words) < len(args) && strings.Contains(args[0], "e"):
		return []string{printf([]string{"%b", strings.Join(words, " ")})}
	case name == "echo":
		return []string{strings.Join(words, " ")}
	case name == "printf" && len(words) > 0:
		return []string{printf(words)}
	case name == "pwd":
		return []string{call.Dir}
	case name == "cat" && len(words) == 0 && call.Stdin != nil:
		return call.Stdin
	case name == "find":
		return effect.Found(args)
	case name == "mktemp":
		return []string{"/tmp/tmp." + effect.Unknown}
	case name == "git:rev-parse" && slices.Contains(args, "--show-toplevel"):
		return []string{topLevel(call.Dir)}
	case len(words) != 1 || !effect.IsSeen(words[0]):
	case name == "dirname":
		return []string{path.Dir(words[0])}
	case name == "basename":
		return []string{path.Base(words[0])}
	case name == "realpath" || name == "readlink":
		return []string{effect.Join(call.Dir, words[0])}
	}
	return []string{effect.Unknown}
}

func printf(args []string) string {
	var out strings.Builder
	for format, rest := args[0], args[1:]; out.Len() <= MaxBytes; {
		text, used, err := expand.Format(nil, format, rest)
		if err != nil {
			return effect.Unknown
		}
		out.WriteString(text)
		rest = rest[used:]
		if used == 0 || len(rest) == 0 {
			break
		}
	}
	return out.String()
}

func topLevel(dir string) string {
	for ; strings.HasPrefix(dir, "/") && dir != "/"; dir = path.Dir(dir) {
		if _, err := os.Lstat(dir + "/.git"); err == nil {
			return dir
		}
	}
	return effect.Unknown
}
