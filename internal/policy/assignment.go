package policy

import "strings"

// probe is how far a rule looks around its trigger before it decides.
const probe = 256

// atAssignment looks at name=value, "name": "value", Name: value, "name", "value" or <name>value around text[at].
func atAssignment(text string, at int) finding {
	// Without a blank or quotes, a colon is that of host:port, a scope or an ARN, unless random text follows.
	if text[at] == ':' && at > 0 && !among(text[at-1], `"' `) && !startsWith(text[at:], ": ") &&
		span(text[at+1:min(len(text), at+1+shortestToken)], alnum|joiner, "") < shortestToken && !endsWithFold(text[:at], "-key", "-token", "-auth", "-secret") {
		return finding{}
	}
	before := text[max(0, at-64):at]
	trimmed := before[:len(before)-spanBack(before, 0, "\"'\\ ]")]
	name := trimmed[len(trimmed)-spanBack(trimmed, alnum, "_-."):]
	if len(name) < 2 && name != "d" && name != "k" {
		return finding{}
	}
	lead := trimmed[:len(trimmed)-len(name)]
	quoted := span(before[len(trimmed):], 0, " ") < len(before)-len(trimmed)
	tight := text[at] == ':' && len(trimmed) == len(before) && !startsWith(text[at:], ": ")
	if text[at] == '>' && !strings.HasSuffix(lead, "<") || tight && !hasPrefixFold(name, "x-") && !hasPrefixFold(name, "api") {
		return finding{}
	}
	n := readName(name)
	inQuery := strings.HasSuffix(lead, "?") || strings.HasSuffix(lead, "&")
	// The private half of a JSON web key.
	inKey := len(name) == 1 && quoted
	if n.kind == 0 && !inKey && !strings.EqualFold(name, "x-honeycomb-team") {
		return finding{}
	}
	after := at + 1
	if startsWith(text[at:], "=>") {
		after++
	}
	start, v := valueAt(text, after, probe)
	var holds bool
	switch {
	case strings.EqualFold(name, "authorization") || endsWithFold(name, "-authorization"):
		start, v = afterScheme(text, start, v)
		holds = !isPlaceholder(v) && (isPasswordLike(v) || len(v) >= 20 || decodeText(v) != "")
	case inQuery && (endsWithFold(name, "signature") || isAnyOf(name, "sig", "key")):
		holds = len(v) >= 6 && !isPlaceholder(v) && !isStructured(v) && !isPath(v) && (n.kind&key == 0 || !only(v, letter|joiner, "") || isOpaque(v))
	case n.kind == 0:
		holds = len(v) >= 20 && isOpaque(v) && (!inKey || !isHex(v) && !isUUID(v))
	case n.kind&hint != 0:
		holds = n.extra == 0 && len(v) >= shortestToken && isOpaque(v) && !isAddress(v) && !isPath(v) && (inQuery || n.kind&guarding != 0 || endsWith(name, ".login") || n.kind&carrier != 0 && text[at] == ':')
	default:
		// Prose has colons too: "Forgot your password: click here".
		prose := text[at] == ',' || text[at] == ':' && !quoted && strings.HasPrefix(text[start+len(v):], " ")
		holds = fieldHolds(n, v, prose)
	}
	if !holds {
		return finding{}
	}
	return wholeValue(text, start)
}

// fieldHolds is stricter than judgeByName: inside a value, key= is seldom a secret.
func fieldHolds(n reading, v string, prose bool) bool {
	// A lone = is the padding of base64 that happens to end in a secret word.
	if v == "" || v == "*" || v == "=" || v[0] == '{' || v[0] == '[' || n.kind&loose != 0 && isPath(v) || judgeByName(n, v).Class != Secret {
		return false
	}
	named := n.kind&(password|secretWord|token) != 0 || n.kind&key != 0 && n.qualifier&(guarding|secretKinds) != 0
	if named && n.extra == 0 && !prose && n.kind&plural == 0 {
		return n.kind&password != 0 || !isAmount(v) && !isAnyOf(v, "debug", "info", "warn", "error", "trace", "read", "write")
	}
	if n.kind&credential != 0 && n.extra == 0 && !prose && isPasswordLike(v) && !isStructured(v) {
		return true
	}
	return isOpaque(v) && len(v) >= 12 && (!only(v, upper|digit, "") || !isFingerprints(v))
}

// afterScheme skips the Bearer in "Bearer value".
func afterScheme(text string, start int, v string) (int, string) {
	scheme := span(v, letter, "-")
	for _, blank := range [...]string{" ", "%20"} {
		if strings.HasPrefix(text[start+scheme:], blank) {
			return valueAt(text, start+scheme+len(blank), probe)
		}
	}
	return start, v
}

