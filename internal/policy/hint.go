package policy

import "strings"

// The names in this file are not believed: the value has to look like a secret too.

// judgeUnnamed judges a value whose name has no word that is about secrets.
func judgeUnnamed(n reading, v string) Verdict {
	if len(v) < shortestToken || n.all&(identifier|noun|public) != 0 || n.last&setting != 0 {
		return Verdict{Ordinary, ruleNone}
	}
	v = strings.TrimPrefix(v, "base64:")
	// A commit has 40 hex digits and many ids have 32. Whatever is longer is named, unless it is a key.
	holds := isGenerated(v) || len(v) >= 48 && isHex(v) && !only(v, digit, "") ||
		n.last&guarding != 0 && len(v) != 40 && !startsWith(v, "0x") && only(v, alnum, "") && randomBytes(v) > 0
	if holds && !isPublicMaterial(v) && !isBase58ID(v) && decodeText(v) == "" {
		return Verdict{Secret, "a long random value"}
	}
	return Verdict{Ordinary, ruleNone}
}

func judgeHint(n reading, v string) Verdict {
	holds := false
	switch {
	case isAddress(v):
		holds = n.all&carrier != 0 && hasRandomPath(v)
	case isPath(v), n.last&(identifier|noun|public) != 0, n.qualifier&public != 0, isResourceID(v), isContract(v), isDomain(v):
	case isSeedPhrase(v), isByteArray(v), n.kind&carrier == 0 && n.extra == 0 && isLogin(v):
		holds = true
	case n.last&(data|hint|whose) == data && n.last&setting != 0 && len(v) < 48, strings.Contains(v, "@") && isHostAndPort(v[strings.LastIndexByte(v, '@')+1:]):
	case n.kind&wallet != 0:
		holds = len(v) >= 50 && only(v, alnum, "+/=") && isOpaque(v) && !isPublicMaterial(v)
	case n.kind&carrier != 0 && n.extra == 0:
		random := randomBytes(v)
		holds = (random >= 16 || random > 0 && n.kind&whose != 0 && strings.Contains(v, "=")) && !strings.Contains(v, "sha256-")
	default:
		// A UUID is the id of a session, tenant or client more often than a key.
		holds = isOpaque(v) && (n.kind&setting == 0 && n.last&hint != 0 && n.tail&data == 0 || !isUUID(v))
	}
	if holds {
		return Verdict{Secret, "name that hints at a secret, and a random value"}
	}
	return Verdict{Ordinary, ruleNone}
}

func judgeConnection(n reading, v string) Verdict {
	// Sentry's DSN has its key where a user's name would be.
	keyed := strings.HasPrefix(v, "http") && (strings.Contains(v, "@") || hasRandomPath(v))
	// The DSN of a lock, a cache or ODBC may be just the name of a driver or source.
	named := n.qualifier&(data|setting|link) == data|setting && isWords(v)
	if named || !keyed && (isAddress(v) || isStructured(v) || strings.Contains(strings.TrimRight(v, "="), "=") || holdsAnyOf(v, "@tcp(", "@unix(")) {
		return Verdict{Ordinary, "a connection string with no password"}
	}
	return Verdict{Secret, "name of a connection string"}
}
