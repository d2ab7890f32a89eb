package detect

import (
	"path"
	"strings"

	"entry/internal/policy"
	"entry/internal/policy/credpath"
)

const (
	ruleLoginFile = "a random value in a file of credentials"
	ruleBelow     = "a random value below the name of a secret"
	ruleLoneWord  = "a file that is one secret"
)

// judgeValue asks the policy about a name and a value, and then doubts its verdict as far as the file calls for.
// A variable was set for a program to use, but a file also has labels, schemas and lists of names.
func (s *scan) judgeValue(name, value string, needed proof) (rule string, found bool) {
	verdict := policy.ByName(name, value)
	if verdict.Class != policy.Secret || isStandIn(value) {
		return "", false
	}
	topic := policy.TopicOf(name)
	isVariable := s.file.format == dotenv || s.file.format != code && only(name, upper|digit|joiner) && len(name) > 3
	switch {
	case needed != nameSuffices:
		found = topic >= policy.AboutSecret && isRandom(value)
	case s.file.format == dotenv:
		found = true
	case topic == policy.AboutNothing:
		found = isVariable && s.file.format == startup
	case topic <= policy.AboutHint:
		found = isRandom(value) && (isVariable || s.file.isLogin || s.isHidden() || isNamedKey(name))
	case isVariable, s.file.isLogin && !strings.Contains(value, " "):
		found = s.file.format != script || !strings.ContainsAny(value, "$ ")
	case topic == policy.AboutPassword:
		found = isPasswordShaped(value) || only(value, lower|joiner) && len(value) >= 6 && s.file.format != script
	default:
		found = policy.LooksLikePassword(value) && isPasswordShaped(value) || isLongPhrase(value)
	}
	return verdict.Rule, found
}

// isRandom accepts what a generator made, and is long enough to be a key.
func isRandom(value string) bool { return len(value) >= shortestWord && policy.LooksRandom(value) }

// isPasswordShaped accepts one word with a digit or a symbol in it, as labels, types and versions are not.
func isPasswordShaped(value string) bool {
	isVersion := only(strings.TrimLeft(value, "^~>=<v"), digit|dot) && !only(value, digit)
	isASCII := !strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' })
	hasSymbol := strings.ContainsAny(value, "!@#$%&*^+")
	isPlain := !has(value, digit) && !hasSymbol && !looksChosen(value)
	return len(value) >= 5 && isASCII && !isVersion && !isPlain
}

// looksChosen accepts what the policy takes for a password, and letters with more capitals than any name has.
func looksChosen(value string) bool {
	capitals := 0
	for i := range len(value) {
		if is(value[i], upper) {
			capitals++
		}
	}
	isJumbled := len(value) >= 10 && only(value, alnum) && has(value, lower) && 4*capitals >= len(value)
	return isJumbled || policy.LooksLikePassword(value)
}

// isLongPhrase accepts words that are run together, as in correcthorsebatterystaple.
func isLongPhrase(value string) bool { return len(value) >= shortestKey && only(value, lower|digit) }

// isNamedKey tells stripe_key and secret_key_base from the key of a map or a cache.
func isNamedKey(name string) bool {
	return len(name) > len("keys") && holdsAny(strings.ToLower(name), "key", "secret", "token", "pass", "auth")
}

// isHidden reports whether the file is a dotfile or lies in a dot folder, where tools keep their logins.
func (s *scan) isHidden() bool { return strings.Contains("/"+s.file.path, "/.") }

// judgeNameless judges a value whose own name says nothing, by the name above it and by the file's.
// In Composer's auth.json, for one, a token stands under the name of its host, below "github-oauth".
func (s *scan) judgeNameless(name, above, value string) (rule string, found bool) {
	isCandidate := len(value) >= shortestKey && only(value, tokenByte) && !strings.Contains(value, "://")
	if !isCandidate || !isRandom(value) || isStandIn(value) || policy.IsPublic(value) || value[0] == '/' {
		return "", false
	}
	if policy.TopicOf(name) == policy.AboutPublic || isDigest(value) {
		return "", false
	}
	if s.file.isLogin {
		return ruleLoginFile, true
	}
	_, found = s.judgeValue(above, value, mustBeRandom)
	return ruleBelow, found
}

func isDigest(value string) bool {
	return startsWithAny(value, "sha1-", "sha256-", "sha384-", "sha512-")
}

// findLoneWord finds the secret that is all of its file, as in master.key or /run/secrets/db_password.
func (s *scan) findLoneWord() {
	word := strings.Trim(s.text, blanks+byteOrderMark)
	if len(word) < 6 || strings.ContainsAny(word, blanks) || isStandIn(word) || policy.IsPublic(word) {
		return
	}
	if strings.ContainsAny(strings.TrimRight(word, "="), `="`) || strings.Contains(word, "://") {
		return
	}
	_, isKnownPlace := credpath.Match(s.file.path)
	folder := policy.TopicOf(path.Base(path.Dir(s.file.path)))
	isInLoginFolder := folder >= policy.AboutSecret && policy.TopicOf(s.file.base) != policy.AboutPublic
	isHinted := policy.TopicOf(s.file.base) == policy.AboutHint && s.isHidden()
	isNamed := s.file.isLogin && (policy.LooksLikePassword(word) || isPasswordShaped(word) || len(word) >= shortestWord)
	if isNamed || (isKnownPlace || isInLoginFolder || isHinted || s.file.format == dotenv) && isRandom(word) {
		start := strings.Index(s.text, word)
		s.add(start, start+len(word), "", ruleLoneWord)
	}
}
