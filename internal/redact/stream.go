package redact

import (
	"slices"
	"unsafe"
	"weak"
)

// idleBytes is the largest buffer that a Stream keeps with nothing in it.
const idleBytes = 256

// Stream masks one stream of bytes. The result does not depend on how the bytes
// are cut into chunks. The zero Stream is ready to use.
type Stream struct {
	held   []byte // the tail that could be the start of a secret
	masked int    // how much of held an earlier label already stands for
	name   string // in that label
	// Weak, so that a busy stream allocates nothing and an idle one keeps nothing.
	spare weak.Pointer[[]byte]
}

// Mask takes the next chunk and returns what may be written now, which is valid
// until the next call. It is a part of chunk if nothing was held and nothing
// matches. m may differ from call to call.
func (s *Stream) Mask(m *Matcher, chunk []byte) []byte {
	out := output{stream: s, room: len(s.held) + len(chunk)}
	if len(s.held) > 0 {
		// Only as much of chunk as can complete a pattern is joined to the tail.
		joined := 0
		if m != nil {
			joined = min(len(chunk), m.longest)
		}
		seam := append(s.held, chunk[:joined]...) //nolint:gocritic // hold stores it
		clean, tail := s.scan(m, &out, seam, false)
		out.write(clean)
		if joined == len(chunk) {
			s.hold(seam[:0], tail)
			return *out.buffer
		}
		s.held, chunk = seam, chunk[joined-len(tail):]
	}
	clean, tail := s.scan(m, &out, chunk, false)
	s.hold(s.held[:0], tail)
	return out.finish(clean)
}

// Flush ends the stream and returns the rest of it. The Stream can then start another.
func (s *Stream) Flush(m *Matcher) []byte {
	out := output{stream: s, room: len(s.held)}
	clean, _ := s.scan(m, &out, s.held, true)
	s.held = nil
	return out.finish(clean)
}

func (s *Stream) hold(buffer, tail []byte) {
	if cap(buffer) > idleBytes && len(tail) < cap(buffer)/4 {
		buffer = nil
	}
	s.held = append(buffer, tail...) //nolint:gocritic // buffer is s.held, emptied
}

// scan writes text to out as far as its last label. It returns the clean bytes
// after that, and the tail that has to wait for more.
func (s *Stream) scan(m *Matcher, out *output, text []byte, last bool) (clean, tail []byte) {
	done, end := s.masked, len(text)
	search := m.search(unsafe.String(unsafe.SliceData(text), len(text)))
	for h := search.next(); h.found(); h = search.next() {
		if h.open && !last {
			end = h.start
			break
		}
		if h.match == nil || h.start+len(h.match.text) <= done {
			continue
		}
		// Overlapping matches of one secret share a label.
		name := m.names[h.match.name]
		if h.start >= done || name != s.name {
			out.write(text[done:max(done, h.start)])
			*out.buffer = append(append(append(*out.buffer, "[redacted "...), name...), ']')
		}
		done, s.name = h.start+len(h.match.text), name
	}
	s.masked = max(0, done-end)
	return text[done:max(done, end)], text[end:]
}

// output is the result of one call. It takes a buffer only when it is written to.
type output struct {
	stream *Stream
	room   int
	buffer *[]byte
}

func (o *output) write(text []byte) {
	if o.buffer == nil {
		o.buffer = o.stream.spare.Value()
		if o.buffer == nil {
			o.buffer = new([]byte)
			o.stream.spare = weak.Make(o.buffer)
		}
		*o.buffer = slices.Grow((*o.buffer)[:0], o.room)
	}
	*o.buffer = append(*o.buffer, text...)
}

func (o *output) finish(clean []byte) []byte {
	if o.buffer == nil {
		return clean
	}
	o.write(clean)
	return *o.buffer
}

// Replace masks a text that is complete.
func (m *Matcher) Replace(text string) string {
	search := m.search(text)
	for h := search.next(); h.found(); h = search.next() {
		if h.match != nil {
			whole := Stream{held: []byte(text)}
			return string(whole.Flush(m))
		}
	}
	return text
}
