package relay

import (
	"bytes"
	"strings"
)

// isBinary reports whether data, which stands at an offset in its stream, shows that the stream is no text.
//
// A binary format shows in its first bytes. Later on only the header of a tar archive counts, since
// a log must not lose its masking over a NUL that some client of the program has sent.
func isBinary(data []byte, offset int) bool {
	const (
		headerSize   = 512
		textControls = "\a\b\t\n\v\f\r\x0e\x0f\x1b"
	)
	if offset == 0 && 0x80 <= data[0] && data[0] <= 0xc1 { // no UTF-8 starts so, and pickle and MessagePack do
		return true
	}
	for _, c := range data[:min(len(data), max(0, headerSize-offset))] {
		if c < ' ' && strings.IndexByte(textControls, c) < 0 {
			return true
		}
	}
	const emptyLinkAndMagic = "\x00\x00\x00\x00\x00\x00\x00\x00ustar"
	return bytes.Contains(data, []byte(emptyLinkAndMagic))
}
