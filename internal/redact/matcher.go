package redact

import (
	"cmp"
	"slices"
	"strings"

	"entry/internal/policy/secret"
)

// Matcher finds secrets in text. It is immutable, so streams can share it.
// A nil Matcher finds nothing.
//
// It works in two steps. The sieves and the breaks name the few places where a
// pattern could start, and a walk then reads the text at each of them.
type Matcher struct {
	patterns []pattern // sorted by their encoded bytes
	names    []string
	byFirst  [257]int32 // patterns[byFirst[c]:byFirst[c+1]] start with the byte c
	// Short patterns have a sieve of their own, so that the others keep their stride.
	sieves [2]sieve
	breaks breaks
}

// NewMatcher prepares to find the maskable secrets, in all their forms. A name
// may repeat. Where two secrets have one value, the first gives its name.
func NewMatcher(secrets []secret.Named) *Matcher { return newMatcher(secrets, former{}) }

// NewWholeMatcher is NewMatcher, except that it passes over a value that is cut short. It is for text that
// an adversary writes and reads back: one who knew the start of a key could else spell out the rest.
func NewWholeMatcher(secrets []secret.Named) *Matcher {
	return newMatcher(secrets, former{wholeOnly: true})
}

// NewCautiousMatcher is NewMatcher for text that may be data. It finds only what is Unmistakable
// and in none of the settings, which are the values of the variables that are no secrets.
func NewCautiousMatcher(secrets []secret.Named, settings []string) *Matcher {
	joined := "\x00" + strings.Join(settings, "\x00") + "\x00"
	return newMatcher(secrets, former{cautious: true, settings: joined})
}

func newMatcher(secrets []secret.Named, f former) *Matcher {
	m := &Matcher{}
	m.collect(secrets, f)
	for i := range m.patterns {
		m.byFirst[m.patterns[i].at(0)+1]++
		m.breaks.add(&m.patterns[i])
	}
	for c := range 256 {
		m.byFirst[c+1] += m.byFirst[c]
	}
	m.sieves[0] = newSieve(m.patterns, func(p *pattern) bool { return p.enough < headSize })
	m.sieves[1] = newSieve(m.patterns, func(p *pattern) bool { return p.enough >= headSize })
	return m
}

// collect sets the sorted, distinct patterns of secrets.
func (m *Matcher) collect(secrets []secret.Named, f former) {
	values := make([]string, 0, len(secrets))
	for _, s := range secrets {
		values, m.names = append(values, s.Value.Reveal()), append(m.names, s.Name)
	}
	// Parts come last: a password that is also a secret of its own goes by that name.
	for _, s := range secrets {
		for _, part := range parts(s.Value.Reveal()) {
			// In postgres://app:shop2026main@db/shop2026main, the password is the database's name.
			if !f.cautious || randomness(part) >= headSize || strings.Count(s.Value.Reveal(), part) < 2 {
				values, m.names = append(values, part), append(m.names, s.Name)
			}
		}
	}
	each := func(add func(pattern)) {
		f.add = add
		for i, value := range values {
			f.name = int32(i)
			f.addValue(value)
		}
	}
	// Counting first leaves no garbage, which matters while the init's collector is off.
	total := 0
	each(func(pattern) { total++ })
	m.patterns = make([]pattern, 0, total)
	each(func(p pattern) { m.patterns = append(m.patterns, p) })

	slices.SortFunc(m.patterns, func(a, b pattern) int {
		return cmp.Or(compareTexts(&a, &b), cmp.Compare(a.name, b.name))
	})
	m.patterns = slices.CompactFunc(m.patterns, func(a, b pattern) bool { return compareTexts(&a, &b) == 0 })
}

// Label returns what stands in the place of a secret.
func Label(name string) string { return string(appendLabel(nil, name)) }

func appendLabel(text []byte, name string) []byte {
	text = append(text, "[redacted "...)
	text = append(text, name...)
	return append(text, ']')
}

// Match is a stretch of text that one label replaces.
type Match struct {
	Start, End int
	Name       string
}

// Find returns the matches in a text that is complete, in order. They do not overlap.
func (m *Matcher) Find(text []byte) (matches []Match) {
	var last Match
	search{m: m, text: text}.each(func(h hit) bool {
		switch {
		case h.end <= last.End:
		case h.start < last.End && h.name == last.Name:
			last.End = h.end
			matches[len(matches)-1] = last
		default:
			last = Match{max(h.start, last.End), h.end, h.name}
			matches = append(matches, last)
		}
		return true
	})
	return matches
}

// Replace masks a text that is complete.
func (m *Matcher) Replace(text string) string {
	var masked []byte
	done := 0
	for _, match := range m.Find([]byte(text)) {
		masked = appendLabel(append(masked, text[done:match.Start]...), match.Name)
		done = match.End
	}
	return string(masked) + text[done:]
}

// search is one text to be searched.
type search struct {
	m    *Matcher
	text []byte
	// column is how many characters of base64 came just before text.
	column int
}

// nearEnd is how far from the end of a text a pattern can start and show neither a whole head nor a whole escape.
const nearEnd = headSize + longestEscape

// each calls visit with each hit, in order, until that returns false.
func (s search) each(visit func(hit) bool) {
	if s.m == nil || len(s.m.patterns) == 0 {
		return
	}
	edge := max(0, len(s.text)-nearEnd)
	var room [128]int
	starts := room[:0]
	for i := range s.m.sieves {
		starts = s.m.sieves[i].appendStarts(starts, s.text, edge)
	}
	starts = s.appendEscapedStarts(starts)
	starts = s.appendWrappedStarts(starts)
	for start := edge; start < len(s.text); start++ {
		starts = append(starts, start)
	}
	slices.Sort(starts)
	for _, start := range slices.Compact(starts) {
		if h := s.walk(start); (h.open || h.end > 0) && !visit(h) {
			return
		}
	}
}
