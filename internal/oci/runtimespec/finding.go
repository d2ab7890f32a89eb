package runtimespec

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"entry/internal/cli"
	"entry/internal/policy"
)

// Finding is one problem that an audit found.
type Finding struct {
	Kind   string `json:"kind"`
	Place  string `json:"place"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// The kinds of Finding.
const (
	KindSecret     = "secret"
	KindFile       = "credential-file"
	KindMount      = "mount"
	KindNamespace  = "namespace"
	KindCapability = "capability"
)

func (f Finding) String() string {
	return cli.Printable(fmt.Sprintf("%s: %s (%s)", f.Place, f.Name, f.Reason))
}

// Report writes findings, one a line or as JSON.
func Report(w io.Writer, findings []Finding, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(map[string][]Finding{"findings": append([]Finding{}, findings...)})
	}
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintln(&text, f)
	}
	if len(findings) == 0 {
		text.WriteString("no findings\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Secrets finds secrets in the parts of a spec or of an image's config.
type Secrets struct {
	policy   policy.Policy
	Findings []Finding
}

// NewSecrets returns a Secrets that judges by p, whatever its mode.
func NewSecrets(p policy.Policy) *Secrets { return &Secrets{policy: Filtering(p)} }

func (s *Secrets) add(place, name, reason string) {
	if _, leaks := policy.Credential(name); leaks {
		name = "[secret]"
	}
	s.Findings = append(s.Findings, Finding{KindSecret, place, name, reason})
}

// Env judges NAME=VALUE strings, also one that a duplicate overrides.
func (s *Secrets) Env(place string, env []string) {
	vars := Vars(env)
	for i, verdict := range s.policy.JudgeAll(vars) {
		if verdict.Class == policy.Secret && vars[i].Value != "" {
			s.add(place, vars[i].Name, verdict.Rule)
		}
	}
}
