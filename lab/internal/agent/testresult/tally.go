package testresult

import "github.com/racelab/racelab/lab/internal/agent/wire"

type result int

const (
	unfinished result = iota
	passed
	failed
	skipped
)

// outcome is one test in one run of its runner.
type outcome struct {
	name, heading string
	result        result
	quiet         bool
	text          text
	crash         string
	reason        string // for a skip
}

// tally joins the outcomes of each name. Within one run any failure fails the test, and a pass in a later run is a rerun.
type tally struct {
	*keeper
	Report
	run      int
	index    map[string]int
	failedIn map[string]int
}

func newTally(k *keeper) tally {
	return tally{keeper: k, index: map[string]int{}, failedIn: map[string]int{}}
}

func (t *tally) count(o *outcome) {
	if o.result == skipped {
		t.Skips = append(t.Skips, wire.Skip{Name: o.name, Reason: o.reason})
		return
	}
	if _, seen := t.index[o.name]; !seen {
		t.index[o.name] = len(t.Tests)
		t.Tests = append(t.Tests, Test{Name: o.name, Quiet: o.quiet})
	}
	switch test := &t.Tests[t.index[o.name]]; {
	case o.result == failed:
		if !test.Failed {
			test.Heading, test.Text, test.Errors, test.Crash = o.heading, o.text.String(), o.text.errors, o.crash
		}
		test.Failed, test.Masked, test.Matched, t.failedIn[o.name] = true, false, test.Matched || o.text.matched, t.run
	case test.Failed && t.failedIn[o.name] != t.run:
		test.Masked = true
	}
}
