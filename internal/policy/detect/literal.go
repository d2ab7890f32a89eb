package detect

import (
	"strings"

	"entry/internal/policy"
)

// findLiterals finds the string literals of source code that are assigned to a secret's name.
func (s *scan) findLiterals() {
	for _, quote := range []byte{'"', '\'', '`'} {
		for at := 0; ; {
			offset := strings.IndexByte(s.text[at:], quote)
			if offset < 0 {
				break
			}
			start := at + offset + 1
			at = start
			for at < len(s.text) && s.text[at] > ' ' && s.text[at] != quote {
				at++
			}
			if at < len(s.text) && s.text[at] == quote && at-start >= shortestPassword && at-start <= longestWord {
				s.judgeLiteral(start, at)
			}
		}
	}
}

// findPhrases finds the headers and connection strings of source code, which have blanks or no name of their own.
func (s *scan) findPhrases() {
	for _, mark := range []string{"Bearer ", "Basic ", "assword=", "AccountKey=", "@tcp("} {
		for at := 0; ; {
			offset := strings.Index(s.text[at:], mark)
			if offset < 0 {
				break
			}
			reach := max(at, at+offset-256)
			start := reach + strings.LastIndexAny(s.text[reach:at+offset], "\n\"'`") + 1
			at = upTo(s.text, at+offset, "\n\"'`")
			s.addPieces(start, at, "", mustBeRandom)
		}
	}
}

const shortestPassword = 8

func (s *scan) judgeLiteral(start, end int) {
	value := s.text[start:end]
	if !has(value, digit) && !isIrregular(value) {
		return
	}
	before := s.text[max(0, start-96) : start-1]
	names := namesBefore(before)
	if strings.HasPrefix(s.text[end+1:], ")") && isInLoginCall(before) {
		names[0] = "password"
	}
	for _, name := range names {
		if policy.TopicOf(name) < policy.AboutSecret {
			continue
		}
		// Tests are full of passwords, and the rest of a program has none but real ones.
		needed := mustBeRandom
		if policy.TopicOf(name) == policy.AboutPassword && looksChosen(value) && !isExample(strings.ToLower(s.file.base)) {
			needed = nameSuffices
		}
		if rule, found := s.judgeValue(name, value, needed); found {
			s.add(start, end, name, rule)
			return
		}
	}
}

// isInLoginCall reports whether code ends after the user's name in login("me", or auth=("me",
func isInLoginCall(code string) bool {
	opener := strings.LastIndexAny(code, "()")
	if opener < 0 || code[opener] != '(' || !endsWithAny(strings.TrimRight(code, blanks), `",`, "',") {
		return false
	}
	call := strings.ToLower(strings.TrimRight(code[:opener], " ="))
	return endsWithAny(call, "login", "auth", "authenticate", "credential", "credentials")
}

// namesBefore returns what code may call the literal that follows it. The first name is that of apiKey = "...",
// 'token' => '...', getenv("TOKEN", "...") or PASSWORD '...'; the second that of token: string = wrap("...").
func namesBefore(code string) (names [2]string) {
	lastWord := func(text string) string {
		text = strings.TrimRight(text, `"'])`)
		return text[backward(text, len(text), alnum|joiner):]
	}
	lead := strings.TrimRight(code, " \t=:>,|?(")
	switch marks := code[len(lead):]; {
	case endsWithAny(lead, "IDENTIFIED BY", "identified by"):
		names[0] = "password"
	case strings.Contains(marks, "(") && !strings.ContainsAny(marks, "=,"):
		if name := lastWord(lead); startsWithAny(strings.ToLower(name), "set", "with") {
			names[0] = name
		}
	case strings.Contains(marks, ",") && !only(lastWord(lead), upper|digit|joiner): // a list of words
	case marks != "":
		names[0] = lastWord(lead)
	}
	line := code[strings.LastIndexAny(code, "\n;{,")+1:]
	if target, source, found := strings.Cut(line, "="); found && !strings.ContainsAny(source, `"'`) {
		target, _, _ = strings.Cut(target, ":")
		names[1] = lastWord(strings.TrimSpace(target))
	}
	return names
}
