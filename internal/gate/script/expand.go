package script

import (
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"entry/internal/gate/effect"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxProduct bounds the combinations of values that are tried. Past it, each
// value is still tried once.
const maxProduct = 256

// An axis is a variable or a substitution, the values that it may have, and the one now in use.
type axis struct {
	values []expand.Variable
	pick   int
}

// An expansion is the words of one command under one choice of values.
type expansion struct {
	*walker
	config expand.Config
	axes   []*axis
	names  map[string]*axis
	subs   map[syntax.Node]*axis
}

// vary follows the substitutions in words, then calls body for each choice of
// the values in them.
func (w *walker) vary(words []*syntax.Word, body func(*expansion)) {
	e := &expansion{walker: w, config: w.globbing, names: map[string]*axis{}}
	e.config.Env, e.config.ExtGlob = e, true
	e.config.ReadDir2, e.config.CmdSubst, e.config.ProcSubst = e.readDir, e.cmdSubst, e.procSubst
	e.names[cwd] = e.add(w.vars[cwd])
	for _, word := range words {
		if word != nil {
			syntax.Walk(word, e.scan)
		}
	}
	product, longest := 1, 1
	for _, a := range e.axes {
		product, longest = min(product*len(a.values), maxProduct+1), max(longest, len(a.values))
	}
	rounds := product
	if product > maxProduct {
		rounds = longest
	}
	for round := 0; round < rounds && w.spend(len(e.axes)); round++ {
		n := round
		for _, a := range e.axes {
			a.pick = n % len(a.values)
			if product <= maxProduct {
				n /= len(a.values)
			}
		}
		body(e)
	}
}

// follow judges the substitutions and variables in a node whose value does not matter.
func (w *walker) follow(node syntax.Node) {
	e := &expansion{walker: w, names: map[string]*axis{}}
	syntax.Walk(node, e.scan)
}

func (e *expansion) add(values []expand.Variable) *axis {
	e.axes = append(e.axes, &axis{values: values})
	return e.axes[len(e.axes)-1]
}

func (e *expansion) scan(node syntax.Node) bool {
	e.notePresenceInTest(node)
	switch node := node.(type) {
	case *syntax.ParamExp:
		if node.Param != nil {
			e.parameter(node)
		}
	case *syntax.CmdSubst:
		e.substitute(node, node.Stmts)
		return false
	case *syntax.ProcSubst:
		e.substitute(node, node.Stmts)
		return false
	}
	return e.spend(1)
}

func (e *expansion) parameter(param *syntax.ParamExp) {
	name := key(param.Param.Value)
	if !e.asksPresence(param) {
		e.emit(effect.Act{Kind: effect.Variable, Value: name})
	}
	values := e.vars[name]
	switch {
	case e.names[name] != nil:
		return
	case len(values) > 0:
	case slices.Contains([]string{"$", "!", "?", "0", "-", "RANDOM", "BASHPID", "PPID", "UID"}, name):
		values = []expand.Variable{scalar(effect.Unknown)}
	case param.Exp != nil && slices.Contains([]syntax.ParExpOperator{
		syntax.AlternateUnset, syntax.AlternateUnsetOrNull, syntax.DefaultUnset, syntax.DefaultUnsetOrNull,
		syntax.AssignUnset, syntax.AssignUnsetOrNull,
	}, param.Exp.Op):
		values = []expand.Variable{{}}
	default: // a start-up file may set it
		values = []expand.Variable{scalar(effect.Unknown), scalar("")}
	}
	e.names[name] = e.add(values)
}

func (e *expansion) substitute(node syntax.Node, stmts []*syntax.Stmt) {
	var values []expand.Variable
	for _, text := range e.capture(func() { e.nested(&e.walker.subs, func() { e.stmts(stmts) }) }) {
		values = append(values, scalar(text))
	}
	if e.subs == nil {
		e.subs = map[syntax.Node]*axis{}
	}
	e.subs[node] = e.add(values)
}

func (e *expansion) cmdSubst(out io.Writer, node *syntax.CmdSubst) error {
	text := effect.Unknown
	if a := e.subs[node]; a != nil {
		text = a.values[a.pick].Str
	}
	_, err := io.WriteString(out, text)
	return err
}

func (e *expansion) procSubst(*syntax.ProcSubst) (string, error) { return "/dev/null", nil }

func (e *expansion) readDir(dir string) ([]fs.DirEntry, error) {
	if !e.spend(20) {
		return nil, e.err
	}
	entries, err := os.ReadDir(dir)
	e.spend(len(entries))
	if os.IsPermission(err) {
		return nil, nil // bash skips a closed folder; an error would end the glob
	}
	return entries, err
}

// Get returns the value that a variable has in this round.
func (e *expansion) Get(name string) expand.Variable {
	var value expand.Variable
	if a := e.names[key(name)]; a != nil {
		value = a.values[a.pick]
	} else if values := e.vars[key(name)]; len(values) > 0 {
		value = values[0]
	} else {
		e.emit(effect.Act{Kind: effect.Variable, Value: name}) // by ${!name}, or in arithmetic
	}
	if key(name) == "@" {
		return positional(name, value)
	}
	return value
}

// Set takes the value of ${name:=value} for later commands.
func (e *expansion) Set(name string, value expand.Variable) error {
	if syntax.ValidName(name) {
		e.set(name, value)
	}
	return nil
}

// Each lists no variable: only ${!prefix*} asks.
func (e *expansion) Each(func(string, expand.Variable) bool) {}

func (e *expansion) dir() string { return e.Get(cwd).Str }

// fields expands words as the arguments of a command.
func (e *expansion) fields(words ...*syntax.Word) []string {
	var fields []string
	for _, word := range words {
		if text := word.Lit(); text != "" && !strings.ContainsAny(text, `\~{*?[`) {
			e.note(text)
			fields = append(fields, text)
			continue
		}
		if text := word.Lit(); strings.Contains(text, "**") && !e.globbing.GlobStar {
			// expand lets a run of stars match a leading dot, which bash does not.
			for strings.Contains(text, "**") {
				text = strings.ReplaceAll(text, "**", "*")
			}
			word = &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: text}}}
		}
		more, err := e.split(word)
		if err != nil {
			more, err = e.split(&syntax.Word{Parts: blanked(word.Parts)})
		}
		if err != nil && strings.Contains(err.Error(), "exceed") {
			e.giveUp("this word: %v", err)
		} else if err != nil { // a glob that bash takes as it stands
			more = []string{e.join(expand.Literal, word)}
		}
		fields = append(fields, more...)
	}
	return fields
}

func (e *expansion) split(word *syntax.Word) (fields []string, _ error) {
	for field, err := range expand.FieldsSeq(&e.config, word) {
		e.note(field)
		if err != nil || e.err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}

// join expands a word that is not split, by one of expand's functions.
func (e *expansion) join(how func(*expand.Config, *syntax.Word) (string, error), word *syntax.Word) string {
	text, err := how(&e.config, word)
	if err != nil {
		text, _ = how(&e.config, &syntax.Word{Parts: blanked(word.Parts)}) // nothing is left that can fail
	}
	e.note(text)
	return text
}

// blanked returns parts with Unknown for each expansion that can fail, such as
// arithmetic on an unknown value.
func blanked(parts []syntax.WordPart) []syntax.WordPart {
	parts = slices.Clone(parts)
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			parts[i] = &syntax.DblQuoted{Parts: blanked(part.Parts)}
		case *syntax.ParamExp, *syntax.ArithmExp, *syntax.CmdSubst:
			parts[i] = &syntax.Lit{Value: effect.Unknown}
		}
	}
	return parts
}
