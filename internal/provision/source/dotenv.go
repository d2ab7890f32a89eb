package source

import (
	"errors"
	"strings"
)

// blanks includes the no-break space that a copy from a web page brings along.
const blanks = " \t\u00a0"

// parseDotenv returns the secrets in text, or the first error and its line.
func parseDotenv(text string) (secrets []Secret, line int, err error) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") || strings.Contains(text[:min(2, len(text))], "\x00") {
		return nil, 1, errors.New("the file is UTF-16; save it as UTF-8")
	}
	var all set
	text = plainNewlines(text)
	for rest := text; rest != ""; {
		name, value, after, err := nextAssignment(rest)
		if err == nil && name != "" {
			err = all.put(name, value)
		}
		if err != nil {
			return nil, 1 + strings.Count(text[:len(text)-len(rest)], "\n"), err
		}
		rest = after
	}
	return all.secrets, 0, nil
}

func plainNewlines(text string) string {
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// nextAssignment reads what starts on the first line of text. The name is empty
// for a comment or a blank line. After an error, rest starts at the next line.
func nextAssignment(text string) (name, value, rest string, err error) {
	// A mark can start any line of files that were joined with cat.
	text = strings.TrimLeft(text, blanks+byteOrderMark)
	line, rest, _ := strings.Cut(text, "\n")
	if line == "" || line[0] == '#' {
		return "", "", rest, nil
	}
	name, value, found := strings.Cut(line, "=")
	if !found {
		return "", "", rest, errors.New("expected NAME=value; put a value of several lines in quotes")
	}
	name = strings.TrimRight(name, blanks)
	if after, ok := strings.CutPrefix(name, "export"); ok && strings.TrimLeft(after, blanks) != after {
		name = strings.TrimLeft(after, blanks)
	}
	if !isName(name) {
		return "", "", rest, errors.New("the name before = may hold only letters, digits, _, . and -")
	}
	opening := strings.TrimLeft(value, blanks)
	if opening == "" || opening[0] != '"' && opening[0] != '\'' {
		return name, strings.Trim(cutComment(value), blanks), rest, nil
	}
	value, after, closed := unquote(text[len(line)-len(opening):])
	if !closed {
		return "", "", rest, errors.New("a quote opens here and is never closed")
	}
	tail, after, _ := strings.Cut(after, "\n")
	if strings.Trim(cutComment(tail), blanks+"\r") != "" {
		return "", "", rest, errors.New(`text follows the closing quote; use the other kind of quote, or \" inside double quotes`)
	}
	return name, value, after, nil
}

func isName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !isAlnum(r) && r != '_' && r != '.' && r != '-' })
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

// unquote reads the quoted value that text starts with. Double quotes know
// \n, \r, \" and \\; any other backslash stays as typed.
func unquote(text string) (value, rest string, closed bool) {
	if text[0] == '\'' {
		return strings.Cut(text[1:], "'")
	}
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == '"' {
			return out.String(), text[i+1:], true
		}
		if c == '\\' && i+1 < len(text) {
			if escape := strings.IndexByte(`nr"\`, text[i+1]); escape >= 0 {
				c = "\n\r\"\\"[escape]
				i++
			}
		}
		out.WriteByte(c)
	}
	return "", "", false
}
