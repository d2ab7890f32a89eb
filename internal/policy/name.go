package policy

import "strings"

// A reading is what the words of a name add up to.
type reading struct {
	kind      trait // the last secret word, or with none the last hint
	qualifier trait // the word before that
	before    trait // all words before it
	tail      trait // all words after it
	last      trait // the last word that is no variant
	extra     int   // how many of those are no variant

	previous, all trait
}

// longestWord keeps a word in the compiler's own stack buffer. A longer one is known by its end.
const longestWord = 32

// readName splits a name at separators and at changes of letter case.
func readName(name string) (n reading) {
	index.once.Do(fillIndex)
	for i := 0; i < len(name); i++ {
		start, seen := i, class(0)
		for ; i < len(name) && classOf(name[i])&alnum != 0; i++ {
			seen |= classOf(name[i])
		}
		switch chunk := name[start:i]; {
		case chunk == "":
		case seen&lower == 0:
			n.addWord(chunk)
		case seen&upper == 0 || foldedTraits(chunk) != 0:
			n.addFolded(chunk)
		default:
			n.addCamel(chunk)
		}
	}
	return n
}

func (n *reading) addCamel(chunk string) {
	start := 0
	for i := 1; i < len(chunk); i++ {
		endsAcronym := i+1 < len(chunk) && classOf(chunk[i+1]) == lower
		if classOf(chunk[i]) == upper && (classOf(chunk[i-1]) != upper || endsAcronym) {
			n.addFolded(chunk[start:i])
			start = i
		}
	}
	n.addFolded(chunk[start:])
}

func (n *reading) addFolded(word string) {
	var buffer [longestWord]byte
	n.addWord(string(toUpper(&buffer, word)))
}

func foldedTraits(word string) trait {
	var buffer [longestWord]byte
	return traitsOf(string(toUpper(&buffer, word)))
}

func toUpper(buffer *[longestWord]byte, word string) []byte {
	folded := buffer[:copy(buffer[:], word[max(0, len(word)-longestWord):])]
	for i, c := range folded {
		if classOf(c) == lower {
			folded[i] = c - 'a' + 'A'
		}
	}
	return folded
}

// addWord takes a word in upper case, which may be numbered, plural, or several words glued together.
func (n *reading) addWord(word string) {
	if t := traitsOf(word); t != 0 {
		n.add(t)
		return
	}
	word = word[max(0, len(word)-longestWord):]
	stem := word
	for stem != "" && classOf(stem[len(stem)-1]) == digit {
		stem = stem[:len(stem)-1]
	}
	if stem == "" {
		n.add(variant)
		return
	}
	switch singular, isPlural := stem[:len(stem)-1], stem[len(stem)-1] == 'S'; {
	case len(stem) < len(word) && traitsOf(stem) != 0:
		n.add(traitsOf(stem))
	case isPlural && traitsOf(singular) != 0:
		n.add(traitsOf(singular) | plural)
	case n.addGlued(stem, 0), isPlural && n.addGlued(singular, plural):
	case len(stem) > len("SECRET") && hidesSecretWord(stem):
		n.add(secretWord)
		n.add(0)
	default:
		n.add(0)
	}
}

// glued lists the words that are recognised at the end of another.
var glued = [...]string{
	"PASSWORD", "PASSWD", "PASSPHRASE", "PASS", "PWD", "PW", "SECRET", "TOKEN", "KEY", "CREDENTIAL", "CRED", "AUTH", "SALT",
	"DSN", "CONNECTIONSTRING", "CONNSTR", "FILE", "PATH", "DIR", "NAME", "ID", "URL", "COMMAND", "HASH", "SUM", "ROOT",
}

func (n *reading) addGlued(word string, number trait) bool {
	if len(word) < 3 || !index.endsGlued.has(word[len(word)-2:]) {
		return false
	}
	for _, end := range &glued {
		if len(word) <= len(end) || word[len(word)-1] != end[len(end)-1] || !strings.HasSuffix(word, end) {
			continue
		}
		t := traitsOf(end)
		n.addWord(word[:len(word)-len(end)])
		if t == key && n.previous == 0 {
			t = hint // too many words end in -key
		}
		n.add(t | number)
		return true
	}
	return false
}

func (n *reading) add(t trait) {
	if t&text != 0 && n.previous&link != 0 {
		t = connection
	}
	// AUTH after a secret word is a topic: API_KEY_AUTH.
	names := t&secretKinds != 0 && (t&setting == 0 || n.kind&secretKinds == 0)
	if names || t&hint != 0 && (n.kind&secretKinds == 0 || n.kind&setting != 0) {
		n.kind, n.qualifier, n.before, n.tail, n.extra = t, n.previous, n.all, 0, 0
	} else {
		n.tail |= t
		if t&variant == 0 {
			n.extra++
		}
	}
	if t&variant == 0 {
		n.last = t
	}
	n.previous = t
	n.all |= t
}

func hidesSecretWord(word string) bool {
	for i := range len(word) - len("SECRET") + 1 {
		if c := word[i]; (c == 'P' || c == 'S' || c == 'C') && startsWith(word[i:], "PASSWORD", "SECRET", "CREDENTIAL") {
			return true
		}
	}
	return false
}
