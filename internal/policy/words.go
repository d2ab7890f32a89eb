package policy

// A trait is what one word of a name says about the value.
type trait uint32

const (
	// Words that name a secret.
	password   trait = 1 << iota // any value can be one
	secretWord                   // SECRET and its kin
	token
	key
	connection // a secret unless it is plainly an address
	credential // as often the name of a method
	hint       // a secret only if the value looks random
	carrier    // a URL or list under this name is a secret if a part of it looks random

	// Words that say what else the value is.
	setting    // something about the secret
	identifier // public, however random it looks
	location   // where the secret is kept
	program    // what prints the secret
	quantity   // a number
	toggle     // on or off
	variant    // which one of several, or in what encoding: changes nothing

	// Words that qualify a secret word after them.
	guarding  // API key, access token
	public    // public key
	data      // cache key, end-of-text token
	reference // existing secret: the name of one
	signer    // GPG key: a fingerprint
	plural

	plain // a word that only looks like one of the above

	secretKinds = password | secretWord | token | key | connection | credential
)

// traitsOf looks up a word in upper case. Switches cost nothing at start-up, unlike a map.
func traitsOf(word string) trait {
	if t := secretTraits(word); t != 0 {
		return t
	}
	if t := qualifierTraits(word); t != 0 {
		return t
	}
	return settingTraits(word)
}

func secretTraits(word string) trait {
	switch word {
	case "PASSWORD", "PASSWD", "PASS", "PWD", "PW", "PSW", "PSWD", "PASSW", "PASSWRD", "PASWORD", "PASSPHRASE", "PASSCODE",
		"PASSKEY", "PIN", "PINCODE", "PSK", "MNEMONIC", "HTPASSWD", "SENHA", "CONTRASENA", "PASSWORT", "KENNWORT":
		return password
	case "SECRET", "SECRECT", "SECERT", "SCERET", "PEPPER", "SALT", "AUTHORIZATION", "SAS":
		return secretWord
	case "TOKEN", "PAT", "BEARER", "TKN":
		return token
	case "KEY":
		return key
	case "DSN", "CONNECTIONSTRING", "CONNSTR", "CONNSTRING":
		return connection
	case "CREDENTIAL", "CRED":
		return credential | guarding
	case "AUTH":
		return credential | guarding | setting
	case "API", "JWT", "HMAC", "LICENSE", "LICENCE", "PRIVATE", "PRIV", "SIGNING", "ENCRYPTION", "ENCRYPT", "CIPHER", "AES",
		"OAUTH", "OTP", "TOTP", "MFA", "SK", "AK", "ACCESS", "CRYPTO", "SECURITY", "SEED", "IV", "NONCE", "SIGNATURE", "SIG", "WIF":
		return hint | guarding
	case "SESSION", "SESS", "SESSDATA":
		return hint | guarding | setting
	case "KEYSTORE", "KEYPAIR", "KEYSET", "KEYTAB", "P12", "PFX", "PKCS12", "KUBECONFIG", "CODE", "LOGIN", "IDENT", "TICKET":
		return hint | setting
	case "WEBHOOK", "HOOK", "HEADER", "COOKIE", "RPC", "PING", "HEARTBEAT", "HEALTHCHECK", "SLACK", "DISCORD":
		return hint | carrier | setting
	case "BYPASS", "COMPASS", "ASKPASS", "OVERPASS", "MULTIPASS", "LOWPASS", "HIGHPASS", "SURPASS", "OLDPWD", "SECRETARY", "SECRETARIAT",
		"MONKEY", "DONKEY", "TURKEY", "HOCKEY", "JOCKEY", "WHISKEY", "TURNKEY", "VALKEY", "MISSKEY", "HOTKEY", "BASALT":
		return plain
	}
	return 0
}

