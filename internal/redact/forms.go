package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// minLine is the length from which a line of a multi-line value is masked on its own.
	minLine = 16
	// largeValue is more than a URL, a variable or a Kubernetes Secret can hold.
	largeValue = 1 << 20
)

// former lists the ways in which programs print values. It allocates only what
// the list keeps: values can be many or large, and the init's collector may be off.
type former struct {
	all     []string
	scratch []byte
}

// forms returns those of a maskable value, valid until the next call. Some may repeat.
// None starts with a blank, so the end of a prompt or a line is not held back for that.
func (f *former) forms(value string) []string {
	value = trim(value)
	f.all = append(f.all[:0], value)
	f.addBase64(value)
	if strings.IndexFunc(value, func(r rune) bool { return !isPlain(r) }) >= 0 {
		if len(value) <= largeValue || utf8.ValidString(value) {
			f.addQuoted(value)
		}
		if len(value) <= largeValue {
			f.addPercent(value)
		}
	}
	if newlines := strings.Count(value, "\n"); newlines > 0 {
		f.all = append(slices.Grow(f.all, min(newlines, len(value)/minLine)+2), strings.ReplaceAll(value, "\n", "\r\n"))
		for line := range strings.Lines(value) {
			line = trim(line)
			armour := strings.HasPrefix(line, "-----") && strings.HasSuffix(line, "-----")
			if len(line) >= minLine && !armour && Maskable(line) {
				f.all = append(f.all, line)
			}
		}
	}
	return f.all
}

// room returns the scratch space, empty and with room for size bytes.
func (f *former) room(size int) []byte {
	f.scratch = slices.Grow(f.scratch[:0], size)
	return f.scratch
}

// addNew takes back the scratch space, and spares the copy of a form that is already known, as most are.
func (f *former) addNew(text []byte) {
	f.scratch = text
	for _, form := range f.all {
		if form == string(text) {
			return
		}
	}
	f.all = append(f.all, string(text))
}

// isPlain reports whether every encoder leaves r alone.
func isPlain(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
}

// addBase64 adds, for each alignment, the characters that depend on value
// alone, and those with the padding of a text that ends in value.
func (f *former) addBase64(value string) {
	shifted := append(append(make([]byte, 0, 2+len(value)), 0, 0), value...)
	for lead := range 3 {
		first, end := (lead*8+5)/6, (lead+len(value))*8/6
		for _, alphabet := range [...]*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			encoded := alphabet.AppendEncode(f.room(len(value)*3/2), shifted[2-lead:])
			f.scratch = encoded
			if alphabet == base64.URLEncoding && !bytes.ContainsAny(encoded, "-_") {
				continue
			}
			text := string(encoded)
			f.all = append(f.all, text[first:end])
			if end < len(text) {
				f.all = append(f.all, text[first:])
			}
			if lead == 0 && alphabet == base64.StdEncoding {
				f.addWrapped(text[:end], 64) // openssl base64
				f.addWrapped(text[:end], 76) // base64
			}
		}
	}
}

func (f *former) addWrapped(text string, columns int) {
	if len(text) <= columns {
		return
	}
	for _, newline := range [...]string{"\n", "\r\n"} {
		wrapped, rest := f.room(len(text)), text
		for ; len(rest) > columns; rest = rest[columns:] {
			wrapped = append(append(wrapped, rest[:columns]...), newline...)
		}
		f.addNew(append(wrapped, rest...))
	}
}

const lowerHex, upperHex = "0123456789abcdef", "0123456789ABCDEF"

// addPercent adds the percent-encodings, which differ in what they leave alone.
func (f *former) addPercent(value string) {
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
		text := f.room(len(value))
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
		f.addNew(text)
	}
}

// addQuoted adds what stands between the quotes of a JSON, Python or shell string.
func (f *former) addQuoted(value string) {
	for _, style := range []jsonStyle{
		{hex: lowerHex}, // JavaScript, jq
		{hex: lowerHex, coded: "<>&\u2028\u2029"},       // Go
		{hex: lowerHex, coded: "<>&='\u2028\u2029"},     // Gson
		{hex: lowerHex, ascii: true},                    // Python
		{hex: lowerHex, ascii: true, slash: true},       // PHP
		{hex: upperHex, ascii: true, coded: "<>&'\"+`"}, // .NET
	} {
		f.addNew(style.escape(f.room(len(value)), value))
	}
	for _, base := range [...]int{0, 16, 8} { // a Python or JavaScript string; Python's bytes; bash's $'...'
		f.addNew(escapeSingle(f.room(len(value)), value, base))
	}
	exported := value
	for _, c := range []string{`\`, `"`, "$", "`"} {
		exported = strings.ReplaceAll(exported, c, `\`+c)
	}
	f.all = append(f.all, exported, strings.ReplaceAll(value, "'", `'\''`)) // export -p, and set -x
}

// escapeSingle writes value for single quotes. With a base, bytes that are not printable ASCII become numbers.
func escapeSingle(text []byte, value string, base int) []byte {
	for _, c := range []byte(value) {
		switch short := strings.IndexByte("'\\\n\r\t", c); {
		case short >= 0:
			text = append(text, '\\', `'\nrt`[short])
		case base == 0 || ' ' <= c && c <= '~':
			text = append(text, c)
		case base == 16:
			text = append(text, '\\', 'x', lowerHex[c>>4], lowerHex[c&15])
		default:
			text = append(text, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		}
	}
	return text
}

// jsonStyle is what a JSON encoder escapes beyond what it must.
type jsonStyle struct {
	hex, coded   string // the digits of \uXXXX, and the characters written that way
	ascii, slash bool
}

func (s jsonStyle) escape(text []byte, value string) []byte {
	for _, r := range value {
		if isPlain(r) {
			text = append(text, byte(r))
			continue
		}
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
			text = utf8.AppendRune(text, r)
		}
	}
	return text
}
