package report

import (
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// The part of SARIF 2.1.0 that code hosts read.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name    string      `json:"name"`
				Version string      `json:"version,omitempty"`
				Rules   []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifRule struct {
		ID          string    `json:"id"`
		Description sarifText `json:"shortDescription"`
		Full        sarifText `json:"fullDescription"`
		Help        sarifText `json:"help"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		Rule      string          `json:"ruleId"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
	}
	sarifLocation struct {
		Message  sarifText `json:"message,omitzero"`
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

// sarifLinks keeps a test's text from being read as a link.
var sarifLinks = strings.NewReplacer("](", "] (")

func writeSARIF(w io.Writer, r *verdict.Result) error {
	alerter, has := r.Answer.(verdict.Alerter)
	if !has {
		return fault.Inputf("only a hunt can be written as SARIF, and this is a %s", r.Stored.Manifest.Kind)
	}
	// A code host wants paths from the repository's root.
	root := "."
	if subjects := r.Stored.Manifest.Subjects; len(subjects) > 0 && subjects[0].Revision != nil {
		root = subjects[0].Revision.Dir
	}
	locate := func(site wire.Site, note string) []sarifLocation {
		at := sarifLocation{Message: sarifText{note}}
		at.Physical.Artifact.URI, at.Physical.Region.StartLine = (&url.URL{Path: path.Join(root, site.File)}).String(), max(site.Line, 1)
		return []sarifLocation{at}
	}
	run, private := sarifRun{Results: []sarifResult{}}, privacy.Of(r.Stored.Manifest)
	run.Tool.Driver.Name, run.Tool.Driver.Version = "racelab", r.Stored.Manifest.Version
	for _, id := range slices.Sorted(maps.Keys(verdict.AlertRules)) {
		about := sarifText{verdict.AlertRules[id]}
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{id, about, about, sarifText{"The hunt's report has the recipe that repeats this failure."}})
	}
	for _, alert := range alerter.Alerts() {
		result := sarifResult{
			Rule: alert.Rule, Level: "warning", Message: sarifText{sarifLinks.Replace(private.Text(alert.Text))}, Locations: locate(alert.At, ""),
		}
		if alert.Other.File != "" {
			result.Related = locate(alert.Other, "runs first")
		}
		run.Results = append(run.Results, result)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}
