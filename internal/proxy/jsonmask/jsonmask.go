// Package jsonmask masks secrets in a JSON text and keeps it valid.
//
// Masking the bytes as they stand would miss a value that the encoder has escaped in
// its own way, and could cut an escape in two. So the text is searched with its
// escapes undone, and each match is traced back. All other bytes stay as they were.
package jsonmask

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
	"sync"
	"unicode/utf8"

	"entry/internal/redact"
)

const (
	pieceSize  = 8 << 10 // the least, but for the last piece of a text
	mostPieces = 100_000 // that are remembered
)

// Masker masks the secrets of one matcher. It is safe for concurrent use.
//
// A conversation sends all its past with each request. So a text is searched in
// pieces, and one that was found clean is known again by its hash.
type Masker struct {
	*redact.Matcher
	seed maphash.Seed // random, so nobody can make two pieces that have one hash

	mu    sync.Mutex
	clean map[uint64]bool
}

// New returns a masker of what m finds.
func New(m *redact.Matcher) *Masker {
	return &Masker{Matcher: m, seed: maphash.MakeSeed(), clean: map[uint64]bool{}}
}

// Mask returns text with labels in place of the secrets, and the names in those labels.
// The result is in parts, most of which are parts of text. Text that is not JSON is masked too.
func (m *Masker) Mask(text []byte) (parts [][]byte, names []string) {
	isValid := sync.OnceValue(func() bool { return json.Valid(text) })
	var plain []byte
	copied := 0
	for to := 0; to < len(text); {
		from := to
		to = nextObject(text, from+pieceSize)
		piece := text[from:to]
		hash := maphash.Bytes(m.seed, piece)
		if m.isClean(hash) {
			continue
		}
		plain = unescape(plain, piece)
		matches := m.Find(plain)
		if len(matches) == 0 {
			m.setClean(hash)
			continue
		}
		masked, labelled := maskPiece(piece, matches, isValid)
		parts, names = append(parts, text[copied:from], masked), append(names, labelled...)
		copied = to
	}
	return append(parts, text[copied:]), names
}

// nextObject returns where the next object starts, or the length of text. No string
// can hold `{"a`: its quote would end it, and no letter can follow that.
func nextObject(text []byte, from int) int {
	for from < len(text) {
		i := bytes.Index(text[from:], []byte(`{"`))
		if i < 0 {
			break
		}
		from += i + len(`{"`)
		if from < len(text) && 'a' <= text[from] && text[from] <= 'z' {
			return from - len(`{"`)
		}
	}
	return len(text)
}

func (m *Masker) isClean(hash uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.clean[hash]
}

func (m *Masker) setClean(hash uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.clean) == mostPieces {
		clear(m.clean)
	}
	m.clean[hash] = true
}

// maskPiece masks a piece that starts outside any string, given the matches in its plain text.
// isValid reports whether the whole is JSON.
func maskPiece(text []byte, matches []redact.Match, isValid func() bool) (masked []byte, names []string) {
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
