package policy

// traitsOf knows the words of names, in upper case and in the singular. As a switch, the
// vocabulary costs a start nothing, and the compiler refuses a word that is listed twice.
func traitsOf(word string) trait {
	switch word {
	case "PASSWORD", "PASSWD", "PSW", "PSWD", "PASSW", "PASSWRD", "PASWORD", "PASSPHRASE", "PASSCODE", "PINCODE",
		"PSK", "MNEMONIC", "SENHA", "CONTRASENA", "PASSWORT", "KENNWORT", "WACHTWOORD", "HASLO", "HESLO", "JELSZO",
		"PAROL", "PAROLA", "SIFRE", "LOSENORD", "SALASANA", "MOTDEPASSE", "AUTHTOK":
		return password
	case "PASS", "PWD", "PW", "PASSKEY", "HTPASSWD", "PAS", "PASSE", "MDP", "CLAVE":
		return password | loose
	case "PIN":
		return password | loose | quantity
	case "SECRET", "SECRECT", "SECERT", "SCERET", "SECERET", "SECRETE", "SERCET", "SECRETO", "SECRETA", "SEGREDO":
		return secretWord
	case "PEPPER", "AUTHORIZATION", "SAS":
		return secretWord | loose
	case "SALT":
		return secretWord | loose | quantity
	case "TOKEN", "PAT", "BEARER", "TKN", "MACAROON":
		return token
	case "KEY", "CHAVE", "LLAVE":
		return key
	case "DSN", "CONNECTIONSTRING", "CONNSTR", "CONNSTRING":
		return connection
	case "CREDENTIAL", "CRED":
		return credential | guarding
	case "AUTH", "KEYSTORE", "KEYTAB", "P12", "PFX", "PKCS12":
		return credential | guarding | setting
	case "API", "JWT", "HMAC", "LICENSE", "LICENCE", "PRIVATE", "PRIV", "SIGNING", "ENCRYPTION", "ENCRYPT", "CIPHER",
		"AES", "OAUTH", "OTP", "TOTP", "MFA", "SK", "AK", "ACCESS", "CRYPTO", "SECURITY", "SEED", "IV", "NONCE",
		"SIGNATURE", "SIG", "WIF", "CSRF", "XSRF", "RECOVERY":
		return hint | guarding
	case "WALLET", "SIGNER", "DEPLOYER", "PK":
		return hint | wallet
	case "SESSION", "SESS", "SESSDATA":
		return hint | guarding | whose | setting
	case "KEYPAIR", "KEYSET", "KUBECONFIG", "LOGIN", "IDENT", "TICKET":
		return hint | setting
	case "CODE":
		return hint | whose | setting
	case "COOKIE", "WEBHOOK":
		return hint | carrier | whose | setting
	case "HOOK", "HEADER", "RPC", "PING", "HEARTBEAT", "HEALTHCHECK", "SLACK", "DISCORD":
		return hint | carrier | setting
	case "BYPASS", "COMPASS", "ASKPASS", "OVERPASS", "MULTIPASS", "LOWPASS", "HIGHPASS", "SURPASS", "OLDPWD",
		"SECRETARY", "SECRETARIAT", "MONKEY", "DONKEY", "TURKEY", "HOCKEY", "JOCKEY", "WHISKEY", "TURNKEY", "VALKEY",
		"MISSKEY", "HOTKEY", "BASALT":
		return plain
	case "APP", "APPLICATION", "MASTER", "ADMIN", "ROOT", "CONSUMER", "SHARED", "ENC", "SIGN", "DECRYPTION", "FERNET",
		"REFRESH", "BOT", "DEPLOY", "SUBSCRIPTION", "WRITE", "SECURE", "UNSEAL", "PERSONAL", "INGEST", "CRYPT",
		"STREAM", "MACHINE":
		return guarding
	case "CLIENT":
		return guarding | noun
	case "SERVER", "SERVICE":
		return guarding | whose | setting
	case "VAULT":
		return guarding | setting
	case "CONNECTION", "CONN":
		return link | setting
	case "STRING", "STR":
		return text | variant
	case "PUBLIC", "PUB", "PUBLISHABLE":
		return public
	case "SITE":
		return public | noun
	case "GPG", "PGP", "APT":
		return signer
	case "CACHE", "PARTITION", "SORT", "RANGE", "ROUTING", "BINDING", "FOREIGN", "UNIQUE", "INDEX", "SHARD",
		"SHARDING", "LOOKUP", "GROUP", "ORDER", "IDEMPOTENCY", "DEDUP", "OBJECT", "STATE", "QUEUE", "LOCK", "LEADER",
		"LABEL", "ANNOTATION", "TAG", "TOPOLOGY", "SELECTOR", "TAINT", "TOLERATION", "ROW", "COLUMN", "FIELD",
		"ATTRIBUTE", "ATTR", "PROPERTY", "CLAIM", "PARAM", "METADATA", "CONTEXT", "MESSAGE", "RECORD", "ISSUE",
		"PLAN", "TRANSLATION", "LOCALE", "SHORTCUT", "ESCAPE", "MODIFIER", "META", "TOGGLE", "PREFIX", "TEXT",
		"TITLE", "CONTENT", "TIME", "TIMESTAMP", "LEVEL", "USERNAME", "INPUT", "OUTPUT", "RESULT", "FLAG", "FEATURE",
		"TEMPLATE", "DESTINATION", "STEP", "JOB", "TASK", "WORKFLOW", "EXPERIMENT", "METRIC", "THEME", "SETTING",
		"LIST", "MAP", "JOIN", "KMS", "RESOURCE", "ENTITY", "ITEM", "LANGUAGE", "LANG", "SEARCH", "BUILD", "TRIGGER",
		"LOCALSTORAGE", "CATEGORY", "COUNTRY", "DATE", "STAGE", "PIPELINE", "EVENT", "BLOB", "PRESS", "ODBC",
		"PROJECT", "SPACE", "MODEL", "STORAGE", "CONFIG", "DEFINITION", "MODULE", "CART", "I18N":
		return data | setting
	case "EMAIL", "ROLE":
		return data | whose | setting
	case "PRIMARY", "REDIS", "S3", "BASE", "DEFAULT", "DATA":
		return data | variant
	case "EOS", "BOS", "EOT", "PAD", "UNK", "SEP", "CLS", "MASK", "STOP", "SPECIAL", "QUOTE", "NATIVE", "GAS",
		"REWARD", "SUPPORTED", "GPIO", "START", "END", "CHUNK":
		return lexical | setting
	case "EXISTING", "PULL", "TLS", "K8S", "KUBERNETES":
		return object | setting
	case "CERT", "CERTIFICATE", "CA", "CRT":
		return object | identifier | setting
	case "FORGOT", "RESET", "CHANGE", "UPDATE", "SUBJECT", "FASTCGI", "UWSGI":
		return flow | setting
	case "ERROR", "ERR", "MSG", "INVALID", "WRONG", "MISSING", "EXPIRED":
		return message | setting
	case "ALLOWED", "EXCLUDE", "EXCLUDED", "IGNORED", "REDACT", "REDACTED", "SENSITIVE", "FILTER", "MASKED", "SCRUB",
		"HIDDEN":
		return listing | setting
	case "REQUIRED":
		return listing | toggle | setting
	case "OLD", "NEW", "PREVIOUS", "PREV", "CURRENT", "NEXT", "SECONDARY", "FALLBACK", "BACKUP", "PROD", "PRODUCTION",
		"DEV", "DEVELOPMENT", "STAGING", "TEST", "LIVE", "SANDBOX", "LOCAL", "RO", "RW", "READONLY", "V", "A", "B",
		"BASE64", "B64", "HEX", "PEM", "JSON", "RAW", "PLAIN", "PLAINTEXT", "ENCODED", "ENCRYPTED", "VALUE", "WORD",
		"PHRASE":
		return variant
	case "FILE", "FILENAME", "FILEPATH", "PATH", "DIR", "DIRECTORY", "FOLDER", "LOCATION":
		return location | setting
	case "COMMAND", "CMD", "HELPER", "SCRIPT", "PROCESS", "EXEC", "BIN", "SOCK", "SOCKET", "FD":
		return program | setting
	case "ID", "UID", "GUID", "UUID", "SID", "KID", "CID", "IDENTIFIER", "ARN", "REF", "VERSION", "REVISION", "REV",
		"COMMIT", "SHA", "MD", "HASH", "DIGEST", "CHECKSUM", "SUM", "INTEGRITY", "FINGERPRINT", "THUMBPRINT", "ETAG",
		"SERIAL", "ADDRESS", "ADDR", "MINT", "CONTRACT", "PROGRAM", "AUD", "AUDIENCE", "ISSUER", "ISS", "RECIPIENT",
		"ACCESSOR", "DID", "IDENTITY", "RELEASE", "GENESIS", "CSUM":
		return identifier | setting
	case "ACCOUNT", "USER", "OWNER", "TENANT":
		return noun | whose | setting
	case "NAME", "ALIAS", "BUCKET", "HOST", "HOSTNAME", "DOMAIN", "VERIFICATION", "TRACE", "PRICE", "BRANCH", "IMAGE",
		"SHEET", "SPREADSHEET", "DRIVE", "GDRIVE", "DOC", "PLAYLIST", "CALENDAR", "CHANNEL", "ORG", "ORGANIZATION",
		"CLUSTER", "ZONE", "POOL", "PEER", "CONTAINER", "VOICE", "SCHEMA", "SUBNET", "GUILD", "TREASURY", "INSTANCE",
		"MARKET", "ARTIST", "ALBUM", "VIDEO", "FEED", "LOGO", "ICON":
		return noun | setting
	case "MAX", "MIN", "MAXIMUM", "MINIMUM", "NUM", "NUMBER", "COUNT", "TOTAL", "PER", "LIMIT", "BUDGET", "QUOTA",
		"COST", "RATE", "SIZE", "LENGTH", "LEN", "BITS", "BYTES", "TTL", "TIMEOUT", "EXPIRY", "EXPIRE", "EXPIRATION",
		"EXP", "LIFETIME", "LIFESPAN", "LIFE", "DURATION", "AGE", "INTERVAL", "PERIOD", "VALIDITY", "WINDOW", "DELAY",
		"LEEWAY", "THRESHOLD", "ROUND", "ITERATION", "ATTEMPT", "RETRIES", "PORT", "SECOND", "SEC", "MS", "MINUTE",
		"HOUR", "DAY", "STRENGTH", "THROTTLE", "BCRYPT":
		return quantity | setting
	case "TWO", "ENABLE", "ENABLED", "DISABLE", "DISABLED", "ALLOW", "USE", "REQUIRE", "SKIP", "NO", "IS", "HAS",
		"SHOW", "HIDE", "FORCE", "AUTO", "GENERATE", "RANDOM", "EMPTY", "ONETIME", "VERIFY", "VALIDATE", "CHECK",
		"CHECKING", "IGNORE", "INCLUDE", "WITH", "WITHOUT", "ASK", "PROMPT", "SAVE", "SEND", "LOG", "DEBUG", "ROTATE",
		"PRINT", "EXPOSE", "LOAD", "ACCEPT", "PERMIT", "REMEMBER", "STRICT":
		return toggle | setting
	case "URL", "URI", "ENDPOINT", "ROUTE", "LINK", "PAGE", "REDIRECT", "TYPE", "KIND", "MODE", "METHOD", "MECHANISM",
		"SCHEME", "PROTOCOL", "PROTO", "STRATEGY", "POLICY", "PROVIDER", "BACKEND", "DRIVER", "ENGINE", "ADAPTER",
		"PLUGIN", "CLASS", "HANDLER", "MANAGER", "STORE", "SOURCE", "RING", "KEYRING", "MOUNT", "VOLUME", "NAMESPACE",
		"REGION", "PROFILE", "TABLE", "COLLECTION", "TOPIC", "SCOPE", "REALM", "USAGE", "ALGORITHM", "ALGO", "ALG",
		"HASHER", "HASHING", "ENCODER", "ENCODING", "FORMAT", "CURVE", "CHARSET", "CHAR", "CHARACTER", "PATTERN",
		"REGEX", "REGEXP", "RULE", "REQUIREMENT", "COMPLEXITY", "VALIDATOR", "VALIDATION", "SUFFIX", "SEPARATOR",
		"DELIMITER", "CONVERTER", "SERIALIZER", "DESERIALIZER", "ROTATION", "CRON", "SCHEDULE", "ENV", "VAR",
		"VARIABLE", "PARAMETER", "QUERY", "HINT", "HELP", "PLACEHOLDER", "DESCRIPTION", "SYMBOL", "STATUS", "ACTION",
		"OPTION", "OPTS", "ARG", "TRANSPORT", "GRANT", "EXCHANGE", "SAMESITE", "PASSWORDLESS", "SECRETSMANAGER", "AT",
		"SCANNING", "SCAN", "DETECTION", "CHECKER", "GENERATOR", "LESS", "SYNC", "SUPPLY", "DECIMAL":
		return setting
	}
	return 0
}
