package policy

import "strings"

// atURL looks at the URL whose "://" is at text[at]. Its query is left to atAssignment.
func atURL(text string, at int) finding {
	scheme := text[at-spanBack(text[:at], alnum, "") : at]
	start := at + len("://")
	rest := text[start:]
	for i := range len(rest) {
		if c := rest[i]; c <= ' ' || c == '"' || c == ':' && strings.HasPrefix(rest[i:], "://") {
			rest = rest[:i]
			break
		}
	}
	if login := userInfo(rest); login != "" {
		user, password, _ := strings.Cut(login, ":")
		end := start + len(login) + 1
		switch {
		case (len(user) >= shortestToken && isOpaque(user) || strings.Contains(cutAtAny(rest[len(login):], "/"), "sentry.io")) && (password == "" || password == "x-oauth-basic" || len(password) == 1):
			return finding{URLToken, user, end}
		case password == "" && isAnyOf(scheme, "redis", "rediss", "valkey", "nats") && isPasswordLike(user) && !isPlaceholder(user):
			return finding{URLPassword, user, end}
		case password != "" && !isPlaceholder(password):
			return finding{URLPassword, password, end}
		}
	}
	rest = cutAtAny(rest, "?#,'")
	if piece := capability(scheme, rest); piece != "" {
		return finding{Webhook, piece, start + len(rest)}
	}
	return finding{}
}

// userInfo returns what is before the host. People leave /, ? and # in
// passwords unescaped, which shows as a port that is no number.
func userInfo(rest string) string {
	last := strings.LastIndexByte(rest, '@')
	if last < 0 {
		return ""
	}
	authority := cutAtAny(rest, "/?#")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		if _, port, _ := strings.Cut(cutAtAny(authority[:at], ",;"), ":"); only(port, digit, "") && strings.ContainsAny(authority[:at], ",;") {
			return "" // host:1433;user=me@example
		}
		return rest[:at]
	}
	_, port, found := strings.Cut(authority, ":")
	if !found || strings.HasPrefix(authority, "[") || only(cutAtAny(port, ",;"), digit, "") || isPlaceholder(port) || strings.HasPrefix(rest[last:], "@sha256:") {
		return ""
	}
	return rest[:last]
}

// capability returns the part of host/path that grants access to whoever knows it.
func capability(scheme, address string) string {
	if len(address) < shortestToken {
		return ""
	}
	if startsWith(address, "hooks.slack.com/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/") && strings.Count(address, "/") >= 4 {
		if last := address[strings.LastIndexByte(address, '/')+1:]; len(last) >= 8 && !isPlaceholder(last) {
			return last
		}
	}
	// A stream's key and Zapier's are too short to look random.
	if isAnyOf(scheme, "rtmp", "rtmps") && strings.Count(address, "/") == 2 || startsWith(address, "hooks.zapier.com/hooks/catch/") {
		path := strings.TrimSuffix(address, "/")
		if last := path[strings.LastIndexByte(path, '/')+1:]; len(last) >= 6 && !isPlaceholder(last) && (len(last) >= 20 || !startsWith(scheme, "rtmp")) {
			return last
		}
	}
	// Notification libraries write a service's token where the host would be.
	notifies := len(scheme) > 3 && isAnyOf(scheme, "slack", "discord", "tgram", "pover", "pushover", "pbul", "pushbullet",
		"gotify", "gotifys", "ntfy", "ntfys", "teams", "msteams", "mmost", "mmosts", "mattermost", "rocketchat", "ifttt", "bark", "opsgenie", "pagerduty")
	offset, found := 0, ""
	for segment := range strings.SplitSeq(address, "/") {
		before := address[:offset]
		offset += len(segment) + 1
		if len(segment) >= 10 && endsWith(before, "/api/push/") {
			return segment
		}
		if before == "" && !notifies || len(segment) < shortestToken-1 || randomBytes(segment) < 12 {
			continue
		}
		versioned := isAnyOf(scheme, "https", "wss") && endsWith(before, "/v2/", "/v3/") && offset >= len(address) && !strings.Contains(segment, ".")
		if found != "" || notifies || versioned || leadsToKey(before[:min(len(before), probe)]) {
			found = segment
		}
	}
	return found
}

func leadsToKey(before string) bool {
	if holdsAnyOf(before, "/commit/", "/blob/", "/tree/", "/raw/", "/archive/", "/releases/") {
		return false
	}
	return endsWith(before, "/t/", "/key/", "/token/", "/secret/", "/private/") ||
		holdsAnyOf(before, "hook", "ping.", "/ping/", "/push/", "heartbeat", "/trigger", "/integration", "/receiver/",
			"nosnch.in", "cronitor.link", "quiknode.pro", "chainstack.com", "rpc.", "ntfy.", "getblock.", "api.day.app", "ftqq.com", "/ical/")
}

// hasRandomPath reports whether a URL has random text after its host.
func hasRandomPath(address string) bool {
	_, rest, _ := strings.Cut(address, "://")
	return randomBytes(rest[len(cutAtAny(rest, "/?")):]) >= 12
}

// atLogin reads user:password@host with no scheme, as MySQL, Oracle and proxies take it.
func atLogin(text string, at int) finding {
	before, host := text[max(0, at-probe):at], text[at+1:min(len(text), at+probe)]
	name := span(host, alnum, ".-")
	dialled := startsWith(host, "tcp(", "unix(", "cloudsql(", "(")
	hasPort := name > 0 && strings.HasPrefix(host[name:], ":") && only(cutAtAny(host[name+1:], "/, \"'?:"), digit, "")
	// With no port, as in Snowflake's and MySQL's short forms, a database follows. An image's digest has no slash.
	hasPath := strings.HasPrefix(host[name:], "/")
	if !dialled && !hasPort && !hasPath {
		return finding{}
	}
	login, separator := before[strings.LastIndexAny(before, " \n,\"'")+1:], ":"
	if _, oracle, found := strings.Cut(login, "oracle:thin:"); found {
		login, separator = oracle, "/"
	} else if !strings.Contains(login, ":") && (hasPort && strings.Contains(host, "/") || strings.HasPrefix(host, "//")) {
		separator = "/"
	}
	user, password, _ := strings.Cut(login, separator)
	if !dialled && !hasPort && separator == ":" && (!isPasswordLike(password) || strings.Contains(password, "/")) {
		return finding{}
	}
	if !only(user, alnum, "_.-=") || password == "" || password[0] == '/' || !dialled && strings.Contains(password, "@") ||
		isPlaceholder(password) || isAnyOf(user, "sip", "sftp", "ssh", "mailto") {
		return finding{}
	}
	return finding{Login, password, at + 1}
}
