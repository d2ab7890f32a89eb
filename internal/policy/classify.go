package policy

import "strings"

const (
	ruleNone    = "no rule matches"
	ruleSetting = "a setting about a secret, not one itself"
	rulePublic  = "a public key or id"
)

// classify is the verdict of Strict, short of the pointers that only their exact name gives away.
func classify(name, value string) Verdict {
	if value == "" {
		return Verdict{Ordinary, "empty"}
	}
	n := readName(name)
	// ENTRY_GRANT=API_TOKEN:fd names a secret and holds none.
	if strings.HasPrefix(name, "ENTRY_") && n.last&secretKinds == 0 {
		return Verdict{Ordinary, "a setting of entry"}
	}
	if rule, found := Credential(value); found {
		return Verdict{Secret, rule}
	}
	if verdict, known := byConvention(name, value, n); known {
		return verdict
	}
	return judgeByName(n, unquoted(value))
}

// unquoted drops the quotes and blanks that `docker run --env-file` leaves around a value.
func unquoted(v string) string {
	v = strings.TrimSpace(v)
	if len(v) >= 2 && (v[0] == '"' || v[0] == '\'') && v[len(v)-1] == v[0] {
		return v[1 : len(v)-1]
	}
	return v
}

// byConvention knows the names whose meaning a well-known tool has fixed.
func byConvention(name, value string, n reading) (Verdict, bool) {
	switch {
	case strings.HasPrefix(name, "BUNDLE_") && strings.Contains(name, "__") && n.kind == 0 && !isAddress(value) &&
		!anyOf(strings.HasPrefix, name, "BUNDLE_BUILD__", "BUNDLE_LOCAL__", "BUNDLE_GEM__", "BUNDLE_MIRROR__") && !isSwitch(value):
		return Verdict{Secret, "Bundler's login for a host"}, true
	case strings.HasPrefix(name, "TF_TOKEN_"):
		return Verdict{Secret, "Terraform's token for a host"}, true
	case n.all&(secretKinds|hint) == 0:
	case name == "PWD", name == "STARSHIP_SESSION_KEY", strings.HasPrefix(name, gitKey),
		strings.HasPrefix(name, "npm_package_") && !strings.HasPrefix(name, "npm_package_config_"):
		return Verdict{Ordinary, "set by a shell or tool"}, true
	case hasSuffixFold(name, awsID) && !isSwitch(value):
		return Verdict{Secret, "part of an access key"}, true
	case anyOf(hasSuffixFold, name, "SAS_URL", "SAS_URI", "SASURL"):
		return Verdict{Secret, "name of a signed URL"}, true
	case anyOf(hasSuffixFold, name, "ERLANG_COOKIE", "RELEASE_COOKIE", "ACCESS_CODE", "INVITE_CODE", "SEED_PHRASE", "RECOVERY_PHRASE") && !isSwitch(value):
		return Verdict{Secret, "name of a password"}, true
	case anyOf(hasSuffixFold, name, "API_HASH", "SECRET_ID", "SECRET_HASH", "PASSWORD_HASH", "PASS_HASH", "PASSWORD_SHA2", "PASSWORD_SHA256") && isOpaque(value) && !isAddress(value):
		return Verdict{Secret, "name of a secret, and a random value"}, true
	case n.all&(password|secretWord) == 0 && anyOf(strings.HasPrefix, name, "NEXT_PUBLIC_", "EXPO_PUBLIC_", "NUXT_PUBLIC_") && !strings.Contains(name, "PRIVATE"):
		return Verdict{Ordinary, "built into the browser's bundle"}, true
	}
	return Verdict{}, false
}

