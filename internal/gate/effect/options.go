package effect

import (
	"slices"
	"strings"
)

// split sorts the arguments into options and operands, as getopt does, and
// adds the acts of the options' values.
func (r *reading) split() {
	args := r.Args[1:]
	if r.oldStyle && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		args = r.letters(args[0], args[1:])
	}
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		switch {
		case word == "--":
			r.operands = append(r.operands, args...)
			return
		case strings.HasPrefix(word, "--"):
			args = r.long(word, args)
		case len(word) > 1 && (word[0] == '-' || word[0] == '+' && r.stdin == Script):
			args = r.short(word[1:], args)
		case word == "-" && r.name == "env": // the old spelling of -i
		case r.ordered && len(r.operands) >= len(r.lead):
			r.operands = append(append(r.operands, word), args...)
			return
		default:
			r.operands = append(r.operands, word)
		}
	}
}

func (r *reading) long(word string, args []string) []string {
	option, value, attached := strings.Cut(word, "=")
	kind, takes := r.value(option)
	if takes && !attached && len(args) > 0 {
		value, attached, args = args[0], true, args[1:]
	}
	r.note(option)
	if attached {
		args = r.take(option, kind, value, args)
	}
	return args
}

func (r *reading) short(cluster string, args []string) []string {
	for i := range len(cluster) {
		option, value := "-"+cluster[i:i+1], cluster[i+1:]
		r.note(option)
		kind, takes := r.value(option)
		switch {
		case !takes:
		case value != "" && r.stdin != Script: // a shell's -o takes the next word wherever it stands
			return r.take(option, kind, value, args)
		case len(args) > 0:
			args = r.take(option, kind, args[0], args[1:])
		}
	}
	return args
}

// letters reads options with no dash, whose values follow in their order.
func (r *reading) letters(cluster string, args []string) []string {
	for i := range len(cluster) {
		args = r.short(cluster[i:i+1], args)
	}
	return args
}

// note records an option. The bound keeps the search short; no real call nears it.
func (r *reading) note(option string) {
	if len(r.options) > 256 || !slices.Contains(r.options, option) {
		r.options = append(r.options, option)
	}
}

func (r *reading) take(option string, kind Kind, value string, args []string) []string {
	if kind == Command { // python -m MODULE ARG...
		r.runs = true
		r.run(append([]string{r.names[:strings.IndexByte(r.names, ' ')] + ":" + value}, args...))
		return nil
	}
	if strings.HasPrefix(value, "rec") { // grep's --directories=recurse can be cut short too
		r.note(option[:2] + "=recurse")
	}
	r.add(kind, value)
	return args
}
