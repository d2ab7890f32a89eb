package policy

import "strings"

const (
	ruleNone    = "no rule matches"
	ruleSetting = "a setting about a secret, not one itself"
	ruleRandom  = "name of a secret, and a random value"
	rulePublic  = "a public key or id"
)

// classify is the verdict of Strict, short of the pointers that only their exact name gives away.
func classify(name, value string) Verdict {
	if value == "" {
		return Verdict{Ordinary, "empty"}
	}
	if isSwitch(value) {
		return Verdict{Ordinary, "a switch"}
	}
	n := readName(name)
	// ENTRY_GRANT=API_TOKEN:fd names a secret and holds none.
	if strings.HasPrefix(name, "ENTRY_") && n.last&secretKinds == 0 {
		return Verdict{Ordinary, "a setting of entry"}
	}
	v := unquoted(value)
	verdict, known := byConvention(name, v, n)
	if !known {
		verdict = judgeByName(n, v)
	}
	if verdict.Class != Secret {
		if rule, found := Credential(value); found {
			return Verdict{Secret, rule}
		}
	}
	return verdict
}

// unquoted drops the quotes and blanks that `docker run --env-file` leaves around a value.
func unquoted(v string) string {
	if classOf(v[0]) != 0 && classOf(v[len(v)-1]) != 0 {
		return v
	}
	v = strings.TrimSpace(v)
	if len(v) >= 2 && (v[0] == '"' || v[0] == '\'') && v[len(v)-1] == v[0] {
		return v[1 : len(v)-1]
	}
	return v
}

// judgeByName weighs a name against a value.
func judgeByName(n reading, v string) Verdict {
	if n.kind&hint != 0 && len(v) < 12 {
		return Verdict{Ordinary, ruleNone}
	}
	if n.kind == 0 {
		return judgeUnnamed(n, v)
	}
	switch {
	case v == "" || isSwitch(v) || isPlaceholder(v):
		return Verdict{Ordinary, "a switch or placeholder"}
	case isPublicMaterial(v), n.kind&key != 0 && (n.qualifier&public != 0 || n.before&signer != 0 && isFingerprints(v)),
		n.kind&token != 0 && n.qualifier == public && n.extra == 0:
		return Verdict{Ordinary, rulePublic}
	case n.kind&hint != 0:
		return judgeHint(n, v)
	case pointsAway(n, v):
		return Verdict{Pointer, rulePointer}
	case n.kind&connection != 0 && n.tail&setting == 0:
		return judgeConnection(n, v)
	case isAddress(v) || n.extra > 0 && isPath(v):
		if n.extra == 0 && n.kind&setting == 0 && strings.HasPrefix(v, "http") && hasRandomPath(v) && !strings.Contains(v, "/keys/") {
			return Verdict{Secret, ruleOf(n.kind)}
		}
		return Verdict{Ordinary, "an address with no password"}
	case n.extra > 0 && holdsWithTail(n, v), n.extra == 0 && holdsAtEnd(n, v):
		return Verdict{Secret, ruleOf(n.kind)}
	}
	return Verdict{Ordinary, ruleSetting}
}

func ruleOf(kind trait) string {
	switch {
	case kind&password != 0:
		return "name of a password"
	case kind&token != 0:
		return "name of a token"
	case kind&key != 0:
		return "name of a key"
	case kind&credential != 0:
		return "name of a credential"
	}
	return "name of a secret"
}

// pointsAway reports whether the value says where the secret is.
func pointsAway(n reading, v string) bool {
	if n.extra == 0 {
		// A password can start with a slash too.
		return isPath(v) && (n.kind&password == 0 || strings.Count(v, "/") > 1)
	}
	return n.last&(location|program) != 0 && (n.kind&setting == 0 || n.extra == 1) && !isAddress(v) && (isPath(v) || !isOpaque(v))
}

