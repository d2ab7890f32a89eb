package source

import (
	"fmt"
	"unicode/utf8"

	"entry/internal/sys"
)

// FD reads a JSON object of names to values, and closes the descriptor.
// It does not wait for the writer to close its end.
func FD(fd int) ([]Secret, error) {
	var end objectEnd
	text, err := readAll(fd, 0, Limit, end.find)
	sys.Release(fd)
	var secrets []Secret
	if err == nil {
		secrets, err = parseJSON(text)
	}
	if err != nil {
		return nil, fmt.Errorf("secrets descriptor %d: %w", fd, err)
	}
	return secrets, nil
}

// objectEnd follows JSON text to the brace that closes its object.
type objectEnd struct {
	depth             int
	inString, escaped bool
}

// find returns how much of the next chunk belongs to the object, or -1 if that goes on after it.
func (e *objectEnd) find(chunk []byte) int {
	for i, c := range chunk {
		switch {
		case e.escaped:
			e.escaped = false
		case c == '\n' && e.inString, c > ' ' && c < utf8.RuneSelf && c != '{' && e.depth == 0:
			return i + 1 // this is not valid, and parseJSON will say so
		case e.inString:
			e.inString, e.escaped = c != '"', c == '\\'
		case c == '"':
			e.inString = true
		case c == '{':
			e.depth++
		case c == '}':
			e.depth--
			if e.depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
