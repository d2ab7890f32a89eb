package source

import (
	"errors"
	"strings"
)

// blanks includes the no-break space that a copy from a web page brings along.
const blanks = " \t\u00a0"

// parseDotenv returns the secrets in text, or the first error and its line.
func parseDotenv(text string) (secrets []Secret, line int, err error) {
	if isUTF16(text) {
		return nil, 1, errors.New("the file is UTF-16; save it as UTF-8")
	}
	var file dotenv
	text = plainNewlines(text)
	for rest := text; rest != ""; {
		name, value, after, err := nextAssignment(rest)
		if err == nil && name != "" {
			err = file.assign(name, value)
		}
		if err != nil {
			return nil, 1 + strings.Count(text[:len(text)-len(rest)], "\n"), err
		}
		rest = after
	}
	return file.secrets, 0, nil
}

func isUTF16(text string) bool {
	start := text[:min(2, len(text))]
	return start == "\xff\xfe" || start == "\xfe\xff" || strings.Contains(start, "\x00")
}

// written is a value as it stands in the file.
type written struct {
	quote byte   // 0 if it has none
	text  string // between the quotes
}

func plainNewlines(text string) string {
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// nextAssignment reads what starts on the first line of text. The name is empty
// for a comment or a blank line. After an error, rest starts at the next line.
func nextAssignment(text string) (name string, value written, rest string, err error) {
	// A mark can start any line of files that were joined with cat.
	text = strings.TrimLeft(text, blanks+byteOrderMark)
	line, rest, _ := strings.Cut(text, "\n")
	if line == "" || line[0] == '#' {
		return "", value, rest, nil
	}
	name, unquoted, found := strings.Cut(line, "=")
	if !found {
		return "", value, rest, errors.New("expected NAME=value; put a value of several lines in quotes")
	}
	name = strings.TrimRight(name, blanks)
	if after, ok := strings.CutPrefix(name, "export"); ok && strings.TrimLeft(after, blanks) != after {
		name = strings.TrimLeft(after, blanks)
	}
	if !isName(name) {
		return "", value, rest, errors.New("the name before = may hold only letters, digits, _, . and -")
	}
	opening := strings.TrimLeft(unquoted, blanks)
	quoted := text[len(line)-len(opening):]
	if opening == "" || !isQuoted(quoted) {
		return name, written{text: strings.Trim(cutComment(unquoted), blanks)}, rest, nil
	}
	value, after, err := cutQuoted(quoted)
	if err != nil {
		return "", value, rest, err
	}
	return name, value, after, nil
}

// isQuoted reports whether text starts with a quote. A backtick is one only if another ends the value.
func isQuoted(text string) bool {
	if text[0] != '`' {
		return text[0] == '"' || text[0] == '\''
	}
	_, after, closed := strings.Cut(text[1:], "`")
	return closed && endsLine(after)
}

// cutQuoted returns the quoted value that text starts with, and the lines after it.
func cutQuoted(text string) (value written, rest string, err error) {
	quote, text := text[0], text[1:]
	end := strings.IndexByte(text, quote)
	if quote == '"' {
		end = indexUnescaped(text, quote)
	}
	switch {
	case end < 0:
		return value, "", errors.New("a quote opens here and is never closed")
	case !endsLine(text[end+1:]):
		return value, "", errors.New(`text follows the closing quote; use double quotes, with \" for one inside`)
	case quote == '\'' && mayBeEscaped(text, end):
		return value, "", errors.New(`tools differ on \' in single quotes; use double quotes, with ' or \\ inside`)
	}
	_, rest, _ = strings.Cut(text[end:], "\n")
	return written{quote, text[:end]}, rest, nil
}

// mayBeEscaped reports whether the single quote at end could as well be one that python-dotenv
// escaped: a backslash comes before it, and a later quote could close the value.
func mayBeEscaped(text string, end int) bool {
	if !strings.HasSuffix(text[:end], `\`) {
		return false
	}
	comment, _, _ := strings.Cut(text[end+1:], "\n")
	later := indexUnescaped(text, '\'')
	return strings.Contains(comment, "'") || later > end && endsLine(text[later+1:])
}

// indexUnescaped returns the index of the first quote that no backslash escapes, or -1.
func indexUnescaped(text string, quote byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case quote:
			return i
		case '\\':
			i++
		}
	}
	return -1
}

// endsLine reports whether the first line of text holds at most a comment.
func endsLine(text string) bool {
	text = strings.TrimLeft(text, blanks+"\r")
	return text == "" || text[0] == '\n' || text[0] == '#'
}

func isName(name string) bool { return name != "" && leadingName(name, "_.-") == name }

// leadingName returns the letters, digits and signs that text starts with.
func leadingName(text, signs string) string {
	rest := strings.TrimLeftFunc(text, func(r rune) bool { return isAlnum(r) || strings.ContainsRune(signs, r) })
	return text[:len(text)-len(rest)]
}

func isAlnum(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// cutComment cuts a line at the first # that follows a blank.
func cutComment(line string) string {
	for i := 1; i < len(line); i++ {
		if line[i] == '#' && len(strings.TrimRight(line[:i], blanks)) < i {
			return line[:i]
		}
	}
	return line
}
