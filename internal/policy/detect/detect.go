// Package detect finds the secrets in a file by what it holds: a path and its
// content in, the spans that are secrets out. From the spans follow a finding,
// a cleaned copy and the values to mask.
//
// Any text is searched for token formats, private keys and URLs with passwords.
// In a file of settings, each assignment is also judged as the policy judges a
// variable. The path says how much proof a finding takes: a password in .env is
// believed, while one in a manual is an example.
package detect

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"entry/internal/policy"
	"entry/internal/policy/secret"
)

// Kind says what can be done about a file.
type Kind uint8

const (
	// Harmless files hold no secret.
	Harmless Kind = iota
	// Credential files are of no use without their secrets: a private key, .netrc, a login's JSON.
	Credential
	// Mixed files hold settings beside secrets, so that a cleaned copy can stand in: .npmrc, .gitconfig.
	Mixed
	// Source files are code or prose with a secret in it. A copy without it would be another program.
	Source
)

// A Span is where one secret stands in a file. It never holds the value.
type Span struct {
	Start, End int    // offsets in the content
	Line       int    // of Start, counted from 1
	Name       string // the setting that holds it, or else the file's base name
	Rule       string

	cutStart, cutEnd int    // what a cleaned copy leaves out: the span, or a little more
	filler           string // and what it has there instead
}

// Result is what a file holds. It is safe to print.
type Result struct {
	Kind  Kind
	Spans []Span // in order, and without overlaps

	content secret.Value
}

// Found reports whether the file holds a secret.
func (r Result) Found() bool { return r.Kind != Harmless }

// Rule is the rule of the first span, for a finding about the file as a whole.
func (r Result) Rule() string {
	if len(r.Spans) == 0 {
		return ""
	}
	return r.Spans[0].Rule
}

// Keeping returns the result without the secrets whose names the user's --keep calls settings.
func (r Result) Keeping(p policy.Policy) Result {
	kept := policy.Policy{Keep: p.Keep, Strip: []string{"*"}}
	r.Spans = slices.DeleteFunc(slices.Clone(r.Spans), func(span Span) bool {
		return !kept.Judge(span.Name, r.content.Reveal()[span.Start:span.End]).Withheld()
	})
	if len(r.Spans) == 0 {
		r.Kind = Harmless
	}
	return r
}

// Cleaned returns the content without its secrets, still valid in its format. A value
// becomes empty, a URL loses its login, and a setting of an INI file goes with its line.
func (r Result) Cleaned() []byte {
	text := r.content.Reveal()
	cleaned := make([]byte, 0, len(text))
	from := 0
	for _, span := range r.Spans {
		cleaned = append(cleaned, text[from:max(from, span.cutStart)]...)
		cleaned = append(cleaned, span.filler...)
		from = max(from, span.cutEnd)
	}
	return append(cleaned, text[from:]...)
}

// Values returns the secrets to mask, each as it stands and as the program that reads the file decodes it.
// A binary file has none.
func (r Result) Values() []secret.Named {
	var values []secret.Named
	seen := map[string]bool{}
	text := r.content.Reveal()
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, `\/`, "/", "&amp;", "&")
	for _, span := range r.Spans {
		value := text[span.Start:span.End]
		if strings.Contains(value, "\x00") {
			continue
		}
		forms := append([]string{value, unescape.Replace(value)}, decodedForms(value)...)
		for _, form := range append(forms, policy.Parts(value)...) {
			if !seen[form] {
				seen[form] = true
				values = append(values, secret.Named{Name: span.Name, Value: secret.New(strings.Clone(form))})
			}
		}
	}
	return values
}

// Scan judges the content of the file at a slash-separated path. The path should be whole, from the root of
// the machine or the image, since the folders above a file tell a library's fixture from a user's key.
// Scan does not keep or change content.
func Scan(path string, content []byte) Result {
	file := describe(path)
	if isBinary(content) {
		return scanBinary(file, content)
	}
	return scanText(file, string(content))
}

// headSize is how much of a file shows whether it is text.
const headSize = 1024

func isBinary(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), headSize)], 0) >= 0
}

// A scan is the work on one text.
type scan struct {
	file  file
	text  string
	spans []Span
	// settings counts the assignments that hold no secret.
	settings int
}

func scanText(file file, text string) Result {
	s := scan{file: file.withContent(text), text: text}
	if s.file.proof == nothingCounts {
		return Result{content: secret.New(text)}
	}
	if s.file.readsAssignments() {
		s.findLoneWord()
		s.findAssignments()
		if strings.HasSuffix(strings.ToLower(s.file.base), ".csv") {
			s.findColumns()
		}
	}
	if s.file.format == code && s.file.proof <= mustBeRandom {
		s.findLiterals()
		s.findPhrases()
	}
	if s.file.proof <= mustBeRandom {
		s.findListedOptions()
	}
	s.findPrivateKeys()
	s.findURLs()
	s.findLongWords()
	s.spans = slices.DeleteFunc(s.spans, s.namesSigningKey)
	s.tidy()
	return Result{Kind: s.kind(), Spans: s.spans, content: secret.New(text)}
}

// add records text[start:end] as a secret.
func (s *scan) add(start, end int, name, rule string) *Span {
	span := Span{Start: start, End: end, Name: strings.Clone(name), Rule: rule, cutStart: start, cutEnd: end}
	s.spans = append(s.spans, span)
	return &s.spans[len(s.spans)-1]
}

// tidy sorts the spans, joins those that overlap, and gives each its line and a name.
func (s *scan) tidy() {
	slices.SortStableFunc(s.spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var joined []Span
	line, counted := 1, 0
	for _, span := range s.spans {
		if len(joined) > 0 && span.Start < joined[len(joined)-1].End {
			last := &joined[len(joined)-1]
			last.End, last.cutEnd = max(last.End, span.End), max(last.cutEnd, span.cutEnd)
			last.Name = cmp.Or(last.Name, span.Name)
			continue
		}
		line += strings.Count(s.text[counted:span.Start], "\n")
		span.Line, counted = line, span.Start
		joined = append(joined, span)
	}
	for i := range joined {
		// A name is printed, so it must not be a key that only stands where a name would.
		if joined[i].Name == "" || policy.LooksRandom(joined[i].Name) {
			joined[i].Name = s.file.base
		}
	}
	s.spans = joined
}

func (s *scan) kind() Kind {
	switch {
	case len(s.spans) == 0:
		return Harmless
	case s.file.format == code || s.file.format == script || s.file.format == prose:
		return Source
	case s.file.isLogin, s.isAllSecret(), s.file.format == dotenv && s.settings == 0:
		return Credential
	}
	return Mixed
}

// isAllSecret reports whether nothing but blanks stands between the spans.
func (s *scan) isAllSecret() bool {
	from := 0
	for _, span := range s.spans {
		if strings.Trim(s.text[from:span.Start], blanks+byteOrderMark) != "" {
			return false
		}
		from = span.End
	}
	return strings.Trim(s.text[from:], blanks) == ""
}
