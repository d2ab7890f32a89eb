package jsonmask

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// short maps the letter of an escape of two bytes to what it stands for.
var short = [256]byte{'"': '"', '\\': '\\', '/': '/', 'n': '\n', 't': '\t', 'r': '\r', 'b': '\b', 'f': '\f'}

// unescape returns text with each escape replaced by what it stands for, in buffer if that has room.
func unescape(buffer, text []byte) []byte {
	plain := slices.Grow(buffer[:0], len(text))[:len(text)]
	from, to := 0, 0
	for from < len(text) {
		// Source code has an escape every dozen bytes, too many for a call to find each. So
		// eight bytes are copied at a time, and kept as far as the first backslash.
		if from+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[from:])
			binary.LittleEndian.PutUint64(plain[to:], word)
			kept := beforeBackslash(word)
			from, to = from+kept, to+kept
			if kept == 8 {
				continue
			}
		}
		switch {
		case text[from] != '\\':
			plain[to] = text[from]
			from, to = from+1, to+1
		case from+1 < len(text) && short[text[from+1]] != 0:
			plain[to] = short[text[from+1]]
			from, to = from+2, to+1
		default:
			r, size := readEscape(text[from:])
			from, to = from+size, to+utf8.EncodeRune(plain[to:], r)
		}
	}
	return plain[:to]
}

// beforeBackslash returns how many of the eight bytes in word, the lowest first, come before a backslash.
func beforeBackslash(word uint64) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	word ^= '\\' * ones // a backslash becomes zero
	return bits.TrailingZeros64((word-ones)&^word&highBits) / 8
}

// readEscape reads the escape that text starts with. A backslash that starts none stands for itself.
func readEscape(text []byte) (r rune, size int) {
	if len(text) >= 2 && short[text[1]] != 0 {
		return rune(short[text[1]]), 2
	}
	first, ok := readUnit(text)
	if !ok {
		return '\\', 1
	}
	if !utf16.IsSurrogate(first) {
		return first, unitSize
	}
	second, _ := readUnit(text[unitSize:])
	if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
		return pair, 2 * unitSize
	}
	return utf8.RuneError, unitSize
}

const unitSize = len(`\u0000`)

func readUnit(text []byte) (rune, bool) {
	if len(text) < unitSize || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:unitSize]), 16, 16)
	return rune(unit), err == nil
}
