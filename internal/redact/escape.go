package redact

import (
	"html"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Every language escapes its own choice of characters, but all draw on a few notations. So the output is
// not compared with what each encoder would write: its escapes are read, whichever characters they stand for.
const (
	// escapeStarts are the bytes that begin an escape. A CR does, since a terminal writes CRLF for LF.
	escapeStarts = "\\%&\r"
	// longestEscape is the most bytes that are read as one escape.
	longestEscape = 40
)

func startsEscape(c byte) bool { return c == '\\' || c == '%' || c == '&' || c == '\r' }

// reading is one meaning of an escape: the bytes that it stands for, and its own length.
type reading struct {
	bytes        [utf8.UTFMax]byte
	size, length int
}

// readings are the meanings of the escape that a text starts with. There can be several, since
// a text may have been escaped twice: `%2522` is a percent sign before "22", or a quote.
type readings struct {
	all   [8]reading
	count int
	// cut says that the text ended too soon to tell whether there are more.
	cut bool

	text []byte
	at   int
}

// read finds the readings at the start of text.
func (r *readings) read(text []byte) {
	r.count, r.cut, r.text, r.at = 0, false, text[:min(len(text), longestEscape)], 0
	if r.take("\r\n") {
		r.addRune('\n')
		return
	}
	// Each round of escaping doubles the backslashes.
	backslashes := 0
	for backslashes < 8 && (r.take(`\`) || r.take("%5C") || r.take("%5c")) {
		backslashes++
		if r.at > 1 && backslashes&(backslashes-1) == 0 {
			r.addRune('\\')
		}
	}
	c := rune(r.peek())
	if backslashes > 0 {
		c = r.afterBackslash()
	} else {
		r.at++
	}
	for c == '%' || c == '&' {
		if c == '%' {
			c = r.number(16, 2, 2)
			r.addByte(c)
		} else {
			c = r.entity()
			r.addRune(c)
		}
	}
	if c == '\r' && (r.take(`\n`) || r.take("%0A") || r.take("%0a")) {
		r.addRune('\n')
	}
}

// none is the character of an escape that is not one.
const none = -1

// afterBackslash reads the rest of \n, \u00e9, \xe9, \351 or \$.
func (r *readings) afterBackslash() rune {
	c := rune(r.peek())
	if c == none {
		return none
	}
	if isDigit(byte(c)) {
		c = r.number(8, 1, 3)
		r.addByte(c)
		return c
	}
	r.at++
	switch control := strings.IndexByte("nrtbfvaeE", byte(c)); {
	case control >= 0:
		c = rune("\n\r\t\b\f\v\a\x1b\x1b"[control])
	case c == 'u':
		c = r.unicode()
	case c == 'U':
		c = r.number(16, 8, 8)
	case c == 'x': // a byte in most languages, and a character in Python's strings
		c = r.number(16, 2, 2)
		if c >= utf8.RuneSelf {
			r.addByte(c)
		}
	default:
		r.addByte(c)
		return c
	}
	r.addRune(c)
	return c
}

// unicode reads what follows \u: {1f600}, 00e9, or both halves of a surrogate pair.
func (r *readings) unicode() rune {
	if r.take("{") {
		return r.closedBy("}", r.number(16, 1, 6))
	}
	c := r.number(16, 4, 4)
	if !utf16.IsSurrogate(c) {
		return c
	}
	for r.take(`\`) || r.take("%5C") {
		if r.take("u") {
			return utf16.DecodeRune(c, r.number(16, 4, 4))
		}
	}
	return none
}

// entity reads what follows the & of &#39;, &#x27; or &quot;.
func (r *readings) entity() rune {
	switch {
	case r.take("#x") || r.take("#X"):
		c := r.closedBy(";", r.number(16, 1, 6))
		if utf16.IsSurrogate(c) && r.take("&#x") { // as Java writes it
			return utf16.DecodeRune(c, r.closedBy(";", r.number(16, 4, 4)))
		}
		return c
	case r.take("#"):
		return r.closedBy(";", r.number(10, 1, 7))
	}
	for i, name := range [...]string{"amp;", "lt;", "gt;", "quot;", "apos;"} { // these need no table
		if r.take(name) {
			return rune(`&<>"'`[i])
		}
	}
	start := r.at
	r.at += span(r.text[start:], isAlnum)
	if !r.take(";") {
		return none
	}
	text := html.UnescapeString("&" + string(r.text[start:r.at]))
	if c, size := utf8.DecodeRuneInString(text); size == len(text) {
		return c
	}
	return none
}

func (r *readings) closedBy(end string, c rune) rune {
	if c == none || !r.take(end) {
		return none
	}
	return c
}

// number reads from least to most digits.
func (r *readings) number(base, least, most int) rune {
	value, digits := 0, 0
	for ; digits < most; digits++ {
		c := r.peek()
		if c == none || !isHex(byte(c)) {
			break
		}
		digit := strings.IndexByte(hexAlphabet[:base], byte(c)|0x20) // that bit makes a letter lower case
		if digit < 0 {
			break
		}
		value = value*base + digit
		r.at++
	}
	if digits < least || value > utf8.MaxRune {
		return none
	}
	return rune(value)
}

func (r *readings) peek() int {
	if r.at >= len(r.text) {
		r.reachedEnd()
		return none
	}
	return int(r.text[r.at])
}

// take moves past a word if it comes next.
func (r *readings) take(word string) bool {
	for i := range len(word) {
		if r.at+i >= len(r.text) {
			r.reachedEnd()
			return false
		}
		if r.text[r.at+i] != word[i] {
			return false
		}
	}
	r.at += len(word)
	return true
}

func (r *readings) reachedEnd() { r.cut = len(r.text) < longestEscape }

func (r *readings) addByte(c rune) {
	if 0 <= c && c <= 0xff {
		r.add(reading{bytes: [utf8.UTFMax]byte{byte(c)}, size: 1})
	}
}

func (r *readings) addRune(c rune) {
	if c != none {
		var found reading
		found.size = utf8.EncodeRune(found.bytes[:], c)
		r.add(found)
	}
}

// add leaves out letters and digits, which no encoder escapes and the tables therefore do not expect.
func (r *readings) add(found reading) {
	if r.count < len(r.all) && !isAlnum(found.bytes[0]) {
		found.length = r.at
		r.all[r.count] = found
		r.count++
	}
}
