// Package jsonmask masks secrets in a JSON text and keeps it valid.
//
// Masking the bytes as they stand would miss a value that the encoder has escaped in
// its own way, and could cut an escape in two. So the text is searched with its
// escapes undone, and each match is traced back. All other bytes stay as they were.
package jsonmask

import (
	"bytes"
	"encoding/json"
	"strconv"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"entry/internal/redact"
)

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Mask returns text with labels in place of what m finds, and the names in those labels.
// With no names, the result is text itself. Text that is not JSON is masked too.
func Mask(m *redact.Matcher, text []byte) (masked []byte, names []string) {
	plain := scratch.Get().(*[]byte)
	defer scratch.Put(plain)
	*plain = unescape((*plain)[:0], text)
	matches := m.Find(*plain)
	if len(matches) == 0 {
		return text, nil
	}

	isValid := sync.OnceValue(func() bool { return json.Valid(text) })
	masked = make([]byte, 0, len(text))
	at, copied := cursor{text: text, opened: -1}, 0
	for _, match := range matches {
		at.advance(match.Start, false)
		start := at
		at.advance(match.End, true)
		from, to := max(start.raw, copied), at.raw
		if from >= to {
			continue
		}
		label := quote(redact.Label(match.Name))
		bare := label[1 : len(label)-1]
		var replacement []byte
		switch {
		case start.opened >= 0 && at.opened == start.opened:
			if start.mustStay(text[from:to]) {
				continue
			}
			from, to = wholeRunes(text, copied, from, to)
			replacement = bare
		case !isValid():
			replacement = bare
		case len(bytes.Trim(text[from:to], numberBytes)) == 0:
			from = max(copied, len(bytes.TrimRight(text[:from], numberBytes)))
			to = len(text) - len(bytes.TrimLeft(text[to:], numberBytes))
			replacement = label
		default:
			replacement = maskStrings(text[from:to], start.opened >= 0, bare)
		}
		masked = append(append(masked, text[copied:from]...), replacement...)
		copied = to
		names = append(names, match.Name)
	}
	if names == nil {
		return text, nil
	}
	return append(masked, text[copied:]...), names
}

const numberBytes = "0123456789+-.eE"

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

// wholeRunes widens a span so that it splits no character. It stays at or after floor.
func wholeRunes(text []byte, floor, from, to int) (int, int) {
	for from > floor && !utf8.RuneStart(text[from]) && text[from-1] >= utf8.RuneSelf {
		from--
	}
	for to < len(text) && !utf8.RuneStart(text[to]) {
		to++
	}
	return from, to
}

// maskStrings handles a secret that is itself JSON, and has become part of the structure.
// Each of its strings gets the label, and what stands between them stays.
func maskStrings(span []byte, inString bool, label []byte) (masked []byte) {
	labelled := false
	for i := 0; i < len(span); i++ {
		switch {
		case span[i] == '"':
			inString, labelled = !inString, false
			masked = append(masked, '"')
		case !inString:
			masked = append(masked, span[i])
		case !labelled:
			labelled = true
			masked = append(masked, label...)
		}
		if span[i] == '\\' {
			i++
		}
	}
	return masked
}

// unescape appends text with each escape replaced by what it stands for.
func unescape(plain, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(plain, text...)
		}
		r, size := readEscape(text[i:])
		plain = utf8.AppendRune(append(plain, text[:i]...), r)
		text = text[i+size:]
	}
}

// readEscape reads the escape that text starts with. A backslash that starts none stands for itself.
func readEscape(text []byte) (r rune, size int) {
	if len(text) < 2 {
		return '\\', 1
	}
	switch text[1] {
	case '"', '\\', '/':
		return rune(text[1]), 2
	case 'n':
		return '\n', 2
	case 't':
		return '\t', 2
	case 'r':
		return '\r', 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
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
