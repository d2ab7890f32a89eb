package script

import (
	"strings"

	"entry/internal/gate/effect"

	"mvdan.cc/sh/v3/syntax"
)

type function struct {
	body           *syntax.Stmt
	called, active bool
}

func (w *walker) define(decl *syntax.FuncDecl) {
	f := &function{body: decl.Body}
	w.declared = append(w.declared, f)
	if decl.Name != nil {
		w.functions[decl.Name.Value] = f
	}
}

func (w *walker) invoke(f *function, args []string) {
	outer := w.vars["@"]
	f.called, f.active = true, true
	w.setArgs(args)
	w.stmt(f.body, false)
	w.set("@", outer...)
	f.active = false
}

func (w *walker) call(c *syntax.CallExpr) {
	chained := w.chained
	var calls []effect.Call
	w.notePresenceInCall(c.Args)
	w.vary(c.Args, func(e *expansion) {
		if args := e.fields(c.Args...); len(args) > 0 {
			calls = append(calls, effect.Call{Args: args, Dir: e.dir(), Stdin: w.stdin})
		}
	})
	// NAME=value before a command lasts for that command alone.
	var outer []change
	for _, a := range c.Assigns {
		outer = append(outer, change{a.Name.Value, w.vars[a.Name.Value]})
		w.assign(a)
		if len(calls) > 0 {
			w.handOver(calls[0].Dir, w.texts(a.Name.Value)...)
		}
	}
	if len(calls) == 0 {
		return
	}
	w.chained = chained
	if !w.builtin(calls) {
		for i, call := range calls {
			if i == 0 {
				w.run(call)
			} else {
				w.maybe(func() { w.run(call) })
			}
		}
	}
	for _, c := range outer {
		w.set(c.name, c.old...)
	}
}

// handOver judges the values of variables that are set for one program, which may open them.
func (w *walker) handOver(dir string, values ...string) {
	for _, value := range values {
		for _, act := range effect.Uses(value, dir) {
			w.emit(act)
		}
	}
}

func (w *walker) run(call effect.Call) {
	if !w.spend(len(call.Args) + len(call.Stdin)) {
		return
	}
	if f := w.functions[call.Args[0]]; f != nil && !f.active {
		w.invoke(f, call.Args[1:])
		return
	}
	if call.Args[0] == "eval" {
		w.nested(&w.scripts, func() { w.text(strings.TrimPrefix(strings.Join(call.Args[1:], " "), "-- ")) })
		return
	}
	w.program(call)
}

func (w *walker) program(call effect.Call) {
	mark := len(w.stdout)
	w.apart(func() {
		for _, act := range effect.Of(call) {
			switch act.Kind {
			case effect.Export:
				name, value, _ := strings.Cut(act.Value, "=")
				if syntax.ValidName(name) {
					w.setTexts(name, value)
				}
				w.handOver(act.Dir, value)
			case effect.Command:
				if w.spend(len(act.Args)) {
					w.program(effect.Call{Args: act.Args, Dir: act.Dir, Stdin: call.Stdin})
				}
			case effect.Script:
				w.shell(act)
			default:
				w.emit(act)
			}
		}
	})
	if len(w.stdout) == mark {
		for _, text := range output(call) {
			w.spend(len(text) / 16)
			w.stdout = append(w.stdout, text)
		}
	}
}

// shell follows the text that a new shell is given.
func (w *walker) shell(act effect.Act) {
	stdin := w.stdin
	if len(stdin) > 0 && stdin[0] == act.Value {
		w.stdin = []string{effect.Unknown} // the text was its input, and is used up
	}
	w.setTexts(cwd, act.Dir)
	w.setArgs(nil)
	if len(act.Args) > 0 {
		w.setTexts("0", act.Args[0])
		w.setArgs(act.Args[1:])
	}
	w.nested(&w.scripts, func() { w.text(act.Value) })
	w.stdin = stdin
}
