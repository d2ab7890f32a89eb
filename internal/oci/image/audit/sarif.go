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
		Results     []sarifResult `json:"results"`
		Invocations [1]struct {
			Successful    bool                `json:"executionSuccessful"`
			Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
		} `json:"invocations"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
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
			Region struct {
				Line int `json:"startLine"`
			} `json:"region,omitzero"`
		} `json:"physicalLocation"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

// SARIF writes findings as a SARIF log. A file is located by its path in the image, the rest in config.json.
func SARIF(w io.Writer, report runtimespec.Report) error {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver.Name = "entry"
	run.Tool.Driver.Rules = []sarifRule{
		{runtimespec.KindSecret, sarifText{"A secret in an image's config or build history"}},
		{runtimespec.KindFile, sarifText{"A secret in a file of an image's layer"}},
	}
	for _, part := range report.Unread {
		note := sarifNotification{Level: "warning", Message: sarifText{"not read: " + part}}
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, note)
	}
	run.Invocations[0].Successful = true
	for _, f := range report.Findings {
		result := sarifResult{Rule: f.Kind, Level: "error", Message: sarifText{f.String()}}
		file := "config.json"
		if f.Kind == runtimespec.KindFile {
			file = strings.TrimPrefix(f.Name, "/")
		}
		result.Locations[0].Physical.Artifact.URI = (&url.URL{Path: file}).String()
		result.Locations[0].Physical.Region.Line = f.Line
		run.Results = append(run.Results, result)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(sarifLog{"2.1.0", []sarifRun{run}})
}