func qualifierTraits(word string) trait {
	switch word {
	case "APP", "APPLICATION", "MASTER", "ADMIN", "ROOT", "CLIENT", "CONSUMER", "SERVER", "SHARED", "ENC", "SIGN", "DECRYPTION",
		"FERNET", "REFRESH", "BOT", "DEPLOY", "SUBSCRIPTION", "WRITE", "SECURE", "UNSEAL", "PERSONAL", "INGEST", "CRYPT":
		return guarding
	case "PUBLIC", "PUB", "PUBLISHABLE", "SITE":
		return public
	case "GPG", "PGP", "APT":
		return signer
	case "CACHE", "PARTITION", "SORT", "RANGE", "ROUTING", "BINDING", "FOREIGN", "UNIQUE", "INDEX", "SHARD", "SHARDING", "LOOKUP", "GROUP", "ORDER",
		"IDEMPOTENCY", "DEDUP", "OBJECT", "STATE", "QUEUE", "LOCK", "LEADER", "LABEL", "ANNOTATION", "TAG", "TOPOLOGY", "SELECTOR", "TAINT",
		"TOLERATION", "ROW", "COLUMN", "FIELD", "ATTRIBUTE", "ATTR", "PROPERTY", "CLAIM", "PARAM", "METADATA", "CONTEXT", "MESSAGE", "RECORD",
		"ISSUE", "PLAN", "TRANSLATION", "LOCALE", "SHORTCUT", "ESCAPE", "MODIFIER", "META", "TOGGLE", "PREFIX", "TEXT", "TITLE", "CONTENT", "TIME",
		"TIMESTAMP", "LEVEL", "EMAIL", "USERNAME", "ROLE", "INPUT", "OUTPUT", "RESULT", "FLAG", "FEATURE", "TEMPLATE", "DESTINATION":
		return data | setting
	case "PRIMARY", "PROJECT", "SPACE", "TENANT", "MODEL", "REDIS", "S3", "STORAGE", "CONFIG", "BASE":
		return data | variant
	case "EOS", "BOS", "EOT", "PAD", "UNK", "SEP", "CLS", "MASK", "STOP", "SPECIAL", "QUOTE", "NATIVE", "FASTCGI", "UWSGI", "CHANNEL":
		return reference | setting
	case "EXISTING", "PULL", "TLS", "K8S", "KUBERNETES", "FORGOT", "RESET", "CHANGE", "SUBJECT", "ALLOWED", "EXCLUDE", "EXCLUDED",
		"IGNORED", "REDACT", "REDACTED", "SENSITIVE", "FILTER", "KMS":
		return reference | setting
	case "OLD", "NEW", "PREVIOUS", "PREV", "CURRENT", "NEXT", "SECONDARY", "FALLBACK", "BACKUP", "PROD", "PRODUCTION", "DEV", "DEVELOPMENT",
		"STAGING", "TEST", "LIVE", "SANDBOX", "LOCAL", "RO", "RW", "READONLY", "V", "A", "B", "BASE64", "B64", "HEX", "PEM", "JSON", "RAW",
		"PLAIN", "PLAINTEXT", "ENCODED", "ENCRYPTED", "VALUE", "DATA", "STRING", "STR", "WORD", "PHRASE":
		return variant
	}
	return 0
}

