package redact

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf16"
)

// minLine is the length from which a line of a multi-line value is masked on its own.
const minLine = 16

// forms returns the ways in which programs print a maskable value. None starts
// with a blank, so the end of a prompt or a line is not held back for that.
func forms(value string) []string {
	value = strings.Trim(value, blanks)
	all := appendBase64([]string{value}, value)
	if strings.IndexFunc(value, func(r rune) bool { return !isPlain(r) }) >= 0 {
		all = appendPercent(appendQuoted(all, value), value)
	}
	if strings.Contains(value, "\n") {
		all = append(all, strings.ReplaceAll(value, "\n", "\r\n"))
		for line := range strings.Lines(value) {
			line = strings.Trim(line, blanks)
			armour := strings.HasPrefix(line, "-----") && strings.HasSuffix(line, "-----")
			if len(line) >= minLine && !armour && Maskable(line) {
				all = append(all, line)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// isPlain reports whether every encoder leaves r alone.
func isPlain(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
}

// appendBase64 adds, for each alignment, the characters that depend on value
// alone, and those with the padding of a text that ends in value.
func appendBase64(all []string, value string) []string {
	for lead := range 3 {
		text := base64.StdEncoding.EncodeToString([]byte("\x00\x00"[:lead] + value))
		first, end := (lead*8+5)/6, (lead+len(value))*8/6
		for _, text := range []string{text, strings.ReplaceAll(strings.ReplaceAll(text, "+", "-"), "/", "_")} {
			all = append(all, text[first:end], text[first:])
		}
		if lead > 0 {
			continue
		}
		for _, columns := range []int{64, 76} { // openssl base64, and base64
			if end > columns {
				all = append(all, wrap(text[:end], columns, "\n"), wrap(text[:end], columns, "\r\n"))
			}
		}
	}
	return all
}

func wrap(text string, columns int, newline string) string {
	var lines []string
	for ; len(text) > columns; text = text[columns:] {
		lines = append(lines, text[:columns])
	}
	return strings.Join(append(lines, text), newline)
}

const lowerHex, upperHex = "0123456789abcdef", "0123456789ABCDEF"

// appendPercent adds the percent-encodings, which differ in what they leave alone.
func appendPercent(all []string, value string) []string {
	for _, style := range []struct{ kept, space, hex string }{
		{"~", "%20", upperHex},                 // RFC 3986
		{"~", "+", upperHex},                   // Go's QueryEscape, Python's urlencode
		{"~", "%20", lowerHex},                 // curl
		{"~", "+", lowerHex},                   // curl --data-urlencode
		{"", "+", upperHex},                    // PHP's urlencode
		{"*", "+", upperHex},                   // URLSearchParams, Java
		{"~/", "%20", upperHex},                // Python's quote
		{"~!*'()", "%20", upperHex},            // encodeURIComponent
		{"~!*'();/?:@&=+$,#", "%20", upperHex}, // encodeURI
		{"~$&+=:@", "%20", upperHex},           // Go's PathEscape
		{"~$&+,;=", "%20", upperHex},           // the password of a URL in Go
		{"~!$%&'()*+,", "%20", upperHex},       // the password of a URL in JavaScript
	} {
		text := make([]byte, 0, len(value)+16)
		for _, c := range []byte(value) {
			switch {
			case isPlain(rune(c)) || strings.IndexByte(style.kept, c) >= 0:
				text = append(text, c)
			case c == ' ':
				text = append(text, style.space...)
			default:
				text = append(text, '%', style.hex[c>>4], style.hex[c&15])
			}
		}
		all = appendNew(all, text)
	}
	return all
}

// appendQuoted adds what stands between the quotes of a JSON or shell string.
func appendQuoted(all []string, value string) []string {
	for _, style := range []jsonStyle{
		{hex: lowerHex}, // JavaScript, jq
		{hex: lowerHex, coded: "<>&\u2028\u2029"},       // Go
		{hex: lowerHex, coded: "<>&='\u2028\u2029"},     // Gson
		{hex: lowerHex, ascii: true},                    // Python
		{hex: lowerHex, ascii: true, slash: true},       // PHP
		{hex: upperHex, ascii: true, coded: "<>&'\"+`"}, // .NET
	} {
		all = appendNew(all, style.escape(value))
	}
	exported := value
	for _, c := range []string{`\`, `"`, "$", "`"} {
		exported = strings.ReplaceAll(exported, c, `\`+c)
	}
	return append(all, exported, strings.ReplaceAll(value, "'", `'\''`)) // export -p, and set -x
}

// appendNew spares the copy of a form that is already known, as most are.
func appendNew(all []string, text []byte) []string {
	for _, form := range all {
		if form == string(text) {
			return all
		}
	}
	return append(all, string(text))
}

// jsonStyle is what a JSON encoder escapes beyond what it must.
type jsonStyle struct {
	hex, coded   string // the digits of \uXXXX, and the characters written that way
	ascii, slash bool
}

func (s jsonStyle) escape(value string) []byte {
	text := make([]byte, 0, len(value)+16)
	for _, r := range value {
		short := strings.IndexRune("\"\\\b\f\n\r\t", r)
		switch {
		case r < ' ' && short < 0, s.ascii && r > '~', strings.ContainsRune(s.coded, r):
			for _, u := range utf16.AppendRune(nil, r) {
				text = append(text, '\\', 'u', s.hex[u>>12], s.hex[u>>8&15], s.hex[u>>4&15], s.hex[u&15])
			}
		case short >= 0:
			text = append(text, '\\', `"\bfnrt`[short])
		case r == '/' && s.slash:
			text = append(text, `\/`...)
		default:
			text = append(text, string(r)...)
		}
	}
	return text
}
