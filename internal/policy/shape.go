package policy

import "strings"

func isSwitch(v string) bool {
	return len(v) <= 9 && isAnyOf(v,
		"true", "false", "yes", "no", "on", "off", "enabled", "disabled", "none", "null", "nil", "undefined")
}

// isAmount accepts numbers, durations, sizes, dates and sums such as 60 * 60.
func isAmount(v string) bool {
	if v == "" || span(v, 0, "(-.") == len(v) || classOf(v[span(v, 0, "(-.")]) != digit {
		return false
	}
	for {
		v = v[span(v, digit, " .,:*/+-_()%"):]
		if v == "" {
			return true
		}
		unit := v[:span(v, letter, "")]
		if !isAnyOf(unit, "s", "m", "h", "d", "w", "y", "k", "kb", "mb", "ms", "t", "z") &&
			!isAnyOf(strings.TrimSuffix(unit, "s"), "sec", "second", "min", "minute", "hr", "hour", "day", "week", "month", "year") {
			return false
		}
		v = v[len(unit):]
	}
}

// isPlaceholder accepts what stands for a value that is filled in later: ${NAME}, {{ name }}, <name>, ***.
func isPlaceholder(v string) bool {
	if len(v) < 2 {
		return false
	}
	switch first, last := v[:2], v[len(v)-1]; {
	case first == "${" && last == '}', first == "$(" && last == ')', first == "{{" && last == '}', v[0] == '{' && last == '}', v[0] == '<' && last == '>':
		return only(v[1:len(v)-1], alnum, "{}(_-./| ") && randomBytes(v) == 0
	case v[0] == '$':
		return only(v[1:], upper|digit, "_") && classOf(v[1]) == upper && (strings.Contains(v, "_") || readName(v).kind != 0)
	}
	return v == "%s" || only(v, 0, "*")
}

