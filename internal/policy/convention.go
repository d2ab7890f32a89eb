package policy

import "strings"

// byConvention knows the names whose meaning a well-known tool has fixed.
func byConvention(name, value string, n reading) (Verdict, bool) {
	switch {
	case strings.HasPrefix(name, "BUNDLE_") && strings.Contains(name, "__") && n.kind == 0 && !isAddress(value) &&
		!startsWith(name, "BUNDLE_BUILD__", "BUNDLE_LOCAL__", "BUNDLE_GEM__", "BUNDLE_MIRROR__") && !isSwitch(value):
		return Verdict{Secret, "Bundler's login for a host"}, true
	case strings.HasPrefix(name, "TF_TOKEN_"):
		return Verdict{Secret, "Terraform's token for a host"}, true
	case n.last&plural != 0 && endsWith(name, "USERS", "ACCOUNTS", "LOGINS") && isLoginList(value):
		return Verdict{Secret, "a list of logins with passwords"}, true
	case isHostWithPassword(value):
		return Verdict{Secret, "a host and port with a password"}, true
	case strings.HasPrefix(name, "SNMP") && endsWith(name, "COMMUNITY"):
		return Verdict{Secret, "name of a password"}, true
	case n.last&identifier != 0 && len(value) == 32 && endsWith(name, "TELEGRAM_HASH", "TG_HASH"):
		return Verdict{Secret, ruleRandom}, true
	case n.all&(secretKinds|hint) == 0:
	case n.last&identifier != 0 && endsWithFold(name, "SESSION_ID", "SESSIONID", "SESSID") && len(value) >= 24 && isOpaque(value) && !isUUID(value[max(0, len(value)-uuidLength):]):
		return Verdict{Secret, "the id of a login session"}, true
	case n.last&key != 0 && endsWith(name, "KMS_KEY") && isUUID(value):
		return Verdict{Ordinary, rulePublic}, true
	case n.last&whose != 0 && endsWith(name, "AUTH_CODE", "AUTHORIZATION_CODE", "ADMIN_CODE", "LICENSE_CODE", "ACTIVATION_CODE", "SECRET_CODE", "SECURITY_CODE") && len(value) >= 4 && !isSwitch(value):
		return Verdict{Secret, "name of a password"}, true
	case n.last&key != 0 && endsWith(name, "SESSION_KEY", "COOKIE_KEY", "TOKEN_KEY") && endsWithFold(value, "session", "sess", "sid", "token") && !isOpaque(value):
		return Verdict{Ordinary, "the name of a cookie or stored item"}, true
	case isToolSetting(name), n.kind&plural != 0 && endsWith(name, "SERVER_TOKENS") && isAnyOf(value, "prod", "productonly", "major", "minor", "minimal", "os", "full", "build"):
		return Verdict{Ordinary, "a setting of a well-known tool"}, true
	case n.last&identifier != 0 && endsWithFold(name, awsID) && !isSwitch(value):
		return Verdict{Secret, "part of an access key"}, true
	case n.kind&loose != 0 && endsWithFold(name, "SAS_URL", "SAS_URI", "SASURL"):
		return Verdict{Secret, "name of a signed URL"}, true
	case n.last&(hint|credential) != 0 && endsWithFold(name, "ERLANG_COOKIE", "RELEASE_COOKIE", "ACCESS_CODE", "INVITE_CODE", "SEED_PHRASE", "REDIS_AUTH", "REDISCLI_AUTH", "BASIC_AUTH") && !isSwitch(value) && len(value) > 1:
		return Verdict{Secret, "name of a password"}, true
	case n.last&identifier != 0 && endsWithFold(name, "API_HASH", "SECRET_ID", "SECRET_HASH", "PASSWORD_HASH", "PASS_HASH", "PASSWORD_SHA2", "PASSWORD_SHA256") && isOpaque(value) && !isAddress(value):
		return Verdict{Secret, ruleRandom}, true
	case n.all&(password|secretWord) == 0 && startsWith(name, "NEXT_PUBLIC_", "EXPO_PUBLIC_", "NUXT_PUBLIC_") && !strings.Contains(name, "PRIVATE"):
		return Verdict{Ordinary, "built into the browser's bundle"}, true
	}
	return Verdict{}, false
}

func isToolSetting(name string) bool {
	switch name {
	case "PWD", "STARSHIP_SESSION_KEY", "ATUIN_SESSION", "XDG_SESSION_COOKIE", "VSCODE_NONCE", "HUDSON_SERVER_COOKIE", "JENKINS_SERVER_COOKIE", "CASSANDRA_INITIAL_TOKEN",
		"ETCD_INITIAL_CLUSTER_TOKEN", "ETCD_AUTH_TOKEN", "SYSTEM_ENABLEACCESSTOKEN":
		return true
	}
	return strings.HasPrefix(name, gitKey) || strings.HasPrefix(name, "npm_package_") && !strings.HasPrefix(name, "npm_package_config_")
}