// holdsAtEnd judges a name that ends in its secret word. Such a name is
// believed unless the words before it and the value both say otherwise.
func holdsAtEnd(n reading, v string) bool {
	switch {
	case isAmount(v) && countsOrSwitches(n, v), n.before&message != 0 && strings.Contains(v, " "),
		n.before&toggle != 0 && isAnyOf(v, "y", "n", "t", "f", "always", "never", "auto", "optional", "required"):
		return false
	case n.kind&credential != 0:
		return (isPasswordLike(v) || holdsLogin(n, v)) && !endsWith(v, "_creds", "-creds", "_credentials", "-credentials")
	case n.kind&password != 0:
		if n.kind&loose != 0 && isHostAndPort(v) || n.kind&quantity != 0 && n.qualifier&lexical != 0 {
			return false
		}
		return n.qualifier&flow == 0 || !isStructured(v) && n.before&data == 0 && !endsWithFold(v, "-password", "_password")
	case n.kind&plural != 0 && n.before&listing != 0:
		return isOpaque(v)
	case n.kind&secretWord != 0:
		// The name of a secret in Kubernetes, or its path in a secret store.
		return n.qualifier&object == 0 && strings.Count(v, "/") < 2 || !only(v, lower|digit, "-./,") || isOpaque(v)
	case n.kind&token != 0:
		isTicker := n.qualifier&data != 0 && len(v) <= 5 && only(v, upper, "")
		return !isTicker && !isContract(v) && (n.qualifier&lexical == 0 || isOpaque(v))
	case n.qualifier&(guarding|secretKinds) != 0, n.qualifier&variant != 0 && n.before&(hint|guarding) == hint|guarding:
		return true
	}
	return holdsKey(n, v)
}

// holdsKey tells STRIPE_KEY from the key of a cache, a table or a map.
func holdsKey(n reading, v string) bool {
	switch {
	case n.qualifier&(data|identifier|location) != 0:
		// deps-HASH is made for a cache, not by an issuer.
		word := span(v, lower, "")
		labelled := n.qualifier&setting != 0 && word >= 4 && startsWith(v[word:], "-") && isHex(v[strings.LastIndexByte(v, '-')+1:])
		return !labelled && !isStructured(v) && (!only(v, alnum|joiner, "#") || mayBeBase64(v) || isOpaque(v) || n.qualifier&whose != 0 && isPasswordLike(v))
	case n.qualifier&setting != 0 && isWords(v):
		return false
	}
	return !isStructured(v) || !strings.Contains(v, "/") && strings.Count(v, ".") < 2 && !isDomain(v)
}

// countsOrSwitches tells MAX_TOKENS=4096 and ALLOW_EMPTY_PASSWORD=1 from a PIN.
func countsOrSwitches(n reading, v string) bool {
	switch {
	case len(v) >= 20:
		return false
	case len(v) == 1 && (n.before&toggle != 0 || n.kind&credential != 0), len(v) <= 2 && n.kind&quantity != 0:
		return true
	case n.kind&(quantity|plural) == quantity|plural && len(cutAtAny(v, ", ")) <= 2:
		return true
	case n.kind&password != 0:
		return n.before&quantity != 0 && (n.qualifier&setting != 0 || !only(v, digit, ""))
	}
	return n.before&quantity != 0 || n.kind&plural != 0 || n.kind&token != 0 && n.qualifier&data != 0 && len(v) <= 6
}

// holdsLogin tells NEO4J_AUTH=user/password from SMTP_AUTH=login.
func holdsLogin(n reading, v string) bool {
	if n.kind&setting != 0 {
		return strings.ContainsAny(v, ":/") && !strings.Contains(v, " ") && !only(v[strings.LastIndexAny(v, ":/")+1:], digit, "")
	}
	return !isAnyOf(v, "include", "omit", "same-origin", "auto", "default", "dev", "prod", "env", "iam", "static", "anonymous")
}

// holdsWithTail judges a name that goes on after its secret word, as
// PASSWORD_MIN_LENGTH and API_KEY_GITHUB do.
func holdsWithTail(n reading, v string) bool {
	switch {
	case n.last&identifier != 0, isAmount(v) && len(v) < 24, isAlgorithm(v), isContract(v):
		return false
	case n.kind&setting != 0 && isLogin(v):
		return true
	case n.kind&setting != 0 && n.last&(noun|data) != 0 && n.last&variant == 0, isResourceID(v):
		return false
	case n.kind&setting == 0 && n.tail&whose != 0 && (n.last&whose != 0 || n.last == 0):
		return isPasswordLike(v) && !strings.Contains(v, ".") || isOpaque(v)
	case n.kind&password != 0 && n.last&(data|noun) != 0:
		return isOpaque(v) || isPasswordLike(v) && !strings.ContainsAny(v, "-.")
	case n.last&noun != 0:
		return 4*randomBytes(v) >= 3*max(len(v), shortestToken)
	case n.tail&setting != 0:
		return isOpaque(v)
	case n.kind&(password|secretWord|credential) != 0 && n.kind&(loose|setting) == 0, n.kind&(key|token) != 0 && n.qualifier&(guarding|secretKinds) != 0:
		return !isStructured(v)
	}
	return isPasswordLike(v)
}
