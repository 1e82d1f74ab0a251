// Package summary groups a run's records into counts, rates and medians. Its types are the JSON
// that racelab prints, so fields can be added and never changed.
package summary

import (
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Summary is a run, cell by cell.
type Summary struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	Cells  []Cell `json:"cells"`
	// Staged contains the cells that a method measured on the side.
	Staged   []Cell   `json:"staged_cells,omitempty"`
	Warnings []string `json:"warnings"` // about the run as a whole
	// Intervals names the method behind every rate's interval.
	Intervals string `json:"intervals"`
	Origin    Origin `json:"origin"`
}

// The methods for a rate's interval.
const (
	ClopperPearson = "clopper-pearson"
	Robbins        = "robbins"
)

// TrialLatency names the latency that every cell has: the trial's own duration.
const TrialLatency = "trial"

// Counts is a failure rate with its interval. The rate is nil without trials.
type Counts struct {
	Trials        int      `json:"trials"`
	Failures      int      `json:"failures"`
	Masked        int      `json:"masked,omitempty"`
	OtherFailures int      `json:"other_failures,omitempty"`
	Rate          *float64 `json:"rate"`
	RateLow       *float64 `json:"rate_low"`
	RateHigh      *float64 `json:"rate_high"`
}

// Cell is one cell's results.
type Cell struct {
	ID        string              `json:"id"`
	Scenario  string              `json:"scenario"`
	Arm       string              `json:"arm"`
	Condition condition.Condition `json:"condition"`
	Counts
	Errors int `json:"errors"`
	// Expectation and Reason are set by package verdict. Reason says why an expectation is broken,
	// or what would settle it.
	Expectation      string             `json:"expectation"`
	Reason           string             `json:"expectation_reason,omitempty"`
	Outcomes         map[string]int     `json:"outcomes"`
	Signatures       []Signature        `json:"signatures"`                 // the most frequent first
	OtherSignatures  []Signature        `json:"other_signatures,omitempty"` // of the failures that missed --match
	ErrorCauses      []Signature        `json:"error_causes,omitempty"`
	Ended            *Ended             `json:"failures_ended,omitempty"`
	Unstarted        int                `json:"unstarted,omitempty"` // failures in which no test could start
	UnstartedCauses  []Signature        `json:"unstarted_causes,omitempty"`
	Leftovers        int                `json:"leftovers,omitempty"` // trials that left a process running
	LeftoverCommands []Signature        `json:"leftover_commands,omitempty"`
	Latency          map[string]Latency `json:"latency"`
	Observed         Observed           `json:"observed"`
	Tests            []Test             `json:"tests,omitempty"` // by name
	Skipped          []Skip             `json:"skipped,omitempty"`
	Warnings         []string           `json:"warnings"`

	Evidence Evidence   `json:"-"`
	Stored   store.Cell `json:"-"`
	// Blocks are for methods that allow for correlated trials.
	Blocks []store.Score `json:"-"`
	// Doubts are Warnings in parts, so that a report can fold those of many cells together.
	Doubts     []Doubt           `json:"-"`
	Course     []Moment          `json:"-"`
	Containers []store.Container `json:"-"`
	TotalMS    float64           `json:"-"` // the sum of its trials' durations
}

// Moment is one trial's place in the course of the run.
type Moment struct {
	Seconds float32
	Failed  bool
}

// Test is one test's results within a cell.
type Test struct {
	Name string `json:"name"`
	// Quiet says that the output names the test only when it fails, so every trial counts as one of its own.
	Quiet bool `json:"quiet,omitempty"`
	Counts
	Signatures []Signature `json:"signatures,omitempty"`
}

// Latency describes one timed step. A figure that falls on a wait that timed out is nil.
type Latency struct {
	N            int      `json:"n"`
	MedianMS     *float64 `json:"median_ms"`
	LowMS        *float64 `json:"low_ms"`
	HighMS       *float64 `json:"high_ms"`
	P5MS         *float64 `json:"p5_ms"`
	P25MS        *float64 `json:"p25_ms"`
	P75MS        *float64 `json:"p75_ms"`
	P95MS        *float64 `json:"p95_ms"`
	MaxMS        *float64 `json:"max_ms"`
	ResolutionMS *float64 `json:"resolution_ms"`
	TimedOut     int      `json:"timed_out,omitempty"`
	// Sorted has every value; a wait that timed out is +Inf.
	Sorted []float64 `json:"-"`
}

// Dispersion is how many of a cell's trials are worth one independent trial.
func (c Cell) Dispersion() float64 { return stats.Dispersion(c.byBlock()) }

func (c Cell) byBlock() (failures, trials []int) {
	return lo.UnzipBy2(c.Blocks, func(b store.Score) (int, int) { return b.Failures, b.Trials })
}
