package gate

import "strings"

func namesRefused(s *subject) (string, bool) {
	for _, entry := range s.settings.Refuse {
		word, hint, _ := strings.Cut(entry, "=")
		word = strings.TrimSpace(word)
		if holdsWhole(strings.ToLower(s.Value), strings.ToLower(word)) {
			s.instead = strings.TrimSpace(hint)
			return quote(word) + " may not be used here", true
		}
	}
	return "", false
}

// holdsWhole reports whether word is in text, other than as part of a longer name or host.
func holdsWhole(text, word string) bool {
	const nameBytes = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	isAt := func(i int, set string) bool { return i >= 0 && i < len(text) && strings.IndexByte(set, text[i]) >= 0 }
	continues := func(i, step int) bool { return isAt(i, nameBytes) || isAt(i, ".") && isAt(i+step, nameBytes) }
	for from := 0; word != ""; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			break
		}
		i += from
		if !continues(i-1, -1) && !continues(i+len(word), 1) {
			return true
		}
		from = i + 1
	}
	return false
}
