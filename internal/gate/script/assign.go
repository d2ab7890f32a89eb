package script

import (
	"slices"
	"strings"

	"entry/internal/gate/effect"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) assign(a *syntax.Assign) {
	words := []*syntax.Word{a.Value}
	if a.Array != nil {
		words = nil
		for _, element := range a.Array.Elems {
			if element.Value != nil {
				words = append(words, element.Value)
			}
		}
	}
	if a.Index != nil {
		w.follow(a.Index)
	}
	var values []expand.Variable
	w.vary(words, func(e *expansion) {
		var old expand.Variable
		if known := w.vars[a.Name.Value]; len(known) > 0 && (a.Append || a.Index != nil) {
			old = known[0]
			w.spend(len(old.List) / 16)
		}
		switch {
		case a.Array != nil:
			values = append(values, array(slices.Concat(old.List, e.fields(words...))))
		case a.Index != nil:
			values = append(values, array(append(slices.Clip(old.List), e.join(expand.AssignValue, a.Value))))
		default:
			values = append(values, scalar(old.Str+e.join(expand.AssignValue, a.Value)))
			w.spend(len(old.Str) / 64)
		}
	})
	w.set(a.Name.Value, values...)
}

// declare follows export, local, declare and their like.
func (w *walker) declare(c *syntax.DeclClause) {
	options := ""
	for _, a := range c.Args {
		switch {
		case a.Name == nil: // an option, or a word such as "A=b"
			var words []string
			w.vary([]*syntax.Word{a.Value}, func(e *expansion) { words = append(words, e.fields(a.Value)...) })
			for _, word := range words {
				if name, value, found := strings.Cut(word, "="); found && syntax.ValidName(name) {
					w.setTexts(name, value)
				} else if strings.HasPrefix(word, "-") && len(options) < 64 {
					options += word
				}
			}
		case a.Naked && strings.Contains(options, "p"):
			w.emit(effect.Act{Kind: effect.Variable, Value: a.Name.Value})
		case a.Naked:
		case strings.Contains(options, "n") && c.Variant.Value != "export" && a.Value != nil:
			w.emit(effect.Act{Kind: effect.Variable, Value: a.Value.Lit()})
			w.set(a.Name.Value, w.vars[a.Value.Lit()]...)
		default:
			w.assign(a)
		}
	}
}
