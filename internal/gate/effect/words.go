package effect

import (
	"strings"
	"unicode"
)

func (r *reading) addAll(kind Kind, words []string) {
	for _, word := range words {
		r.add(kind, word)
	}
}

func (r *reading) emit(kind Kind, word string) {
	r.acts = append(r.acts, Act{Kind: kind, Value: word, Dir: r.Dir})
}

// add turns a word and the kind that a table gives it into acts.
func (r *reading) add(kind Kind, word string) {
	switch kind {
	case Text:
	case Use:
		r.acts = append(r.acts, Uses(word, r.Dir)...)
	case code:
		r.runs = true
		r.addFragments(word)
	case sedCode:
		r.addSedFiles(word)
	case filter:
		r.acts = append(r.acts, Picks(word)...)
	case chdir:
		r.base = Join(r.base, word)
	case tarDir:
		r.base = Join(r.base, word)
		if IsSeen(r.base) {
			r.emit(Walk, r.base)
		}
	case pathList:
		r.emit(Walk, Unknown)
	case target:
		r.targets = append(r.targets, word)
	case link:
		r.emit(Use, word)
		if IsSeen(Join(r.Dir, word)) {
			r.emit(Walk, word)
		}
	case format:
		if strings.Contains(word, "environ") {
			r.emit(Environ, r.name)
		}
	case Walk, Fill:
		// To scp and rsync, HOST:PATH is on another machine.
		if host, _, found := strings.Cut(word, ":"); !found || strings.Contains(host, "/") || !has("scp rsync", r.name) {
			r.emit(kind, word)
		}
	default:
		r.emit(kind, word)
	}
}

// Uses returns an act for each path that a word may hold: all of it, and the
// parts of -fFILE, --file=FILE, @FILE, FILE:/mount, A,B and file://FILE.
func Uses(word, dir string) []Act {
	for _, scheme := range []string{"file://", "sqlite:///"} {
		word = strings.Replace(word, scheme, ":", 1)
	}
	if strings.Contains(word, "://") {
		return nil
	}
	acts := []Act{{Kind: Use, Value: word, Dir: dir}}
	if strings.ContainsAny(word, " \n") {
		return acts
	}
	if len(word) > 2 && word[0] == '-' && word[1] != '-' {
		word = word[2:]
	}
	for part := range strings.FieldsFuncSeq(word, func(c rune) bool { return strings.ContainsRune("=:,@<", c) }) {
		if part != acts[0].Value {
			acts = append(acts, Act{Kind: Use, Value: part, Dir: dir})
		}
	}
	return acts
}

// Picks returns the reads of a search that picks files by a glob, such as *.{pem,key}.
func Picks(glob string) (acts []Act) {
	if strings.HasPrefix(glob, "!") {
		return nil
	}
	before, rest, _ := strings.Cut(glob, "{")
	choices, after, _ := strings.Cut(rest, "}")
	if len(glob) > maxCopied {
		before, choices, after = glob, "", ""
	}
	for choice := range strings.SplitSeq(choices, ",") {
		acts = append(acts, Act{Kind: Read, Value: Unknown + "/" + before + choice + after})
	}
	return acts
}

func isName(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }

func isPath(c rune) bool { return isName(c) || strings.ContainsRune("/.-~*"+Unknown, c) }

// addFragments finds the paths and variables in code of any language.
func (r *reading) addFragments(text string) {
	proc := strings.Contains(text, "/proc")
	for rest := text; ; {
		start := strings.IndexFunc(rest, isPath)
		if start < 0 {
			break
		}
		// f().env is a property, and \.env part of a pattern.
		property := start > 0 && rest[start] == '.' && strings.ContainsAny(rest[start-1:start], `)]?\`)
		rest = rest[start:]
		token := rest[:len(rest)-len(strings.TrimLeftFunc(rest, isPath))]
		rest = rest[len(token):]
		switch {
		case proc && (token == "environ" || strings.HasSuffix(token, "/environ")):
			r.emit(Environ, "/proc/*/environ")
		case !property && !strings.HasPrefix(rest, "(") && strings.Trim(token, "*/.") != "":
			r.emit(Use, token)
		}
	}
	if strings.Contains(text, "env") || strings.Contains(text, "ENV") {
		for name := range strings.FieldsFuncSeq(text, func(c rune) bool { return !isName(c) }) {
			r.emit(Variable, name)
		}
	}
}

// addSedFiles finds the files of sed's r and w commands.
func (r *reading) addSedFiles(text string) {
	for command := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ';' || c == '\n' }) {
		switch letter, file, _ := strings.Cut(strings.TrimLeft(command, "0123456789,$ "), " "); letter {
		case "r", "R":
			r.emit(Read, file)
		case "w", "W":
			r.emit(Redirect, file)
		}
	}
}
