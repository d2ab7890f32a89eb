package config

import (
	"errors"
	"fmt"
	"strings"
)

// Lookup returns a variable, or an error if the settings file may not use it.
type Lookup func(name string) (value string, set bool, err error)

// Interpolate replaces $NAME, ${NAME} and $$ as Compose does, with the operators
// -, ? and +, each with or without a colon. What a variable holds stays text.
func (v Located) Interpolate(lookup Lookup) (string, error) {
	text, _, err := interpolate(v.Text, lookup, 0)
	if err != nil {
		return "", v.At.Errorf("%w", err)
	}
	return text, nil
}

var errBraces = errors.New("a ${ is not a variable's name, an operator and a }; write $$ for a plain $")

// interpolate expands text, inside braces only up to the one that closes them.
func interpolate(text string, lookup Lookup, depth int) (expanded, rest string, err error) {
	if depth > maxDepth {
		return "", "", fmt.Errorf("${...} is nested more than %d deep", maxDepth)
	}
	var out strings.Builder
	for text != "" {
		c := text[0]
		text = text[1:]
		switch {
		case c == '}' && depth > 0:
			return out.String(), text, nil
		case c != '$':
			out.WriteByte(c)
		case strings.HasPrefix(text, "$"):
			out.WriteByte('$')
			text = text[1:]
		default:
			var value string
			if value, text, err = variable(text, lookup, depth); err != nil {
				return "", "", err
			}
			out.WriteString(value)
		}
	}
	if depth > 0 {
		return "", "", errBraces
	}
	return out.String(), "", nil
}

// variable expands what follows a $.
func variable(text string, lookup Lookup, depth int) (value, rest string, err error) {
	rest, braced := strings.CutPrefix(text, "{")
	end := strings.IndexFunc(rest, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
	if end < 0 {
		end = len(rest)
	}
	name, rest := rest[:end], rest[end:]
	if name == "" || name[0] <= '9' {
		if braced {
			return "", "", errBraces
		}
		return "$", text, nil
	}
	value, set, err := lookup(name)
	if err != nil || !braced {
		return value, rest, err
	}
	if rest, ok := strings.CutPrefix(rest, "}"); ok {
		return value, rest, nil
	}
	rest, colon := strings.CutPrefix(rest, ":")
	if rest == "" {
		return "", "", errBraces
	}
	operator, present := rest[0], set && (value != "" || !colon)
	operand, rest, err := interpolate(rest[1:], lookup, depth+1)
	switch {
	case err != nil:
	case operator == '-' && !present, operator == '+' && present:
		value = operand
	case operator == '?' && !present:
		err = fmt.Errorf("%s is not set: %s", name, operand)
	case operator != '-' && operator != '+' && operator != '?':
		err = errBraces
	}
	return value, rest, err
}