// atOption reads the value after a word and a blank: --password X, requirepass X, -u user:X, PASSWORD 'X'.
func atOption(text string, start, end int) finding {
	word := text[start:end]
	flag := start > 0 && text[start-1] == '-' && spanBack(text[:start], 0, "-") <= 2
	if text[end] != ' ' || len(word) > 64 {
		return finding{}
	}
	statement := isAnyOf(word, "requirepass", "masterauth") ||
		strings.EqualFold(word, "password") && (strings.HasPrefix(text[end:], " '") || strings.Contains(text[max(0, start-64):start], "login ") && strings.Contains(text[max(0, start-probe):start], "machine ")) ||
		strings.EqualFold(word, "by") && endsWithFold(text[:start], "identified ")
	if !flag && !statement {
		return finding{}
	}
	statement = statement || takesPassword(text[max(0, start-probe):start], word)
	at, v := valueAt(text, end, probe)
	switch {
	case v == "" || v[0] == '-' || isPlaceholder(v):
	case statement:
		return wholeValue(text, at)
	case word == "u" || word == "user" || word == "proxy-user":
		// Unlike chown's user:group.
		if user, password, _ := strings.Cut(v, ":"); isPasswordLike(password) && !isPlaceholder(password) && !isAddress(v) {
			return wholeValue(text, at+len(user)+1)
		}
	default:
		// A flag such as --no-password or --with-token takes no value.
		if n := readName(word); n.kind&secretKinds != 0 && n.before&toggle == 0 && fieldHolds(n, v, n.kind&password == 0 && !isPasswordLike(v)) {
			return wholeValue(text, at)
		}
	}
	return finding{}
}

const commandEnds = ";|&\n"

// takesPassword knows the clients whose one-letter flag is followed by the password.
func takesPassword(before, flag string) bool {
	if flag != "a" && flag != "p" {
		return false
	}
	command := before[strings.LastIndexAny(before, commandEnds)+1:]
	if flag == "a" {
		return holdsAnyOf(command, "redis-cli ", "valkey-cli ")
	}
	return holdsAnyOf(command, "docker login ", "mongosh ") || strings.HasSuffix(command, "sshpass -")
}

// atMySQL reads the -pPASSWORD of the client whose name ends at text[end].
func atMySQL(text string, end int) finding {
	options := cutAtAny(text[end:min(len(text), end+probe)], commandEnds)
	if at := strings.Index(options, " -p"); at >= 0 && !startsWith(options[at:], " -p ") {
		if start, v := valueAt(text, end+at+len(" -p"), probe); v != "" && !isPlaceholder(v) && !isHostAndPort(v) {
			return wholeValue(text, start)
		}
	}
	return finding{}
}

// wholeValue reports the value at text[start], however long.
func wholeValue(text string, start int) finding {
	if start > 0 && (text[start-1] == '"' || text[start-1] == '\'') {
		start -= 1 + spanBack(text[max(0, start-2):start-1], 0, `\`)
	}
	start, v := valueAt(text, start, len(text))
	return finding{Inside, v, start + len(v)}
}

// valueAt returns at most limit bytes of the value that follows text[:at], and where it starts.
func valueAt(text string, at, limit int) (start int, v string) {
	rest := text[at:min(len(text), at+limit)]
	skip := span(rest, 0, " ")
	// In "password= host=db" the value is empty.
	if word := span(rest[skip:], alnum, "_-."); skip > 0 && at > 1 && text[at-1] == '=' && text[at-2] != ' ' && word > 0 {
		return at, ""
	}
	if strings.HasPrefix(rest[skip:], `\"`) {
		return at + skip + 2, cutAtAny(rest[skip+2:], `\"`)
	}
	rest = rest[skip:]
	if rest == "" || rest[0] != '"' && rest[0] != '\'' {
		// A separator ends the value only if another field follows it.
		for i := range len(rest) {
			if c := rest[i]; c <= ' ' || c == '"' || c == '\'' || c == ';' || c == '\\' || c == '<' && i > 0 ||
				(c == '&' || c == ',') && startsField(rest[i+1:]) {
				return at + skip, rest[:i]
			}
		}
		return at + skip, rest
	}
	end := 1
	for ; end < len(rest) && rest[end] != rest[0]; end++ {
		if rest[end] == '\\' {
			end++
		}
	}
	return at + skip + 1, rest[1:min(end, len(rest))]
}

func startsField(s string) bool {
	s = s[span(s, alnum, "_-."):]
	return s == "" || strings.IndexByte("=:\"' \n", s[0]) >= 0
}
