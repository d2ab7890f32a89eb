package policy

import "strings"

// A class is a set of kinds of byte.
type class uint8

const (
	lower class = 1 << iota
	upper
	digit

	letter = lower | upper
	alnum  = letter | digit
)

// classes is a table by byte, as a constant so that it costs nothing at start-up.
const classes = "" +
	"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
	"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x04\x04\x04\x04\x04\x04\x04\x04\x04\x04\x00\x00\x00\x00\x00\x00" +
	"\x00\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x00\x00\x00\x00\x00" +
	"\x00\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01"

func classOf(c byte) class {
	if int(c) < len(classes) {
		return class(classes[c])
	}
	return 0
}

// span returns how many of the first bytes of s are of a class or among extra.
func span(s string, c class, extra string) int {
	for i := range len(s) {
		if classOf(s[i])&c == 0 && strings.IndexByte(extra, s[i]) < 0 {
			return i
		}
	}
	return len(s)
}

// spanBack is span from the end.
func spanBack(s string, c class, extra string) int {
	for i := len(s) - 1; i >= 0; i-- {
		if classOf(s[i])&c == 0 && strings.IndexByte(extra, s[i]) < 0 {
			return len(s) - 1 - i
		}
	}
	return len(s)
}

func only(s string, c class, extra string) bool { return s != "" && span(s, c, extra) == len(s) }

func isHex(s string) bool { return only(s, digit, "abcdefABCDEF") }

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}

// anyOf reports whether test(s, word) holds for one of the words.
func anyOf(test func(s, word string) bool, s string, words ...string) bool {
	for _, word := range words {
		if test(s, word) {
			return true
		}
	}
	return false
}

func isSwitch(v string) bool {
	return len(v) <= 9 && anyOf(strings.EqualFold, v,
		"true", "false", "yes", "no", "on", "off", "enabled", "disabled", "none", "null", "nil", "undefined")
}

// isAmount accepts numbers, durations, sizes, dates and sums such as 60 * 60.
func isAmount(v string) bool {
	if v == "" || span(v, 0, "(-.") == len(v) || classOf(v[span(v, 0, "(-.")]) != digit {
		return false
	}
	for v != "" {
		v = v[span(v, digit, " .,:*/+-_()%"):]
		unit := span(v, letter, "")
		if v != "" && !anyOf(strings.EqualFold, strings.TrimRight(v[:unit], "sS"), "", "m", "h", "d", "w", "y", "k", "kb", "mb", "t", "z",
			"sec", "second", "min", "minute", "hr", "hour", "day", "week", "month", "year") || v != "" && unit == 0 {
			return false
		}
		v = v[unit:]
	}
	return true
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
	if anyOf(strings.HasPrefix, v, "/run/", "/etc/", "/var/", "/home/", "/root/", "/tmp/", "/opt/", "/usr/", "/mnt/", "/dev/", "/app/", "file:/", `C:\`) {
		return true
	}
	if !only(v, alnum, "/._-~@:${} ") {
		return false
	}
	if anyOf(strings.HasSuffix, v, ".pem", ".key", ".json", ".txt", ".crt", ".pub", ".p12", ".p8", ".pfx", ".jks", ".yml", ".yaml", ".env", ".asc", ".gpg") {
		return true
	}
	return anyOf(strings.HasPrefix, v, "/", "./", "../", "~/", "$HOME/", "${HOME}/") && len(v) > 2 && randomBytes(v) == 0 && !strings.Contains(v, " ")
}

// isAddress accepts URLs, and the names of things in a cloud or a secret store.
func isAddress(v string) bool {
	scheme := span(v, alnum, "+-.:")
	return scheme > 1 && strings.HasPrefix(v[scheme-1:], "://") || anyOf(strings.HasPrefix, v, "arn:", "urn:", "projects/", "alias/", "sqlite:")
}

// isPublicMaterial accepts public keys and certificates. Private ones are caught before this is asked.
func isPublicMaterial(v string) bool {
	return anyOf(strings.HasPrefix, v, "ssh-rsa ", "ssh-ed25519 ", "ecdsa-sha2-", "age1", "pk_live_", "pk_test_", "pk-lf-", "sb_publishable_", "phc_",
		"-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC KEY", "-----BEGIN RSA PUBLIC KEY", "-----BEGIN PGP PUBLIC KEY", "SHA256:", "sha256:") ||
		strings.Contains(v, " ssh-ed25519 AAAA") || strings.Contains(v, " ssh-rsa AAAA")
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
	return strings.ContainsAny(v, ".:/, ") && only(v, alnum, ".:/, _-{}[]'\"") && randomBytes(v) == 0
}
