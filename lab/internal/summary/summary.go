// Package summary groups a run's records into counts, rates and medians. Its types are the JSON
// that racelab prints, so fields can be added and never changed.
package summary

import (
	"github.com/racelab/racelab/lab/internal/condition"
	"github.com/racelab/racelab/lab/internal/record"
)

// Summary is a run, cell by cell.
type Summary struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	Cells  []Cell `json:"cells"`
	// Staged holds the cells that a strategy measured on the side.
	Staged   []Cell   `json:"staged_cells,omitempty"`
	Warnings []string `json:"warnings"`
}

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
	Errors      int                `json:"errors"`
	Expectation string             `json:"expectation"` // set by package verdict
	Outcomes    map[string]int     `json:"outcomes"`
	Signatures  []Signature        `json:"signatures"`
	Latency     map[string]Latency `json:"latency"`
	Observed    Observed           `json:"observed"`
	Tests       []Test             `json:"tests,omitempty"`
	Warnings    []string           `json:"warnings"`

	Stored record.Cell `json:"-"`
	Blocks []Block     `json:"-"`
}

// Block is a cell's share of one block, for methods that allow for correlated trials.
type Block struct {
	Number    int
	Container int
	Round     int
	Trials    int
	Failures  int
}

// Signature is a group of equal failures.
type Signature struct {
	Text   string `json:"text"`
	Count  int    `json:"count"`
	Output string `json:"-"` // an example, for record.Run.Output
}

// Test is one test's results within a cell.
type Test struct {
	Name string `json:"name"`
	Counts
	Signatures []Signature `json:"signatures,omitempty"`
}

// Latency describes one timed step. A figure that falls on a wait that timed out is nil.
type Latency struct {
	N            int      `json:"n"`
	MedianMS     *float64 `json:"median_ms"`
	LowMS        *float64 `json:"low_ms"`
	HighMS       *float64 `json:"high_ms"`
	P95MS        *float64 `json:"p95_ms"`
	MaxMS        *float64 `json:"max_ms"`
	ResolutionMS *float64 `json:"resolution_ms"`
	TimedOut     int      `json:"timed_out,omitempty"`
	// Sorted holds every value; a wait that timed out is +Inf.
	Sorted []float64 `json:"-"`
}

// Observed is what was read inside the cell's containers.
type Observed struct {
	Tmux           *string  `json:"tmux"`
	CPUs           *float64 `json:"cpus"`
	Cores          *int     `json:"cores"`
	ThrottledShare *float64 `json:"throttled_share"`
}