func settingTraits(word string) trait {
	switch word {
	case "FILE", "FILENAME", "FILEPATH", "PATH", "DIR", "DIRECTORY", "FOLDER", "LOCATION":
		return location | setting
	case "COMMAND", "CMD", "HELPER", "SCRIPT", "PROCESS", "EXEC", "BIN", "SOCK", "SOCKET", "FD":
		return program | setting
	case "ID", "UID", "GUID", "UUID", "SID", "KID", "CID", "IDENTIFIER", "ARN", "NAME", "ALIAS", "REF", "VERSION", "REVISION", "REV", "COMMIT",
		"SHA", "MD", "HASH", "DIGEST", "CHECKSUM", "SUM", "INTEGRITY", "FINGERPRINT", "THUMBPRINT", "ETAG", "SERIAL", "ADDRESS", "ADDR", "MINT",
		"CONTRACT", "PROGRAM", "AUD", "AUDIENCE", "ISSUER", "ISS", "USER", "OWNER", "BUCKET", "HOST", "HOSTNAME", "DOMAIN", "RECIPIENT",
		"CERT", "CERTIFICATE", "CA", "CRT", "VERIFICATION", "TRACE", "PRICE", "SHEET", "BRANCH", "IMAGE":
		return identifier | setting
	case "MAX", "MIN", "MAXIMUM", "MINIMUM", "NUM", "NUMBER", "COUNT", "TOTAL", "PER", "LIMIT", "BUDGET", "QUOTA", "COST", "RATE", "SIZE", "LENGTH",
		"LEN", "BITS", "BYTES", "TTL", "TIMEOUT", "EXPIRY", "EXPIRE", "EXPIRATION", "EXP", "LIFETIME", "LIFESPAN", "LIFE", "DURATION", "AGE", "INTERVAL",
		"PERIOD", "VALIDITY", "WINDOW", "DELAY", "LEEWAY", "THRESHOLD", "ROUND", "ITERATION", "ATTEMPT", "RETRIES", "PORT", "SECOND", "SEC", "MS",
		"MINUTE", "HOUR", "DAY", "STRENGTH", "THROTTLE":
		return quantity | setting
	case "ENABLE", "ENABLED", "DISABLE", "DISABLED", "ALLOW", "USE", "REQUIRE", "REQUIRED", "SKIP", "NO", "IS", "HAS", "SHOW", "HIDE", "FORCE",
		"AUTO", "GENERATE", "RANDOM", "EMPTY", "ONETIME", "VERIFY", "VALIDATE", "CHECK", "CHECKING", "IGNORE", "INCLUDE", "WITH", "WITHOUT", "ASK",
		"PROMPT", "SAVE", "SEND", "LOG", "DEBUG", "ROTATE", "PRINT", "EXPOSE", "LOAD", "ACCEPT", "PERMIT", "REMEMBER", "STRICT":
		return toggle | setting
	case "URL", "URI", "ENDPOINT", "ROUTE", "LINK", "PAGE", "REDIRECT", "TYPE", "KIND", "MODE", "METHOD", "MECHANISM", "SCHEME", "PROTOCOL", "PROTO",
		"STRATEGY", "POLICY", "PROVIDER", "BACKEND", "DRIVER", "ENGINE", "ADAPTER", "PLUGIN", "CLASS", "HANDLER", "MANAGER", "STORE", "SOURCE",
		"VAULT", "RING", "KEYRING", "MOUNT", "VOLUME", "NAMESPACE", "REGION", "PROFILE", "TABLE", "COLLECTION", "TOPIC", "SCOPE", "REALM", "USAGE",
		"ALGORITHM", "ALGO", "ALG", "HASHER", "HASHING", "ENCODER", "ENCODING", "FORMAT", "CURVE", "CHARSET", "CHAR", "CHARACTER", "PATTERN", "REGEX",
		"REGEXP", "RULE", "REQUIREMENT", "COMPLEXITY", "VALIDATOR", "VALIDATION", "SUFFIX", "SEPARATOR", "DELIMITER", "CONVERTER", "SERIALIZER",
		"DESERIALIZER", "ROTATION", "CRON", "SCHEDULE", "ENV", "VAR", "VARIABLE", "PARAMETER", "QUERY", "HINT", "HELP", "PLACEHOLDER", "DESCRIPTION",
		"SYMBOL", "STATUS", "ACTION", "OPTION", "OPTS", "ARG", "TRANSPORT", "GRANT", "EXCHANGE", "SAMESITE", "PASSWORDLESS", "SECRETSMANAGER", "AT":
		return setting
	}
	return 0
}
