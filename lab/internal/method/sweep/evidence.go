package sweep

import (
	"maps"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// BaselineEvidence is what ran in an accepted cell, and so what a later night has to show.
type BaselineEvidence struct {
	Tests     Sightings       `json:"tests,omitzero"`
	Latencies Sightings       `json:"latencies,omitzero"`
	Counted   summary.Counted `json:"counted,omitzero"`
	Other     int             `json:"other_failures,omitempty"`
}

// Sightings are tests or latencies by name. Most were in every trial, and take one line of a baseline.
type Sightings struct {
	Always []string            `json:"always,omitempty"`
	Partly map[string]Sighting `json:"partly,omitempty"`
}

// Sighting has the fields of a verdict.Need.
type Sighting struct {
	Trials    int  `json:"trials"`
	Sometimes bool `json:"sometimes,omitempty"`
	Quiet     bool `json:"quiet,omitempty"`
}

func evidenceOf(cell summary.Cell, private *privacy.Filter) *BaselineEvidence {
	asked := verdict.AsBefore(&cell.Evidence)
	sightings := func(needs []verdict.Need) (all Sightings) {
		for _, need := range needs {
			name := private.Name(need.Name)
			if need.Ran >= need.Of && !need.Sometimes && !need.Quiet {
				all.Always = append(all.Always, name)
				continue
			}
			if all.Partly == nil {
				all.Partly = map[string]Sighting{}
			}
			all.Partly[name] = Sighting{Trials: min(need.Ran, need.Of), Sometimes: need.Sometimes, Quiet: need.Quiet}
		}
		return all
	}
	return &BaselineEvidence{
		Tests: sightings(asked.Tests), Latencies: sightings(asked.Latencies),
		Counted: asked.Counted, Other: cell.OtherFailures,
	}
}

func (s Sightings) names() []string {
	return slices.Concat(s.Always, slices.Sorted(maps.Keys(s.Partly)))
}

// steady names those that a later night cannot go without, as far as its output shows.
func (s Sightings) steady() []string {
	return slices.DeleteFunc(s.names(), func(name string) bool { return s.Partly[name].Sometimes || s.Partly[name].Quiet })
}

func (s Sightings) fit(trials int) bool {
	for _, seen := range s.Partly {
		if seen.Trials < 0 || seen.Trials > trials {
			return false
		}
	}
	return true
}

// needs spells each name as tonight's trials do, which the baseline may have masked.
func (s Sightings) needs(of int, tonight map[string]*summary.Sighting, private *privacy.Filter) (all []verdict.Need) {
	var unmasked map[string]string
	for _, name := range s.names() {
		seen, partly := s.Partly[name]
		if !partly {
			seen.Trials = of
		}
		if tonight[name] == nil && unmasked == nil {
			unmasked = map[string]string{}
			for _, own := range slices.Sorted(maps.Keys(tonight)) {
				unmasked[private.Name(own)] = own
			}
		}
		if own, masked := unmasked[name]; masked && tonight[name] == nil {
			name = own
		}
		all = append(all, verdict.Need{
			Name: name, Ran: seen.Trials, Of: of, Sometimes: seen.Sometimes, Quiet: seen.Quiet, OtherNight: true,
		})
	}
	return all
}

// evidence of an older baseline is what its figures imply: its latencies, and the tests that failed.
func (c BaselineCell) evidence() BaselineEvidence {
	if c.Evidence != nil {
		return *c.Evidence
	}
	implied := BaselineEvidence{Tests: Sightings{Partly: map[string]Sighting{}}, Latencies: Sightings{Partly: map[string]Sighting{}}}
	for name, latency := range c.Latency {
		if name != summary.TrialLatency {
			implied.Latencies.Partly[name] = Sighting{Trials: min(latency.N, c.Trials), Sometimes: latency.N < c.Trials}
		}
	}
	for name, failures := range c.Tests.Failures {
		implied.Tests.Partly[name] = Sighting{Trials: failures, Quiet: true}
	}
	return implied
}

// question is what the rule for good news asks of one of tonight's cells.
func (l logbook) question(cell summary.Cell) verdict.Question {
	q := verdict.OwnQuestion(cell)
	if planned := l.planned(cell.ID); planned != nil && planned.Recipe != "" {
		q.AddSubtest(planned.Test)
		if planned.Test != "" && len(q.Named) == 0 {
			q.Named = []string{planned.Test}
		}
		return q
	}
	accepted, known := l.accepted[cell.ID]
	if !known {
		return q
	}
	before := accepted.evidence()
	q.Tests = before.Tests.needs(accepted.Trials, cell.Evidence.Tests, l.private)
	q.Latencies = before.Latencies.needs(accepted.Trials, cell.Evidence.Latencies, l.private)
	q.Before = store.Score{Trials: accepted.Trials, Failures: accepted.Failures, Other: before.Other}
	q.Counted = before.Counted
	// An older baseline has only the number of its tests, unless all failed: the output may have named no others.
	if accepted.Evidence == nil && accepted.Tests.Ran > len(accepted.Tests.Failures) {
		q.Counted = summary.Counted{Ran: accepted.Tests.Ran, Skipped: cell.Evidence.Counted.Skipped}
	}
	// Other failures that push out the expected ones would read as a move for the better.
	if kind := cell.Stored.Expect.Kind; kind == condition.Fails || kind == condition.AtLeast {
		q.OthersCounted = false
	}
	return q
}
