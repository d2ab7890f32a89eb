package plan

import (
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/policy"
)

// Explanation is what becomes of one variable, and why. It holds no value.
type Explanation struct {
	Name    string   `json:"name"`
	Verdict Verdict  `json:"verdict"`
	Rule    string   `json:"rule"`
	Grants  []string `json:"grants,omitempty"` // who gets it, and how
}

// Verdict is what the command gets of a variable.
type Verdict string

// The verdicts.
const (
	Inherited Verdict = "inherited"
	Granted   Verdict = "granted"
	Withheld  Verdict = "withheld"
)

// Explain returns an explanation for each name, in order.
func (r *Resolver) Explain(c *Container) []Explanation {
	rows := map[string]*Explanation{}
	view := r.view(config.Process{})
	for i, verdict := range view.verdicts {
		name := r.in.Env[i].Name
		if rows[name] == nil || verdict.Withheld() {
			rows[name] = &Explanation{Name: name, Verdict: Inherited, Rule: verdict.Rule}
		}
	}
	for _, name := range r.named {
		if value, set := r.Variable(name); set {
			// Being granted is the reason only where there is no other.
			verdict := r.in.Settings.Policy().Judge(name, value)
			if verdict.Class != policy.Secret {
				verdict.Rule = "a grant names it"
			}
			rows[name].Rule = verdict.Rule
		}
	}
	for name, secrets := range view.copies {
		rows[name].Rule = "a copy of " + strings.Join(secrets, " and ")
	}
	for _, name := range r.in.Sourced {
		rows[name] = &Explanation{Name: name, Rule: "a source defines it"}
	}

	command := Plan{}
	if c.Command != nil {
		command = c.Command.Plan
	} else {
		command, _ = r.variables(new(Process), nil) // a process with no grant has no error
	}
	for _, name := range slices.Concat(view.withheld, command.Withheld) {
		rows[name].Verdict = Withheld
	}
	for _, g := range command.Grants {
		rows[g.Name].Verdict = Granted
	}
	for _, h := range c.holders() {
		for _, g := range h.grants {
			rows[g.Name].Grants = append(rows[g.Name].Grants, h.name+" by "+string(g.Delivery))
		}
	}

	list := make([]Explanation, 0, len(rows))
	for _, row := range rows {
		list = append(list, *row)
	}
	slices.SortFunc(list, func(a, b Explanation) int { return strings.Compare(a.Name, b.Name) })
	return list
}
