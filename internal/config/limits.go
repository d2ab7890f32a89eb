package config

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// Limits of the settings file. Its size alone does not bound the parser, which takes half a kilobyte for each word,
// copies the keys above each value, and needs time in the square of a mapping's keys.
// A thousand services fit them all.
const (
	maxFileSize = 1 << 20
	maxWords    = 200_000
	maxItems    = 100_000 // of all lists
	maxKeys     = 20_000  // of all mappings
	maxSiblings = 2_000   // keys of one mapping
	maxKeySize  = 256
	maxDepth    = 32
	maxExpanded = 2 << 20 // what aliases stand for
)

// checkWords comes before the lexer. A line of comment is one word, and so is each sign of a list or mapping.
func (d *document) checkWords(text string) error {
	words := 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			words++
			continue
		}
		for word := range strings.FieldsSeq(line) {
			words++
			for _, c := range word {
				if strings.ContainsRune(",[]{}", c) {
					words += 2 // it, and what it parts from the word
				}
			}
		}
	}
	if words > maxWords {
		return Origin(d.path).Errorf("the file has more than the limit of %d words", maxWords)
	}
	return nil
}

// level is a list or mapping that the present token is inside.
type level struct {
	column int // of its keys or dashes; 0 if it is in brackets
	keys   int
}

// tally counts what the tokens so far add up to.
type tally struct {
	levels      []level
	items, keys int
}

// checkShape comes before the parser.
func (d *document) checkShape(tokens token.Tokens) error {
	var s tally
	for i, t := range tokens {
		var err error
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			s.levels = append(s.levels, level{})
			s.items++
		case token.SequenceEndType, token.MappingEndType:
			s.levels = s.levels[:max(len(s.levels)-1, 0)]
		case token.SequenceEntryType, token.CollectEntryType, token.MappingKeyType:
			s.enter(t.Position.Column)
			s.items++
		case token.MappingValueType:
			err = s.addKey(tokens[max(i-1, 0)])
		}
		switch {
		case err != nil:
			return d.at(t).Errorf("%w", err)
		case len(s.levels) > maxDepth:
			return d.at(t).Errorf("nested more than %d deep", maxDepth)
		case s.items > maxItems:
			return d.at(t).Errorf("the file's lists have more than the limit of %d items", maxItems)
		}
	}
	return nil
}

// enter returns the level that a key or dash in a column belongs to. In brackets, columns mean nothing.
func (s *tally) enter(column int) *level {
	for len(s.levels) > 0 && s.levels[len(s.levels)-1].column > column {
		s.levels = s.levels[:len(s.levels)-1]
	}
	if n := len(s.levels); n == 0 || s.levels[n-1].column != 0 && s.levels[n-1].column < column {
		s.levels = append(s.levels, level{column: column})
	}
	return &s.levels[len(s.levels)-1]
}

func (s *tally) addKey(key *token.Token) error {
	mapping := s.enter(key.Position.Column)
	mapping.keys++
	s.keys++
	switch {
	case len(key.Value) > maxKeySize:
		return fmt.Errorf("a key is longer than the limit of %d bytes", maxKeySize)
	case mapping.keys > maxSiblings:
		return fmt.Errorf("a mapping has more than the limit of %d keys", maxSiblings)
	case s.keys > maxKeys:
		return fmt.Errorf("the file has more than the limit of %d keys", maxKeys)
	}
	return nil
}
