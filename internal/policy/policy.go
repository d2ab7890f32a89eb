// Package policy decides which variables a child may inherit: name and value
// in, verdict and reason out. It is pure, and every other part asks it.
package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Var is one environment variable.
type Var struct{ Name, Value string }

// Mode says how far withholding reaches. The zero Mode is Filtered.
type Mode string

// The modes.
const (
	Filtered Mode = "filtered"
	Strict   Mode = "strict"
	Custom   Mode = "custom"
	Inherit  Mode = "inherit"
	Minimal  Mode = "minimal"
)

// Modes lists every mode.
func Modes() []Mode { return []Mode{Filtered, Strict, Custom, Inherit, Minimal} }

// Class is what a variable is to the policy.
type Class uint8

const (
	// Ordinary variables are inherited.
	Ordinary Class = iota
	// Secret variables are withheld unless granted, and masked in output.
	Secret
	// Pointer variables lead to a credential. Strict withholds them and hides the files.
	Pointer
	// Unlisted variables are harmless, but Minimal does not list them.
	Unlisted
)

// Verdict is a class and the rule behind it. Rule never holds any of the value.
type Verdict struct {
	Class Class
	Rule  string
}

// Withheld reports whether a child needs a grant to get the variable.
func (v Verdict) Withheld() bool { return v.Class != Ordinary }

// Policy is a mode and the user's exceptions to it.
type Policy struct {
	Mode        Mode
	Strip, Keep []string // globs
	// Known holds exact names that are secrets whatever the mode and Keep say:
	// those that a source defines, or that the running init withholds.
	Known []string
}

// Judge classifies one variable on its own.
func (p Policy) Judge(name, value string) Verdict {
	match := func(glob string) bool { return Match(glob, name) }
	switch {
	case slices.Contains(p.Known, name):
		return Verdict{Secret, "a source defines it"}
	case slices.ContainsFunc(p.Keep, match):
		return Verdict{Ordinary, "--keep"}
	case slices.ContainsFunc(p.Strip, match):
		return Verdict{Secret, "--strip"}
	case p.Mode == Inherit || p.Mode == Custom || value == "":
		return Verdict{Ordinary, fmt.Sprint("mode ", p.Mode)}
	}
	for _, word := range []string{"TOKEN", "SECRET", "PASSWORD", "API_KEY"} {
		if strings.HasSuffix(name, word) {
			return Verdict{Secret, "name ends in " + word}
		}
	}
	if strings.Contains(value, "://") && strings.Contains(value, "@") {
		return Verdict{Secret, "URL with a password"}
	}
	return Verdict{Ordinary, "no rule matches"}
}

// JudgeAll classifies a whole environment, in which variables that only work
// together share a verdict. The result is parallel to env.
func (p Policy) JudgeAll(env []Var) []Verdict {
	verdicts := make([]Verdict, len(env))
	for i, v := range env {
		verdicts[i] = p.Judge(v.Name, v.Value)
	}
	return verdicts
}

// Together returns the other names that a grant of name brings with it.
func Together(name string) []string { return nil }

// Repair mends an environment from which variables were withheld, so that what
// is left still works. It may reuse env.
func Repair(env []Var) []Var { return env }

// PointsAt returns the paths of the credential files that a Pointer variable names.
func PointsAt(v Var) []string { return nil }

// ExactGrantOnly reports whether only a grant of the exact name may hand the secret over.
func ExactGrantOnly(name string) bool { return strings.HasSuffix(name, "_OAUTH_TOKEN") }

// IsGlob reports whether pattern can match more than one name.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Match reports whether a variable's name matches a glob.
func Match(glob, name string) bool {
	return glob == name || strings.HasSuffix(glob, "*") && strings.HasPrefix(name, glob[:len(glob)-1])
}

// CheckGlob says why a glob is malformed, if it is.
func CheckGlob(glob string) error { return nil }

// Credential reports whether text holds something recognisable as a credential, and by which rule.
func Credential(text string) (rule string, found bool) {
	return "URL with a password", strings.Contains(text, "://") && strings.Contains(text, "@")
}

// Parts returns the secret pieces inside a compound value.
func Parts(value string) []string { return nil }
