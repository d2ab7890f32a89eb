package jsonmask

import (
	"bytes"
	"unicode/utf8"
)

// cursor is one place in a JSON text, and in the same text with its escapes undone.
type cursor struct {
	text       []byte
	raw, plain int
	opened     int // the offset of the quote that opened the string that it is in, or -1
}

// advance moves on to an offset in the plain text. If that lies inside what
// an escape stands for, it stops before the escape, or with past, after it.
func (c *cursor) advance(plain int, past bool) {
	for c.plain < plain {
		run := c.text[c.raw:min(len(c.text), c.raw+plain-c.plain)]
		escape := bytes.IndexByte(run, '\\')
		if escape >= 0 {
			run = run[:escape]
		}
		if quotes := bytes.Count(run, []byte{'"'}); quotes > 0 {
			endsInString := (c.opened >= 0) == (quotes%2 == 0)
			c.opened = -1
			if endsInString {
				c.opened = c.raw + bytes.LastIndexByte(run, '"')
			}
		}
		c.raw, c.plain = c.raw+len(run), c.plain+len(run)
		if escape < 0 {
			return
		}
		r, size := readEscape(c.text[c.raw:])
		if c.plain+utf8.RuneLen(r) > plain && !past {
			return
		}
		c.raw, c.plain = c.raw+size, c.plain+utf8.RuneLen(r)
	}
}

const blanks = " \t\r\n"

// mustStay reports whether masking match, which starts here inside a string, would
// make the provider refuse the request, and keep nothing from the model.
func (c *cursor) mustStay(match []byte) bool {
	// The model wrote this itself, and signed it. It holds a secret if the model made one up.
	if c.isValueOf("thinking") {
		return true
	}
	// A password such as "content" or "assistant" is also a word of the protocol.
	const letters, longestWord = "abcdefghijklmnopqrstuvwxyz_", 32
	rest := c.text[c.opened+1 : min(len(c.text), c.opened+longestWord+len(blanks))]
	after := bytes.TrimLeft(rest, letters)
	if len(match) > len(rest)-len(after) || !bytes.HasPrefix(after, []byte{'"'}) {
		return false
	}
	isKey := bytes.HasPrefix(bytes.TrimLeft(after[1:], blanks), []byte{':'})
	return isKey || c.isValueOf("type") || c.isValueOf("role")
}

// isValueOf reports whether the string that the cursor is in follows key.
func (c *cursor) isValueOf(key string) bool {
	before, isValue := bytes.CutSuffix(bytes.TrimRight(c.text[:c.opened], blanks), []byte{':'})
	before, hasKey := bytes.CutSuffix(bytes.TrimRight(before, blanks), []byte(`"`+key+`"`))
	return isValue && hasKey && !bytes.HasSuffix(before, []byte{'\\'})
}
