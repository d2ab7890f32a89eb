package policy

import "strings"

// byConvention knows the names whose meaning a well-known tool has fixed.
func byConvention(name, value string, n *reading) (verdict Verdict, isKnown bool) {
	switch {
	case strings.HasPrefix(name, "BUNDLE_") && isBundlerLogin(name, value, n):
		return Verdict{Secret, "Bundler's login for a host"}, true
	case strings.HasPrefix(name, "TF_TOKEN_"): // TF_TOKEN_app_terraform_io
		return Verdict{Secret, "Terraform's token for a host"}, true
	case n.last.has(plural) && endsWith(name, "USERS", "ACCOUNTS", "LOGINS") && isLoginList(value): // SFTP_USERS=a:b
		return Verdict{Secret, "a list of logins with passwords"}, true
	case len(value) >= shortestToken && isHostWithPassword(value):
		return Verdict{Secret, "a host and port with a password"}, true
	case strings.HasPrefix(name, "SNMP") && endsWith(name, "COMMUNITY"):
		return Verdict{Secret, rulePassword}, true
	case n.last.has(identifier) && len(value) == 32 && endsWith(name, "TELEGRAM_HASH", "TG_HASH"):
		return Verdict{Secret, ruleRandom}, true
	case !n.all.has(secretKinds | hint): // the rest are all about secrets
		return Verdict{}, false
	case n.last.has(location|program) && strings.HasPrefix(name, "ENTRY_SECRETS_"): // ENTRY_SECRETS_FILE
		return Verdict{Ordinary, "a setting of entry"}, true
	case n.last.has(identifier) && isSessionID(name, value):
		return Verdict{Secret, "the id of a login session"}, true
	case n.last.has(key) && endsWith(name, "KMS_KEY") && isUUID(value):
		return Verdict{Ordinary, rulePublic}, true
	case n.last.has(whose) && isCodeName(name) && len(value) >= 4 && !isSwitch(value):
		return Verdict{Secret, rulePassword}, true
	case n.last.has(key) && isCookieName(name, value):
		return Verdict{Ordinary, "the name of a cookie or stored item"}, true
	case isToolSetting(name), n.kind.has(plural) && isServerTokens(name, value):
		return Verdict{Ordinary, "a setting of a well-known tool"}, true
	case n.last.has(identifier) && endsWithFold(name, awsID) && !isSwitch(value):
		return Verdict{Secret, "part of an access key"}, true
	case n.kind.has(loose) && endsWithFold(name, "SAS_URL", "SAS_URI", "SASURL"):
		return Verdict{Secret, "name of a signed URL"}, true
	case n.last.has(hint|credential) && isPasswordByCustom(name) && !isSwitch(value) && len(value) > 1:
		return Verdict{Secret, rulePassword}, true
	case n.last.has(identifier) && isSecretID(name) && isOpaque(value) && !isAddress(value):
		return Verdict{Secret, ruleRandom}, true
	case !n.all.has(password|secretWord) && isForBrowser(name):
		return Verdict{Ordinary, "built into the browser's bundle"}, true
	}
	return Verdict{}, false
}

// isBundlerLogin accepts BUNDLE_GEMS__EXAMPLE__COM=user:password.
func isBundlerLogin(name, value string, n *reading) bool {
	namesHost := strings.Contains(name, "__") && n.kind == 0 &&
		!startsWith(name, "BUNDLE_BUILD__", "BUNDLE_LOCAL__", "BUNDLE_GEM__", "BUNDLE_MIRROR__")
	return namesHost && !isAddress(value) && !isSwitch(value)
}

// isSessionID accepts INSTAGRAM_SESSIONID=RANDOM. A terminal's or an agent's session has a UUID.
func isSessionID(name, value string) bool {
	endsInUUID := isUUID(value[max(0, len(value)-uuidLength):])
	return endsWithFold(name, "SESSION_ID", "SESSIONID", "SESSID") && len(value) >= 24 && isOpaque(value) && !endsInUUID
}

func isCodeName(name string) bool {
	return endsWith(name, "AUTH_CODE", "AUTHORIZATION_CODE", "ADMIN_CODE", "LICENSE_CODE", "ACTIVATION_CODE",
		"SECRET_CODE", "SECURITY_CODE")
}

// isCookieName accepts SESSION_KEY=connect.sid and TOKEN_KEY=access_token.
func isCookieName(name, value string) bool {
	return endsWith(name, "SESSION_KEY", "COOKIE_KEY", "TOKEN_KEY") &&
		endsWithFold(value, "session", "sess", "sid", "token") && !isOpaque(value)
}

// isServerTokens accepts what Apache tells about its version: SERVER_TOKENS=Prod.
func isServerTokens(name, value string) bool {
	return endsWith(name, "SERVER_TOKENS") &&
		isAnyOf(value, "prod", "productonly", "major", "minor", "minimal", "os", "full", "build")
}

func isPasswordByCustom(name string) bool {
	return endsWithFold(name, "ERLANG_COOKIE", "RELEASE_COOKIE", "ACCESS_CODE", "INVITE_CODE", "SEED_PHRASE",
		"REDIS_AUTH", "REDISCLI_AUTH", "BASIC_AUTH")
}

// isSecretID knows the ids and hashes that open something.
func isSecretID(name string) bool {
	return endsWithFold(name, "API_HASH", "SECRET_ID", "SECRET_HASH", "PASSWORD_HASH", "PASS_HASH", "PASSWORD_SHA2",
		"PASSWORD_SHA256")
}

// isForBrowser accepts NEXT_PUBLIC_MAPS_KEY.
func isForBrowser(name string) bool {
	return startsWith(name, "NEXT_PUBLIC_", "EXPO_PUBLIC_", "NUXT_PUBLIC_") && !strings.Contains(name, "PRIVATE")
}

func isToolSetting(name string) bool {
	switch name {
	case "PWD", "STARSHIP_SESSION_KEY", "ATUIN_SESSION", "XDG_SESSION_COOKIE", "VSCODE_NONCE", "HUDSON_SERVER_COOKIE",
		"JENKINS_SERVER_COOKIE", "CASSANDRA_INITIAL_TOKEN", "ETCD_INITIAL_CLUSTER_TOKEN", "ETCD_AUTH_TOKEN",
		"SYSTEM_ENABLEACCESSTOKEN":
		return true
	}
	return startsWith(name, gitKey, "npm_package_") && !startsWith(name, "npm_package_config_")
}
