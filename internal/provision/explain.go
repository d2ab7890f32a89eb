package provision

import (
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/policy"
)

// Explanation is what becomes of one variable, and why.
type Explanation struct {
	Name    string   `json:"name"`
	Verdict string   `json:"verdict"` // for the command: inherited, granted or withheld
	Rule    string   `json:"rule"`
	Grants  []string `json:"grants,omitempty"` // who gets it, and how
}

// Explain returns an explanation for each name, in order.
func (s *Store) Explain(settings *config.Settings) ([]Explanation, error) {
	byName := map[string]*Explanation{}
	view := s.View(config.Process{})
	for _, v := range view.Ordinary {
		byName[v.Name] = &Explanation{Name: v.Name, Verdict: "inherited"}
	}
	for _, name := range s.withheldNames(view) {
		byName[name] = &Explanation{Name: name, Verdict: "withheld"}
	}
	for name := range s.sourced {
		byName[name].Rule = "a source defines it"
	}
	for i, verdict := range settings.Policy().JudgeAll(s.env) {
		row := byName[s.env[i].Name]
		if _, named := slices.BinarySearch(s.named, row.Name); named && row.Verdict == "withheld" && verdict.Class != policy.Secret {
			verdict.Rule = "a grant names it"
		}
		if row.Rule == "" || verdict.Withheld() {
			row.Rule = verdict.Rule
		}
	}

	type holder struct {
		name  string
		view  *View
		claim Claim
	}
	holders := []holder{
		{"the command", view, Claim{settings.Grant, settings.Worker, settings.Passthrough, s.Getenv}},
		{"its shells", view, Claim{Grants: settings.ShellGrant}},
		{"other containers", view, Claim{Grants: settings.Share}},
	}
	for _, service := range settings.Services {
		holders = append(holders, holder{service.Name.Text, s.View(service.Process), Claim{service.Grant, service.Worker, nil, s.Getenv}})
	}
	for i, h := range holders {
		granted, _, err := s.Resolve(h.view, h.claim)
		if err != nil {
			return nil, err
		}
		for _, g := range granted {
			row := byName[g.Name]
			row.Grants = append(row.Grants, h.name+" by "+string(g.Delivery))
			if i == 0 {
				row.Verdict = "granted"
			}
		}
	}

	rows := make([]Explanation, 0, len(byName))
	for _, row := range byName {
		rows = append(rows, *row)
	}
	slices.SortFunc(rows, func(a, b Explanation) int { return strings.Compare(a.Name, b.Name) })
	return rows, nil
}
