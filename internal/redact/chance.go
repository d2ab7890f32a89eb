package redact

import (
	"iter"
	"strings"
)

const (
	longestWord   = 15 // letters, of a word that people use
	longestNumber = 5  // digits, of a port, a year or a count
	longestSuffix = 2  // digits after a word, as in "api03"
)

// randomBytes yields the index of each byte that looks generated and not written by a person. Of
// "sk-ant-api03-Xk29fQz", those are the last seven. Punctuation never counts.
func randomBytes(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for start := 0; start < len(text); {
			end := start + span(text[start:], isAlnum)
			random := end > start && !isOrdinaryWord(text[start:end])
			if end == start {
				end++
				repeats := start > 0 && text[start] == text[start-1]
				random = !isPrintable(text[start]) && !repeats
			}
			for i := start; random && i < end; i++ {
				if !yield(i) {
					return
				}
			}
			start = end
		}
	}
}

// randomness counts the random bytes of a text.
func randomness(text string) (count int) {
	for range randomBytes(text) {
		count++
	}
	return count
}

// isOrdinaryWord matches "live", "Bearer", "BEGIN", "oauth2" and "5432".
func isOrdinaryWord(word string) bool {
	letters := span(word, isUpper)
	if letters <= 1 {
		letters += span(word[letters:], isLower)
	}
	digits := span(word[letters:], isDigit)
	switch {
	case letters+digits < len(word):
		return false
	case letters == 0:
		return digits <= longestNumber
	}
	return letters <= longestWord && digits <= longestSuffix
}

// Unmistakable reports whether a value cannot occur by chance, so that a text which holds it must
// have it from the secret. "x7Kp2mQ9" cannot. "hunter2", "shop_production" and "20260304" can.
func Unmistakable(value string) bool {
	value = trim(value)
	digits, letters := count(value, isDigit), count(value, isLetter)
	switch {
	case !Maskable(value):
		return false
	case digits == len(value): // timestamps and ids have up to 19 digits
		return digits >= 20
	case count(value, isHex) == len(value): // a log can hold a great many hashes
		return len(value) >= 12
	case randomness(value) >= 8:
		return true
	case letters > 0 && digits > 0: // "Tr0ub4&3", "test-secret-123"
		symbols := len(value) - count(value, isToken) - strings.Count(value, ".")
		return len(value) >= 12 || len(value) >= 8 && symbols > 0
	}
	return len(value) >= 24
}

// span returns how many bytes at the start of text are of a class.
func span[T string | []byte](text T, class func(byte) bool) int {
	n := 0
	for n < len(text) && class(text[n]) {
		n++
	}
	return n
}

func count(text string, class func(byte) bool) (n int) {
	for i := range len(text) {
		if class(text[i]) {
			n++
		}
	}
	return n
}

func isDigit(c byte) bool     { return '0' <= c && c <= '9' }
func isLower(c byte) bool     { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool     { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool    { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool     { return isLetter(c) || isDigit(c) }
func isHex(c byte) bool       { return isDigit(c) || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }
func isPrintable(c byte) bool { return ' ' <= c && c <= '~' || c == '\t' || c == '\n' || c == '\r' }

// isToken matches the characters of base64, in either alphabet.
func isToken(c byte) bool { return tokenBytes[c] }

// tokenBytes is a table because the end of every line of output is looked up in it.
var tokenBytes = [256]bool{
	'A': true, 'B': true, 'C': true, 'D': true, 'E': true, 'F': true, 'G': true, 'H': true, 'I': true,
	'J': true, 'K': true, 'L': true, 'M': true, 'N': true, 'O': true, 'P': true, 'Q': true, 'R': true,
	'S': true, 'T': true, 'U': true, 'V': true, 'W': true, 'X': true, 'Y': true, 'Z': true,
	'a': true, 'b': true, 'c': true, 'd': true, 'e': true, 'f': true, 'g': true, 'h': true, 'i': true,
	'j': true, 'k': true, 'l': true, 'm': true, 'n': true, 'o': true, 'p': true, 'q': true, 'r': true,
	's': true, 't': true, 'u': true, 'v': true, 'w': true, 'x': true, 'y': true, 'z': true,
	'0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true, '8': true, '9': true,
	'+': true, '/': true, '-': true, '_': true, '=': true,
}