func isPath(v string) bool {
	switch {
	case len(v) < 3:
		return false
	case v[0] != '/' && v[0] != '.' && v[0] != '~' && v[0] != '$':
		return startsWith(v, "file:/", `C:\`, "id_rsa", "id_ed25519", "id_ecdsa") || strings.IndexByte(v[max(0, len(v)-5):], '.') >= 0 && hasKeyExtension(v)
	case startsWith(v, "/run/", "/etc/", "/var/", "/home/", "/root/", "/tmp/", "/opt/", "/usr/", "/mnt/", "/dev/", "/app/", "/Users/"), hasKeyExtension(v):
		return true
	case !startsWith(v, "/", "./", "../", "~/", "$HOME/", "${HOME}/") || !only(v, alnum|joiner, "/.~@:${}"):
		return false
	}
	// Base64 starts with a slash now and then, but has capitals and no dots.
	return only(v, lower|digit|joiner, "/.~") && strings.Count(v, "/") > 1 || randomBytes(v) == 0 && !mayBeBase64(v)
}

func hasKeyExtension(v string) bool {
	return endsWith(v, ".pem", ".key", ".json", ".txt", ".crt", ".pub", ".p12", ".p8", ".pfx", ".jks", ".yml", ".yaml", ".env", ".asc", ".gpg") &&
		only(v, alnum|joiner, "/.~@:${}% ")
}

// isAddress accepts URLs, and the names of things in a cloud or a secret store.
func isAddress(v string) bool {
	head := v[:min(len(v), 34)]
	if strings.IndexByte(head, ':') < 0 {
		return startsWith(v, "projects/", "alias/")
	}
	scheme := span(head, alnum, "+-.:")
	return scheme > 1 && strings.HasPrefix(v[scheme-1:], "://") || startsWith(v, "arn:", "urn:", "projects/", "alias/", "sqlite:")
}

// isPublicMaterial accepts public keys and certificates.
func isPublicMaterial(v string) bool {
	if len(v) < shortestToken {
		return false
	}
	return startsWith(v, "ssh-rsa ", "ssh-ed25519 ", "ecdsa-sha2-", "age1", "pk_live_", "pk_test_", "pk-lf-", "sb_publishable_", "phc_",
		"-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC KEY", "-----BEGIN RSA PUBLIC KEY", "-----BEGIN PGP PUBLIC KEY", "SHA256:", "sha256:",
		// The same armour in base64, and a public key in DER.
		"LS0tLS1CRUdJTiBDRVJU", "LS0tLS1CRUdJTiBQVUJM", "MIIBIjANBgkq", "MFkwEwYHKoZI",
		// Armour in hex, and addresses in Bech32.
		"2d2d2d2d2d424547494e2043", "bc1p", "bc1q", "npub1", "cosmos1", "addr1") ||
		endsWith(v, ".apps.googleusercontent.com") || len(v) > 80 && holdsAnyOf(v, " ssh-ed25519 AAAA", " ssh-rsa AAAA")
}

// isFingerprints accepts one or more OpenPGP key ids.
func isFingerprints(v string) bool {
	for id := range strings.FieldsSeq(v) {
		id = strings.TrimPrefix(strings.TrimSuffix(id, ","), "0x")
		if !isHex(id) || len(id) != 40 && len(id) != 16 && len(id) != 8 && len(id) != 4 {
			return false
		}
	}
	return true
}

// isStructured accepts words that punctuation joins: a.class.Name, a:key, a/path, a,list, or a sentence.
func isStructured(v string) bool {
	return strings.ContainsAny(v, ".:/, ") && only(v, alnum, ".:/, _-{}[]'\"") && !mayBeBase64(v) && randomBytes(v) == 0
}

func mayBeBase64(v string) bool {
	return len(v) >= 20 && only(v, alnum, "/") && !only(v, lower|digit, "/")
}

// isLoginList accepts a list that starts with user:password.
func isLoginList(v string) bool {
	user, rest, _ := strings.Cut(v, ":")
	password := cutAtAny(rest, ":, ")
	return only(user, alnum, "_.@-") && password != "" && password[0] != '/' && !only(password, digit, "") && user != "arn" && user != "system" && user != "User"
}

// isHostWithPassword accepts host:port:user:password, as proxy lists and some Redis clients have it.
func isHostWithPassword(v string) bool {
	if len(v) < shortestToken || strings.Count(v, ":") != 3 {
		return false
	}
	host, rest, _ := strings.Cut(v, ":")
	port, rest, _ := strings.Cut(rest, ":")
	user, password, _ := strings.Cut(rest, ":")
	return only(host, alnum, ".-") && len(port) >= 2 && len(port) <= 5 && only(port, digit, "") && only(user, alnum, "_-") && !isAmount(password) && isPasswordLike(password)
}

// isLogin accepts user:password.
func isLogin(v string) bool {
	user, password, found := strings.Cut(v, ":")
	return found && only(user, alnum, "_.@-") && !strings.ContainsAny(password, ":/,.") && !isAmount(password) && isPasswordLike(password) &&
		!isAnyOf(user, "sha1", "sha256", "sha512", "md5")
}

func isHostAndPort(v string) bool {
	host, port, _ := strings.Cut(v, ":")
	return only(host, lower|digit|joiner, ".") && len(port) >= 2 && len(port) <= 5 && only(port, digit, "")
}

func isDomain(v string) bool {
	return endsWith(v, ".com", ".net", ".org", ".io", ".co", ".dev", ".app", ".ai", ".cloud") && only(v, lower|digit, ".-")
}

// isAlgorithm accepts the ways to store a password.
func isAlgorithm(v string) bool {
	return isAnyOf(v, "md5", "sha1", "sha256", "sha512", "bcrypt", "scrypt", "argon2", "argon2i", "argon2id", "pbkdf2", "scram-sha-256", "plain")
}

// isContract accepts an address on Ethereum.
func isContract(v string) bool { return len(v) == 42 && startsWith(v, "0x") && isHex(v[2:]) }

// isBase58ID accepts an address on Solana and a hash in IPFS.
func isBase58ID(v string) bool {
	return (len(v) == 43 || len(v) == 44 || len(v) == 46 && startsWith(v, "Qm")) && only(v, alnum, "") && !strings.ContainsAny(v, "0OIl")
}

// isResourceID accepts a list that starts with an id of AWS, such as sg-HEX, or of a SendGrid template.
func isResourceID(v string) bool {
	kind, id, _ := strings.Cut(cutAtAny(v, ", "), "-")
	return only(kind, lower, "") && isHex(id) && (len(id) == 17 || len(id) == 32 && kind == "d")
}

// isSeedPhrase accepts 12 to 24 short words, as BIP 39 makes them.
func isSeedPhrase(v string) bool {
	words := strings.Count(v, " ") + 1
	return words >= 12 && words <= 24 && words%3 == 0 && len(v) <= 9*words && only(v, lower, " ") && !holdsAnyOf(v, " the ", " a ", " to ", " is ")
}

// isByteArray accepts a key written as a JSON list of at least 32 numbers.
func isByteArray(v string) bool {
	return v[0] == '[' && strings.Count(v, ",") >= 31 && only(v, digit, "[], ")
}

// isWords accepts a short name that does not call itself a secret.
func isWords(v string) bool {
	return len(v) <= shortestToken && only(v, lower|joiner, "") && readName(v).kind == 0
}
