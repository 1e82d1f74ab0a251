package store

import (
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Status is how a trial counts.
type Status string

// The statuses.
const (
	Pass  Status = "pass"
	Fail  Status = "fail"
	Other Status = "other" // failed, but missed --match: a trial, and neither a failure nor a pass
	Error Status = "error" // the lab's fault: not a trial at all
)

// Trial is one attempt.
type Trial struct {
	Cell      string       `json:"cell"`
	Number    int          `json:"trial"` // from 1, within the cell
	Block     int          `json:"block"`
	Container int          `json:"container"`
	Round     int          `json:"round,omitempty"` // ties together the blocks that a strategy ran as one vote
	AtMS      float64      `json:"at_ms"`           // its end, since the run's start
	Status    Status       `json:"status"`
	Outcome   string       `json:"outcome"`
	MS        float64      `json:"ms"`
	TimedOut  bool         `json:"timed_out,omitempty"` // it reached the trial's time limit, or a poll's
	Signature string       `json:"signature,omitempty"` // for an error, its cause
	Output    string       `json:"output,omitempty"`    // a name for Run.Output; only the first few of a signature have one
	Masked    bool         `json:"masked,omitempty"`    // it passed only after a rerun; Status is Fail
	Latencies []Latency    `json:"latencies,omitempty"`
	Tests     []Test       `json:"tests,omitempty"`
	Skipped   []wire.Skip  `json:"skipped,omitempty"`
	Unnamed   wire.Unnamed `json:"unnamed,omitzero"`
	// Failure is set where the trial failed in a way that no test in Tests accounts for. Read it through Failures.
	Failure   *failure.Failure `json:"failure,omitempty"`
	Stuck     []string         `json:"stuck,omitempty"` // the Go tests that were running when it hung
	Leftovers []string         `json:"leftovers,omitempty"`
	ShimFired int              `json:"shim_fired,omitempty"`
	Held      []int            `json:"held,omitempty"`     // how often each hold of the condition fired
	Warnings  []string         `json:"warnings,omitempty"` // such as a JUnit file that was missing
}

// Latency is one timed step of a trial.
type Latency struct {
	Name         string  `json:"name"`
	MS           float64 `json:"ms"`
	ResolutionMS float64 `json:"resolution_ms,omitempty"`
	TimedOut     bool    `json:"timed_out,omitempty"`
	Failed       bool    `json:"failed,omitempty"` // the step itself failed, before any time limit
}

// Test is one test's result within a trial.
type Test = wire.Test

// RewriteText passes every text that came from the program under test through rewrite.
func (t *Trial) RewriteText(rewrite func(string) string) {
	t.Signature = rewrite(t.Signature)
	for _, texts := range [][]string{t.Stuck, t.Leftovers, t.Warnings} {
		for i := range texts {
			texts[i] = rewrite(texts[i])
		}
	}
	for i := range t.Tests {
		test := &t.Tests[i]
		test.Name, test.Signature = rewrite(test.Name), rewrite(test.Signature)
		if test.Failure != nil {
			test.Failure = new(test.Failure.Rewritten(rewrite))
		}
	}
	for i, skip := range t.Skipped {
		t.Skipped[i] = wire.Skip{Name: rewrite(skip.Name), Reason: rewrite(skip.Reason)}
	}
	if t.Failure != nil {
		t.Failure = new(t.Failure.Rewritten(rewrite))
	}
}

// Failures lists how the trial failed, with or without --match: one for each failed test, and the trial's own.
func (t Trial) Failures() []failure.Failure {
	var all []failure.Failure
	for _, test := range t.Tests {
		if StatusOf(test) != Pass {
			all = append(all, FailureOf(test))
		}
	}
	switch all = failure.WithoutBystanders(all); {
	case t.Failure != nil:
		return append(all, *t.Failure)
	case len(all) > 0 || t.Status == Pass || t.Status == Error:
		return all
	}
	return []failure.Failure{{Signature: t.Signature}}
}

// FailureOf is how a failed test failed. Of a run that was stored without that, only the signature is known.
func FailureOf(test Test) failure.Failure {
	if test.Failure != nil {
		return *test.Failure
	}
	return failure.Failure{Test: test.Name, Signature: test.Signature}
}