// judgeByName weighs a name against a value that is no credential on its own.
func judgeByName(n reading, v string) Verdict {
	if n.kind == 0 {
		if n.all&(identifier|public) == 0 && n.last&setting == 0 && isGenerated(v) && !isPublicMaterial(v) && decodeText(v) == "" {
			return Verdict{Secret, "a long random value"}
		}
		return Verdict{Ordinary, ruleNone}
	}
	switch {
	case v == "" || isSwitch(v) || isPlaceholder(v):
		return Verdict{Ordinary, "a switch or placeholder"}
	case isPublicMaterial(v), n.kind&key != 0 && (n.qualifier&public != 0 || n.before&signer != 0 && isFingerprints(v)):
		return Verdict{Ordinary, rulePublic}
	case n.kind&hint != 0:
		return judgeHint(n, v)
	case n.last&(location|program) != 0 && !isAddress(v) && (isPath(v) || !isOpaque(v)), !n.strange && isPath(v):
		return Verdict{Pointer, rulePointer}
	case n.kind&connection != 0 && n.tail&setting == 0:
		return judgeConnection(v)
	case isAddress(v) || isPath(v):
		if !n.strange && n.kind&setting == 0 && strings.HasPrefix(v, "http") && hasRandomPath(v) && !strings.Contains(v, "/keys/") {
			return Verdict{Secret, ruleOf(n.kind)}
		}
		return Verdict{Ordinary, "an address with no password"}
	case n.strange && holdsWithTail(n, v), !n.strange && holdsAtEnd(n, v):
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

// holdsAtEnd judges a name that ends in its secret word. Such a name is
// believed unless the words before it and the value both say otherwise.
func holdsAtEnd(n reading, v string) bool {
	if isAmount(v) {
		counts := n.before&quantity != 0 && (n.kind&password == 0 || n.qualifier&setting != 0 || !only(v, digit, "")) || n.kind&plural != 0 && n.kind&password == 0
		switches := len(v) == 1 && (n.before&toggle != 0 || n.kind&credential != 0)
		if counts && len(v) < 20 || switches {
			return false
		}
	}
	if isPasswordLike(v) && (n.qualifier&(reference|data) == 0 || isOpaque(v) || n.kind&password != 0) {
		return true
	}
	guarded := n.qualifier&(guarding|secretKinds) != 0
	switch {
	case n.kind&credential != 0:
		return holdsLogin(n, v)
	case n.kind&password != 0:
		return n.qualifier&reference == 0 || !strings.Contains(v, " ") && !isStructured(v)
	case n.qualifier&reference != 0:
		return false
	case n.kind&key != 0 && !guarded:
		return n.qualifier&(data|identifier|location) == 0 && !isStructured(v)
	}
	return true
}

// holdsLogin tells NEO4J_AUTH=user/password from SMTP_AUTH=login.
func holdsLogin(n reading, v string) bool {
	if n.kind&setting != 0 {
		return strings.ContainsAny(v, ":/") && !strings.Contains(v, " ") && !only(v[strings.LastIndexAny(v, ":/")+1:], digit, "")
	}
	return !anyOf(strings.EqualFold, v, "include", "omit", "same-origin", "auto", "default", "dev", "prod", "env", "iam", "static", "anonymous")
}

// holdsWithTail judges a name that goes on after its secret word, as
// PASSWORD_MIN_LENGTH and API_KEY_GITHUB do.
func holdsWithTail(n reading, v string) bool {
	switch {
	case n.last&identifier != 0 && n.kind&password == 0, isAmount(v) && len(v) < 24:
		return false
	case n.tail&setting != 0:
		return isOpaque(v)
	case n.kind&(password|secretWord) != 0, n.kind&(key|token) != 0 && n.qualifier&(guarding|secretKinds) != 0, n.kind&(credential|setting) == credential:
		return !isStructured(v)
	}
	return isPasswordLike(v)
}

func judgeConnection(v string) Verdict {
	// Sentry's DSN has its key where a user's name would be.
	keyed := strings.HasPrefix(v, "http") && (strings.Contains(v, "@") || hasRandomPath(v))
	if !keyed && (isAddress(v) || isStructured(v) || strings.Contains(strings.TrimRight(v, "="), "=")) {
		return Verdict{Ordinary, "a connection string with no password"}
	}
	return Verdict{Secret, "name of a connection string"}
}

func judgeHint(n reading, v string) Verdict {
	holds := false
	switch {
	case isAddress(v):
		holds = n.all&carrier != 0 && hasRandomPath(v)
	case isPath(v), n.last&(identifier|public) != 0, n.qualifier&public != 0:
	case n.kind&carrier != 0 && !n.strange:
		holds = randomBytes(v) >= 16
	default:
		// Terminals and desktops number their sessions with UUIDs.
		holds = len(v) >= 12 && isOpaque(v) && (n.kind&setting == 0 || !isUUID(v))
	}
	if holds {
		return Verdict{Secret, "name that hints at a secret, and a random value"}
	}
	return Verdict{Ordinary, ruleNone}
}
