package policy

import (
	"slices"
	"strings"
)

// A class is a set of kinds of byte.
type class uint8

const (
	lower class = 1 << iota
	upper
	digit
	joiner  // _ and -
	trigger // where a rule of find starts

	letter = lower | upper
	alnum  = letter | digit
)

// classes is a table by byte.
var classes = [256]class{
	'0': digit, digit, digit, digit, digit, digit, digit, digit, digit, digit,
	'_': joiner, '-': joiner,
	':': trigger, '=': trigger, '>': trigger, ',': trigger, '@': trigger, '$': trigger, '{': trigger,
	'A': upper, upper, upper, upper, upper, upper, upper, upper, upper, upper, upper, upper, upper,
	upper, upper, upper, upper, upper, upper, upper, upper, upper, upper, upper, upper, upper,
	'a': lower, lower, lower, lower, lower, lower, lower, lower, lower, lower, lower, lower, lower,
	lower, lower, lower, lower, lower, lower, lower, lower, lower, lower, lower, lower, lower,
}

func classOf(c byte) class { return classes[c] }

func among(c byte, set string) bool {
	for i := range len(set) {
		if set[i] == c {
			return true
		}
	}
	return false
}

// span returns how many of the first bytes of s are of a class or among extra.
func span(s string, c class, extra string) int {
	for i := range len(s) {
		if classOf(s[i])&c == 0 && !among(s[i], extra) {
			return i
		}
	}
	return len(s)
}

// spanBack is span from the end.
func spanBack(s string, c class, extra string) int {
	for i := len(s) - 1; i >= 0; i-- {
		if classOf(s[i])&c == 0 && !among(s[i], extra) {
			return len(s) - 1 - i
		}
	}
	return len(s)
}

func only(s string, c class, extra string) bool { return s != "" && span(s, c, extra) == len(s) }

func isHex(s string) bool { return only(s, digit, "abcdefABCDEF") }

// The tests below compare one byte first, which is what makes them quick.

func startsWith(s string, prefixes ...string) bool {
	for _, p := range prefixes {
		if len(s) >= len(p) && s[0] == p[0] && s[:len(p)] == p {
			return true
		}
	}
	return false
}

func endsWith(s string, suffixes ...string) bool {
	for _, p := range suffixes {
		if at := len(s) - len(p); at >= 0 && s[at] == p[0] && s[at:] == p {
			return true
		}
	}
	return false
}

func endsWithFold(s string, suffixes ...string) bool {
	for _, p := range suffixes {
		if at := len(s) - len(p); at >= 0 && s[at]|0x20 == p[0]|0x20 && strings.EqualFold(s[at:], p) {
			return true
		}
	}
	return false
}

func hasPrefixFold(s, prefix string) bool { return isAnyOf(s[:min(len(s), len(prefix))], prefix) }

// isAnyOf ignores letter case.
func isAnyOf(s string, words ...string) bool {
	for _, word := range words {
		if len(s) == len(word) && s[0]|0x20 == word[0]|0x20 && strings.EqualFold(s, word) {
			return true
		}
	}
	return false
}

func holdsAnyOf(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// cutAtAny cuts s at the first of some punctuation marks.
func cutAtAny(s, chars string) string {
	for i := range len(s) {
		if classOf(s[i])&alnum == 0 && among(s[i], chars) {
			return s[:i]
		}
	}
	return s
}
