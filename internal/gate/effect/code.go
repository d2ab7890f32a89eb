package effect

import (
	"strings"
	"unicode"
)

// This file reads programs in other languages, as far as they all agree: they have string literals and calls.

func isName(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }

func isPath(c rune) bool { return isName(c) || strings.ContainsRune("/.-~*"+Unknown, c) }

// lookBack is how much of the code before a literal or a name shows what is done with it.
const lookBack = 48

// addCode finds the paths and variables that code uses, and passes over those that it only mentions.
func (r *reading) addCode(text string) {
	namesProc := strings.Contains(text, "/proc")
	for at := 0; at < len(text); {
		start, end, next := nextLiteral(text, at)
		r.addNames(text, at, start)
		r.addPaths(text[at:start], namesProc)
		before, literal := text[max(0, start-lookBack):start], text[start:end]
		before = strings.TrimRight(before, "\"'` ")
		switch {
		case endsInAny(before, "system( popen( Popen( run( call( check_output( exec( execSync( getoutput("):
			r.addPaths(literal, namesProc)
		case strings.HasSuffix(text[:start], "`") && strings.Contains(literal, "${") && !strings.Contains(literal, "\n"):
			r.addNames(text, start, end) // a template of JavaScript
			r.addPaths(literal, namesProc)
		case strings.ContainsAny(literal, " \n\"'\\"): // a sentence, or another file's code
		case readsVariable(before):
			r.emit(Variable, literal)
		case !onlyMentions(before, text[next:]):
			r.addPaths(literal, namesProc)
		}
		at = next
	}
}

// nextLiteral returns where the content of the next string literal starts and ends, and where code goes on.
// A comment counts as one, with its blanks.
func nextLiteral(text string, at int) (start, end, next int) {
	for ; at < len(text); at++ {
		rest := text[at:]
		isComment := strings.HasPrefix(rest, "# ") || strings.HasPrefix(rest, "// ")
		quote := rest[:1]
		switch {
		case isComment && (at == 0 || text[at-1] <= ' '):
			line, _, _ := strings.Cut(rest, "\n")
			return at, at + len(line), at + len(line)
		case strings.HasPrefix(rest, `"""`), strings.HasPrefix(rest, "'''"):
			quote = rest[:3]
		case !strings.Contains("\"'`", quote):
			continue
		}
		start = at + len(quote)
		for end = start; end < len(text) && !strings.HasPrefix(text[end:], quote); end++ {
			if text[end] == '\\' {
				end++
			}
		}
		if end >= len(text) { // the quote was in a pattern, so all that follows is code
			break
		}
		return start, end, end + len(quote)
	}
	return len(text), len(text), len(text)
}

func endsInAny(text, list string) bool {
	for suffix := range strings.SplitSeq(list, " ") {
		if strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}

// readsVariable reports whether the name after this code is that of a variable whose value is wanted:
// os.environ["NAME"], process.env.NAME and $ENV{NAME}, but not !!process.env.NAME or bool(os.getenv("NAME")).
func readsVariable(before string) bool {
	if !endsInAny(strings.ToLower(before), "environ[ environ.get( getenv( env. env[ env{ env.get( env.fetch(") {
		return false
	}
	lead := strings.TrimRight(strings.TrimRightFunc(before[:len(before)-1], isPath), "$ ")
	return !endsInAny(lead, "! bool( Boolean( not if if( defined(") && !strings.HasSuffix(lead, "if (")
}

// onlyMentions reports whether the code around a path opens no file: it tests for one, or uses the name as text.
func onlyMentions(before, after string) bool {
	const tests = "exists( existsSync( isfile( exist?( file_exists( "
	const texts = "print( log( write( append( push( add( replace( includes( startswith( endswith( == !="
	isTested := strings.HasPrefix(after, ").exists(") || strings.HasPrefix(after, ").is_file(")
	isCompared := strings.HasPrefix(after, " in ") || strings.HasPrefix(after, " not in ")
	return isTested || isCompared || endsInAny(before, tests+texts)
}

// addNames finds the variables that text[start:end] reads by a bare name.
func (r *reading) addNames(text string, start, end int) {
	for at := start + 1; at < end; at++ {
		if (text[at-1] == '.' || text[at-1] == '{') && readsVariable(text[max(0, at-lookBack):at]) {
			rest := text[at:end]
			r.emit(Variable, rest[:len(rest)-len(strings.TrimLeftFunc(rest, isName))])
		}
	}
}

// addPaths takes each word that could be a path for one.
func (r *reading) addPaths(text string, namesProc bool) {
	for rest := text; ; {
		start := strings.IndexFunc(rest, isPath)
		if start < 0 {
			return
		}
		// f().env is a property, and \.env part of a pattern.
		isProperty := start > 0 && rest[start] == '.' && strings.ContainsAny(rest[start-1:start], `)]?\`)
		rest = rest[start:]
		token := rest[:len(rest)-len(strings.TrimLeftFunc(rest, isPath))]
		rest = rest[len(token):]
		switch {
		case namesProc && (token == "environ" || strings.HasSuffix(token, "/environ")):
			r.emit(Environ, "/proc/*/environ")
		case !isProperty && !strings.HasPrefix(rest, "(") && strings.Trim(token, "*/.") != "":
			r.emit(Use, token)
		}
	}
}
