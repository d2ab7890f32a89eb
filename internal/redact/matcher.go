package redact

import (
	"cmp"
	"slices"
	"strings"

	"entry/internal/policy"
	"entry/internal/policy/secret"
)

// Matcher finds secrets in text. It is immutable, so streams can share it.
// A nil Matcher finds nothing.
type Matcher struct {
	patterns []pattern // sorted by text
	names    []string
	byFirst  [257]int32 // patterns[byFirst[c]:byFirst[c+1]] start with the byte c
	longest  int
	// Short patterns have a sieve of their own, so that the others keep their stride.
	sieves [2]sieve
}

// pattern is one form of one secret.
type pattern struct {
	text   string
	name   int32 // an index of names, in which the earlier has the better claim to a text
	parent int32 // the longest other pattern that text starts with, or -1
}

// NewMatcher prepares to find the maskable secrets, in all their forms. A name
// may repeat. Where two secrets have one value, the first gives its name.
func NewMatcher(secrets []secret.Named) *Matcher {
	m := &Matcher{}
	m.collect(secrets)
	for i := range m.patterns {
		p := &m.patterns[i]
		p.parent = int32(i - 1)
		for p.parent >= 0 && !strings.HasPrefix(p.text, m.patterns[p.parent].text) {
			p.parent = m.patterns[p.parent].parent
		}
		m.byFirst[int(p.text[0])+1]++
		m.longest = max(m.longest, len(p.text))
	}
	for c := range 256 {
		m.byFirst[c+1] += m.byFirst[c]
	}
	m.sieves = [2]sieve{newSieve(m.patterns, 0, keySize-1), newSieve(m.patterns, keySize, m.longest)}
	return m
}

// collect sets the sorted, distinct patterns of secrets.
func (m *Matcher) collect(secrets []secret.Named) {
	const usualForms = 8
	m.patterns, m.names = make([]pattern, 0, usualForms*len(secrets)), make([]string, 0, len(secrets))
	var f former
	add := func(name, value string) {
		if !Maskable(value) {
			return
		}
		forms := f.forms(value)
		if len(m.patterns)+len(forms) > cap(m.patterns) { // doubling leaves less garbage than append does
			m.patterns = slices.Grow(m.patterns, len(m.patterns)+len(forms))
		}
		for _, form := range forms {
			m.patterns = append(m.patterns, pattern{text: form, name: int32(len(m.names))})
		}
		m.names = append(m.names, name)
	}
	for _, s := range secrets {
		add(s.Name, s.Value.Reveal())
	}
	// Parts come last: a password that is also a secret of its own goes by that name.
	for _, s := range secrets {
		for _, part := range policy.Parts(s.Value.Reveal()) {
			add(s.Name, part)
		}
	}
	slices.SortFunc(m.patterns, func(a, b pattern) int { return cmp.Or(strings.Compare(a.text, b.text), int(a.name-b.name)) })
	m.patterns = slices.CompactFunc(m.patterns, func(a, b pattern) bool { return a.text == b.text })
}

// hit is a place in a text where a pattern starts, or may start.
type hit struct {
	start int
	match *pattern // the longest that is there in full, or nil
	open  bool     // the text ends inside a pattern that starts here
}

func (h hit) found() bool { return h.match != nil || h.open }

// at looks at one place, given the range of the patterns that could start there.
func (m *Matcher) at(text string, start int, lo, hi int32) hit {
	rest, h := text[start:], hit{start: start}
	after := lo // becomes the first pattern that sorts after rest
	for end := hi; after < end; {
		if mid := (after + end) / 2; m.patterns[mid].text <= rest {
			after = mid + 1
		} else {
			end = mid
		}
	}
	h.open = after < hi && strings.HasPrefix(m.patterns[after].text, rest)
	for i := after - 1; i >= lo; i = m.patterns[i].parent {
		if strings.HasPrefix(rest, m.patterns[i].text) {
			h.match = &m.patterns[i]
			break
		}
	}
	return h
}

// search yields the hits of one text in order. It is a value, to stay off the heap.
type search struct {
	m     *Matcher
	text  string
	ahead [2]hit // each sieve's next hit
	edge  int    // the next place that is too near the end for a sieve
}

func (m *Matcher) search(text string) search {
	s := search{m: m, text: text, edge: len(text)}
	if m != nil && len(m.patterns) > 0 {
		s.edge = max(0, len(text)-reach)
		for i := range s.ahead {
			s.ahead[i] = m.sieves[i].next(m, s.text, 0)
		}
	}
	return s
}

// next returns the next hit. One place may be reported twice.
func (s *search) next() hit {
	i := 0
	if !s.ahead[0].found() || s.ahead[1].found() && s.ahead[1].start < s.ahead[0].start {
		i = 1
	}
	if h := s.ahead[i]; h.found() {
		s.ahead[i] = s.m.sieves[i].next(s.m, s.text, h.start+1)
		return h
	}
	for s.edge < len(s.text) {
		c := int(s.text[s.edge])
		s.edge++
		if lo, hi := s.m.byFirst[c], s.m.byFirst[c+1]; lo < hi {
			if h := s.m.at(s.text, s.edge-1, lo, hi); h.found() {
				return h
			}
		}
	}
	return hit{}
}
