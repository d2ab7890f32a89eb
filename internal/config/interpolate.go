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
// unset names the variables that came to nothing for want of a value and a default.
func (v Located) Interpolate(lookup Lookup) (text string, unset []string, err error) {
	e := expander{lookup: lookup}
	text, _, err = e.text(v.Text, 0)
	if err != nil {
		return "", nil, v.At.Errorf("%w", err)
	}
	return text, e.unset, nil
}

type expander struct {
	lookup Lookup
	unset  []string
	unused bool // the text is an operand that does not apply, so it may lack variables
}

var errBraces = errors.New("a ${ is not a variable's name, an operator and a }; write $$ for a plain $")

// text expands text, inside braces only up to the one that closes them.
func (e *expander) text(text string, depth int) (expanded, rest string, err error) {
	if depth > maxDepth {
		return "", "", fmt.Errorf("${...} is nested more than %d deep", maxDepth)
	}
	var out strings.Builder
	for open := 0; text != ""; {
		c := text[0]
		text = text[1:]
		switch {
		case c == '}' && depth > 0 && open == 0:
			return out.String(), text, nil
		case c == '{':
			open++ // as in a default that is JSON
			out.WriteByte(c)
		case c == '}':
			open--
			out.WriteByte(c)
		case c != '$':
			out.WriteByte(c)
		case strings.HasPrefix(text, "$"):
			out.WriteByte('$')
			text = text[1:]
		default:
			var value string
			value, text, err = e.variable(text, depth)
			if err != nil {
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
func (e *expander) variable(text string, depth int) (value, rest string, err error) {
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
	value, set, err := e.lookup(name)
	if err != nil {
		return "", "", err
	}
	if !braced || strings.HasPrefix(rest, "}") {
		if braced {
			rest = rest[1:]
		}
		if !set && !e.unused {
			e.unset = append(e.unset, name)
		}
		return value, rest, nil
	}
	rest, colon := strings.CutPrefix(rest, ":")
	if rest == "" {
		return "", "", errBraces
	}
	operator, present := rest[0], set && (value != "" || !colon)
	if operator != '-' && operator != '+' && operator != '?' {
		return "", "", errBraces
	}
	outer, applies := e.unused, present == (operator == '+')
	e.unused = outer || !applies
	operand, rest, err := e.text(rest[1:], depth+1)
	e.unused = outer
	switch {
	case err != nil || outer || !applies:
		return value, rest, err
	case operator == '?':
		return "", "", fmt.Errorf("%s is not set: %s", name, operand)
	}
	return operand, rest, nil
}
