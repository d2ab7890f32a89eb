package script

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// A test for whether a variable is set reads no secret, so the gate lets it run.

// notePresence notes the variable of a word that is nothing else, as in [ -n "$NAME" ].
func (w *walker) notePresence(node syntax.Node) {
	word, isWord := node.(*syntax.Word)
	if !isWord || len(word.Parts) != 1 {
		return
	}
	part := word.Parts[0]
	if quoted, isQuoted := part.(*syntax.DblQuoted); isQuoted && len(quoted.Parts) == 1 {
		part = quoted.Parts[0]
	}
	if param, isParam := part.(*syntax.ParamExp); isParam {
		w.presenceTests[param] = true
	}
}

// notePresenceInCall looks at the arguments of test and [.
func (w *walker) notePresenceInCall(args []*syntax.Word) {
	if len(args) < 2 || args[0].Lit() != "[" && args[0].Lit() != "test" {
		return
	}
	for i, word := range args[1:] {
		isAlone := i == 0 && (len(args) == 2 || args[2].Lit() == "]")
		if flag := args[i].Lit(); flag == "-n" || flag == "-z" || isAlone {
			w.notePresence(word)
		}
	}
}

// notePresenceInTest looks at a part of [[ ]].
func (w *walker) notePresenceInTest(node syntax.Node) {
	switch test := node.(type) {
	case *syntax.TestClause:
		w.notePresence(test.X)
	case *syntax.UnaryTest:
		if test.Op == syntax.TsNempStr || test.Op == syntax.TsEmpStr || test.Op == syntax.TsNot {
			w.notePresence(test.X)
		}
	}
}

// asksPresence accepts a variable that was noted, and ${NAME:+text}.
func (w *walker) asksPresence(param *syntax.ParamExp) bool {
	alternates := []syntax.ParExpOperator{syntax.AlternateUnset, syntax.AlternateUnsetOrNull}
	return w.presenceTests[param] || param.Exp != nil && slices.Contains(alternates, param.Exp.Op)
}
