package gate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"entry/internal/gate/effect"
	"entry/internal/gate/place"
	"entry/internal/policy/credfile"
	"entry/internal/policy/credpath"
)

// kinds is a set of effect.Kind.
type kinds uint32

func (k kinds) has(kind effect.Kind) bool { return k&(1<<kind) != 0 }

const (
	writes kinds = 1<<effect.Write | 1<<effect.Redirect | 1<<effect.Fill | 1<<effect.Remove
	opens        = writes | 1<<effect.Read | 1<<effect.Use | 1<<effect.Walk
	paths        = opens | 1<<effect.List
)

const askTheUser = "go on without it, or ask the user to do this step; no other spelling is allowed either"

// rules are tried in order on each act of their kinds. A test returns the reason to refuse.
var rules = []struct {
	name    string
	kinds   kinds
	test    func(*subject) (reason string, found bool)
	instead string
}{
	{
		"process-environment", opens | 1<<effect.Environ, readsEnviron,
		"use `env` for this shell's own variables, and `ps -ef` or `ps aux` to list processes",
	},
	{
		"withheld-variable", 1 << effect.Variable, namesWithheld,
		"go on without it, or ask the user to pass it with --shell-grant",
	},
	{
		"credential-file", paths, opensCredential,
		"use a template such as .env.example for the names, or ask the user to do this step",
	},
	{"hidden-path", paths, opensHidden, askTheUser},
	{
		"tree-walk", 1<<effect.Walk | 1<<effect.Remove, walksHidden,
		"name a narrower folder, such as the project's",
	},
	{
		"unseen-walk", 1 << effect.Walk, walksUnseen,
		"write the folders out in the command, not in a variable, a list file or xargs",
	},
	{
		"protected-file", writes | 1<<effect.Use, changesProtected,
		"read it with cat, head or grep, write new files to another folder, and ask the user for any change",
	},
	{"refused-word", 1 << effect.Text, namesRefused, askTheUser},
}

func readsEnviron(s *subject) (string, bool) {
	walks := s.Kind == effect.Walk && holdsEnviron(s.at.Path)
	if s.Kind != effect.Environ && !walks && !isEnviron(s.written) && !isEnviron(s.at.Path) {
		return "", false
	}
	return quote(s.Value) + " reads the environment of a process", true
}

// isEnviron accepts /proc/PID/environ, also by a glob or below a folder that is not known.
func isEnviron(file string) bool {
	matched, _ := path.Match(path.Base(file), "environ")
	isOfProcess := strings.HasPrefix(file, "/proc/") && strings.Count(file, "/") > 2
	return matched && isOfProcess || file == effect.Unknown+"/environ"
}

// holdsEnviron accepts /proc, /proc/PID, /proc/PID/task and /proc/PID/task/TID.
func holdsEnviron(dir string) bool {
	isNumber := strings.Trim(path.Base(dir), "0123456789"+effect.Unknown) == ""
	return dir == "/proc" || credpath.Within(dir, "/proc") && (isNumber || path.Base(dir) == "task")
}

func namesWithheld(s *subject) (string, bool) {
	if !slices.Contains(s.settings.Withheld, s.Value) {
		return "", false
	}
	return s.Value + " is withheld from this shell", true
}

func opensCredential(s *subject) (string, bool) {
	names := []string{s.written, s.at.Path}
	if !effect.IsSeen(s.written) { // a program's own glob: .env* picks .env
		names = []string{strings.ReplaceAll(s.written, "*", "")}
	}
	for _, file := range slices.Compact(names) {
		if rule, found := credpath.Match(file); found && s.counts(rule) && !s.isExempt() {
			return fmt.Sprintf("%s is a credential: %s", s.shown(file), rule), true
		}
		if writes.has(s.Kind) && credpath.IsPublic(file) && !s.isExempt() {
			return s.shown(file) + " is in a credential folder, and may only be read", true
		}
	}
	if !s.at.IsFile || s.Kind == effect.List {
		return "", false
	}
	// A name such as .npmrc leaves doubt, which the content settles.
	if rule, found := credfile.Judge(s.at.Path, credfile.OnDisk(s.at.Path)); found && !s.isExempt() {
		return fmt.Sprintf("%s is a credential: %s", s.shown(s.at.Path), rule), true
	}
	if s.at.Linked == (place.Inode{}) {
		return "", false
	}
	for _, dir := range []string{s.Dir, path.Dir(s.at.Path)} {
		if name, found := s.credentialsIn(dir).Alias(s.at.Linked); found && !s.isExempt() {
			return s.shown(name) + " is a hard link to a credential", true
		}
	}
	return "", false
}

// counts reports whether a name that looks like a credential's is taken for one.
func (s *subject) counts(rule string) bool {
	nameRules := []string{credpath.RuleDotenv, credpath.RuleSSHKey, credpath.RuleKey, credpath.RuleStore}
	byName := slices.Contains(nameRules, rule)
	switch {
	case s.Kind == effect.List: // only names are shown, and of a file that is nothing new
		return !byName && strings.HasSuffix(rule, " folder")
	case s.at.Exists:
		return !byName || !s.at.IsDir // a Python environment is often called .env
	case s.Kind == effect.Redirect:
		return true
	case strings.ContainsAny(s.Value, " \n") && s.Kind == effect.Use: // a sentence
		return false
	case rule == credpath.RuleKey || rule == credpath.RuleStore: // entry.key may be a property or a setting
		return strings.Contains(s.Value, "/")
	}
	return true
}

func opensHidden(s *subject) (string, bool) {
	member, found := s.heldBy(s.hidden)
	if !found || s.isExempt() || s.Kind == effect.List && !s.at.IsDir && s.at.Exists {
		return "", false
	}
	return s.shown(member) + " is hidden from this shell", true
}

func walksHidden(s *subject) (string, bool) {
	member, found := s.inSet(s.hidden.Below)
	known, _, unseen := strings.Cut(s.written, effect.Unknown)
	if unseen && known != "" && s.Kind == effect.Walk && s.mayBeAbove() {
		member, found = s.hidden.Below(s.resolver.Resolve(known[:strings.LastIndexByte(known, '/')+1]).Path)
	}
	if !found {
		return "", false
	}
	return "this goes through all of " + s.shown(s.written) + ", which takes in the hidden " + quote(member), true
}

func walksUnseen(s *subject) (string, bool) {
	return "the command goes through folders that the gate cannot see before it runs",
		strings.HasPrefix(s.written, effect.Unknown) && s.mayBeAbove()
}

// mayBeAbove reports whether a path with an unknown part can be at or above a
// hidden one. "$ROOT/dist" cannot, unless a hidden path has a dist in it.
func (s *subject) mayBeAbove() bool {
	last := path.Base(s.written)
	return strings.Trim(last, ".*"+effect.Unknown) == "" || s.hidden.Passes(strings.ReplaceAll(last, effect.Unknown, "*"))
}

func changesProtected(s *subject) (string, bool) {
	if member, found := s.heldBy(s.protected); found {
		return s.shown(member) + " is protected, and this is not a plain read", true
	}
	var member string
	var found bool
	switch {
	case s.Kind == effect.Remove:
		member, found = s.inSet(s.protected.Below)
	case s.Kind == effect.Fill && s.at.Path != "":
		member, found = s.inSet(s.protected.In)
		if !found && !s.at.IsDir {
			member, found = s.protected.In(path.Dir(s.at.Path))
		}
	}
	if !found {
		return "", false
	}
	return fmt.Sprintf("%s would change the folder of the protected %s", quote(s.Value), quote(member)), true
}
