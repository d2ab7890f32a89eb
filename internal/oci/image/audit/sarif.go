package audit

import (
	"encoding/json"
	"io"
	"net/url"
	"strings"

	"entry/internal/oci/runtimespec"
)

// The part of SARIF 2.1.0 that code scanning services need.
type (
	sarifLog struct {
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifRule struct {
		ID          string    `json:"id"`
		Description sarifText `json:"shortDescription"`
	}
	sarifResult struct {
		Rule      string           `json:"ruleId"`
		Level     string           `json:"level"`
		Message   sarifText        `json:"message"`
		Locations [1]sarifLocation `json:"locations"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
		} `json:"physicalLocation"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

// SARIF writes findings as a SARIF log. A file is located by its path in the image, the rest in config.json.
func SARIF(w io.Writer, findings []runtimespec.Finding) error {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver.Name = "entry"
	run.Tool.Driver.Rules = []sarifRule{
		{runtimespec.KindSecret, sarifText{"A secret in an image's config or build history"}},
		{runtimespec.KindFile, sarifText{"A credential file in an image's layer"}},
	}
	for _, f := range findings {
		result := sarifResult{Rule: f.Kind, Level: "error", Message: sarifText{f.String()}}
		file := "config.json"
		if f.Kind == runtimespec.KindFile {
			file = strings.TrimPrefix(f.Name, "/")
		}
		result.Locations[0].Physical.Artifact.URI = (&url.URL{Path: file}).String()
		run.Results = append(run.Results, result)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(sarifLog{"2.1.0", []sarifRun{run}})
}
