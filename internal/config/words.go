package config

import (
	"errors"
	"fmt"
	"strings"
)

// parseWords splits a command by a shell's rules for blanks, quotes and backslashes,
// and leaves each ${...} within one word for Interpolate. The usual libraries drop
// all that follows a # or a &&, without an error.
func parseWords(v Located) (words []Located, err error) {
	var (
		word    strings.Builder
		started bool // a pair of quotes starts a word, even if it stays empty
		quote   byte
		braces  int
	)
	finish := func() {
		if started {
			words = append(words, Located{word.String(), v.At})
		}
		word.Reset()
		started = false
	}
	for text := v.Text; text != ""; {
		c, rest := text[0], text[1:]
		kept := text[:1]
		switch {
		case quote != 0 && c == quote:
			quote, kept = 0, ""
		case quote == '\'':
		case c == '\\' && rest == "":
			return nil, errors.New("the command ends in a backslash")
		case c == '\\' && rest[0] == '\n':
			text = rest[1:]
			continue
		case c == '\\' && (quote == 0 || strings.IndexByte("\"\\$`", rest[0]) >= 0):
			kept, rest = rest[:1], rest[1:]
		case quote != 0:
		case c == '"' || c == '\'':
			quote, kept = c, ""
		case strings.HasPrefix(text, "$$"):
			kept, rest = text[:2], text[2:]
		case strings.HasPrefix(text, "${"):
			kept, rest, braces = text[:2], text[2:], braces+1
		case braces > 0 && c == '{':
			braces++
		case braces > 0 && c == '}':
			braces--
		case braces > 0:
		case strings.IndexByte("|&;<>", c) >= 0:
			return nil, fmt.Errorf("the command has a %c, but no shell runs it; "+
				"write [sh, -c, LINE] for a shell, or quote the %[1]c if it is text", c)
		case c == ' ' || c == '\t' || c == '\n':
			finish()
			text = rest
			continue
		}
		word.WriteString(kept)
		text, started = rest, true
	}
	if quote != 0 {
		return nil, errors.New("the command has an open quote")
	}
	finish()
	return words, nil
}
