package redact

import "cmp"

// pattern is a text to find, in one encoding. The encoded text is never stored: at works out each
// byte when it is needed, so that a pattern costs the same for a password and for a keystore.
type pattern struct {
	text string
	name int32 // an index of the matcher's names, in which the earlier has the better claim to a text
	// enough is how many encoded bytes give the text away, even if the rest is cut off.
	enough uint16
	// harmless is how many encoded bytes give nothing away, as in "postgres://".
	harmless uint8
	encoding encoding
}

// encoding is a way to print bytes that changes even letters and digits. Escapes, which
// leave those alone, are no encodings: they are undone as the output is read.
type encoding uint8

const (
	verbatim  encoding = iota
	hexDigits          // 736b2d
	hexPairs           // 73 6b 2d, as Node prints a Buffer
	// Base64 works on groups of three bytes, so there are three encodings for each
	// alphabet: with none, one or two bytes of other text in the first group.
	base64Standard
	base64URL = base64Standard + 3
	encodings = base64URL + 3
)

const (
	hexAlphabet      = "0123456789abcdef"
	standardAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	urlAlphabet      = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
)

// ended is what at returns past the last byte. It sorts before every byte.
const ended = -1

// lead returns how many bytes of other text come first in a group of base64, and how
// many characters depend on them. Those characters are no part of the pattern.
func (e encoding) lead() (bytes, characters int) {
	bytes = int(e-base64Standard) % 3
	return bytes, (bytes*8 + 5) / 6
}

// size returns how many encoded bytes depend on the first n bytes of a text, and on nothing else.
func (e encoding) size(n int) int {
	switch e {
	case verbatim:
		return n
	case hexDigits:
		return 2 * n
	case hexPairs:
		return 3*n - 1
	}
	lead, skipped := e.lead()
	return (lead+n)*8/6 - skipped
}

// at returns a byte of the encoded text.
func (p *pattern) at(i int) int {
	if p.encoding == verbatim && i < len(p.text) {
		return int(p.text[i])
	}
	return p.encodedAt(i)
}

// holds reports whether a verbatim pattern has the first n bytes of text at an offset.
func (p *pattern) holds(offset int, text []byte, n int) bool {
	fits := offset+n <= len(p.text) && n <= len(text)
	return p.encoding == verbatim && fits && p.text[offset:offset+n] == string(text[:n])
}

func (p *pattern) encodedAt(i int) int {
	switch {
	case p.encoding >= base64Standard:
		return p.base64At(i)
	case i >= p.encoding.size(len(p.text)):
		return ended
	}
	width := 2
	if p.encoding == hexPairs {
		width = 3
	}
	c := p.text[i/width]
	return int([...]byte{hexAlphabet[c>>4], hexAlphabet[c&15], ' '}[i%width])
}

// base64At goes on into the padding, which a text has if nothing follows the value.
func (p *pattern) base64At(i int) int {
	lead, skipped := p.encoding.lead()
	i += skipped
	index, bit := i*6/8-lead, i*6%8
	switch {
	case i >= (lead+len(p.text)+2)/3*4:
		return ended
	case index >= len(p.text):
		return '='
	}
	bits := uint(p.text[index]) << 8
	if index+1 < len(p.text) {
		bits |= uint(p.text[index+1])
	}
	digit := bits >> (10 - bit) & 63
	if p.encoding >= base64URL {
		return int(urlAlphabet[digit])
	}
	return int(standardAlphabet[digit])
}

// isRedundant reports whether a pattern in base64's URL alphabet is the same in the standard one.
func (p *pattern) isRedundant() bool {
	if p.encoding < base64URL {
		return false
	}
	for i := 0; ; i++ {
		switch p.base64At(i) {
		case '-', '_':
			return false
		case ended:
			return true
		}
	}
}

// compareTexts orders patterns by their encoded bytes.
func compareTexts(a, b *pattern) int {
	agreed := 0
	if a.encoding == b.encoding { // then a shared start, such as that of two URLs, need not be encoded
		shared := 0
		for shared < min(len(a.text), len(b.text)) && a.text[shared] == b.text[shared] {
			shared++
		}
		agreed = max(a.encoding.size(shared), 0)
	}
	for i := agreed; ; i++ {
		x, y := a.at(i), b.at(i)
		if x != y || x == ended {
			return cmp.Compare(x, y)
		}
	}
}
