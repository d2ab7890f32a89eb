package policy

import (
	"slices"
	"strconv"
	"strings"

	"entry/internal/procenv"
)

const (
	awsID      = "ACCESS_KEY_ID"
	awsSecret  = "SECRET_ACCESS_KEY"
	awsSession = "SESSION_TOKEN"

	gitCount = "GIT_CONFIG_COUNT"
	gitKey   = "GIT_CONFIG_KEY_"
	gitValue = "GIT_CONFIG_VALUE_"
)

// Together returns the other names that a grant of name brings with it, if
// they exist: the rest of an AWS key, or the other half of a git setting.
func Together(name string) []string {
	if n, ok := strings.CutPrefix(name, gitKey); ok {
		return []string{gitValue + n}
	}
	if n, ok := strings.CutPrefix(name, gitValue); ok {
		return []string{gitKey + n}
	}
	prefix, ok := awsPrefix(name)
	if !ok {
		return nil
	}
	all := []string{prefix + awsID, prefix + awsSecret, prefix + awsSession}
	return slices.DeleteFunc(all, func(member string) bool { return member == name })
}

func awsPrefix(name string) (string, bool) {
	if !endsWith(name, awsID, awsSecret, awsSession) {
		return "", false
	}
	for _, member := range [...]string{awsID, awsSecret, awsSession} {
		if prefix, ok := strings.CutSuffix(name, member); ok && (prefix == "" || prefix[len(prefix)-1] == '_') {
			return prefix, true
		}
	}
	return "", false
}

// joinGroups gives the members of an AWS key one verdict, since half a key is
// an error to the SDKs. What the user named exactly keeps its own.
func (p Policy) joinGroups(env []procenv.Var, verdicts []Verdict) {
	if p.Mode == Custom || p.Mode == Inherit {
		return
	}
	var members []int
	groups := map[string]Verdict{}
	for i, v := range env {
		prefix, ok := awsPrefix(v.Name)
		if !ok {
			continue
		}
		members = append(members, i)
		isKept := verdicts[i].Class == Ordinary && slices.Contains(p.Keep, v.Name)
		_, decided := groups[prefix]
		if isKept && v.Name == prefix+awsSecret {
			groups[prefix] = Verdict{Ordinary, "goes with a secret key that --keep names"}
		} else if !decided && verdicts[i].Class == Secret {
			groups[prefix] = Verdict{Secret, "part of an access key"}
		}
	}
	for _, i := range members {
		prefix, _ := awsPrefix(env[i].Name)
		group, decided := groups[prefix]
		if decided && !p.names(env[i]) && env[i].Value != "" && verdicts[i].Class != group.Class {
			verdicts[i] = group
		}
	}
}

// names reports whether the user's own word decides about a variable: a source, an exact --keep or a --strip.
func (p Policy) names(v procenv.Var) bool {
	isStripped := matchesAny(p.Strip, v.Name) && (!matchesAny(p.Keep, v.Name) || recognisable(v.Name, v.Value))
	return slices.Contains(p.Known, v.Name) || slices.Contains(p.Keep, v.Name) || isStripped
}

// Repair mends an environment from which variables were withheld, so that what
// is left still works. It may reuse env.
//
// git stops if one of its GIT_CONFIG_COUNT pairs lacks a half, so the whole pairs are renumbered.
func Repair(env []procenv.Var) []procenv.Var {
	at := slices.IndexFunc(env, func(v procenv.Var) bool { return v.Name == gitCount })
	if at < 0 {
		return env
	}
	count, err := strconv.Atoi(env[at].Value)
	if err != nil {
		return env
	}
	keys, values := map[int]string{}, map[int]string{}
	rest := make([]procenv.Var, 0, len(env))
	for _, v := range env {
		if n, ok := gitIndex(v.Name, gitKey, count); ok {
			keys[n] = v.Value
		} else if n, ok := gitIndex(v.Name, gitValue, count); ok {
			values[n] = v.Value
		} else if v.Name != gitCount {
			rest = append(rest, v)
		}
	}
	var whole []int
	for n := range keys {
		if _, ok := values[n]; ok {
			whole = append(whole, n)
		}
	}
	if len(whole) >= count {
		return env
	}
	slices.Sort(whole)
	for i, n := range whole {
		rest = append(rest, procenv.Var{Name: gitKey + strconv.Itoa(i), Value: keys[n]})
		rest = append(rest, procenv.Var{Name: gitValue + strconv.Itoa(i), Value: values[n]})
	}
	return append(rest, procenv.Var{Name: gitCount, Value: strconv.Itoa(len(whole))})
}

func gitIndex(name, prefix string, count int) (int, bool) {
	digits, ok := strings.CutPrefix(name, prefix)
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(digits)
	return n, err == nil && 0 <= n && n < count
}
