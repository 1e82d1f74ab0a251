package sim

import (
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// Test is what one test does in a trial. Its zero value is a test that is not there.
type Test struct {
	result *store.Test
	skip   *wire.Skip
}

// Name is empty for a test that is not there.
func (t Test) Name() string {
	switch {
	case t.result != nil:
		return t.result.Name
	case t.skip != nil:
		return t.skip.Name
	}
	return ""
}

// Passed is a test that ran and passed.
func Passed(name string) Test { return Test{result: &store.Test{Name: name}} }

// Skipped is a test that skipped itself.
func Skipped(name, reason string) Test { return Test{skip: &wire.Skip{Name: name, Reason: reason}} }

// Failed is a test that failed as its failure says.
func Failed(f failure.Failure) Test {
	return Test{result: &store.Test{Name: f.Test, Failed: true, Signature: f.Signature, Failure: &f}}
}

// FailedOtherwise is a test whose failure --match leaves out.
func FailedOtherwise(f failure.Failure) Test {
	return Test{result: &store.Test{Name: f.Test, Other: true, Signature: f.Signature, Failure: &f}}
}

// Assertion is the failure of a test at a line, whose source is the text.
func Assertion(test string, line int, text, message string) failure.Failure {
	at := failure.Frame{File: "m_test.go", Line: line, Func: test, Text: text}
	return failure.Failure{Test: test, Kind: failure.Assertion, Message: message, Signature: message, Frames: []failure.Frame{at}}
}

// Ran is a trial of these tests, as the agent would judge it.
func Ran(tests ...Test) experiment.Result {
	result := FailIf(false)
	for _, test := range tests {
		if test.skip != nil {
			result.Skipped = append(result.Skipped, *test.skip)
		}
		if test.result == nil {
			continue
		}
		result.Tests = append(result.Tests, *test.result)
		if status := store.StatusOf(*test.result); status != store.Pass && result.Status != store.Fail {
			result.Status, result.Outcome, result.Signature = status, "exit 1", test.result.Name+": "+test.result.Signature
		}
	}
	return result
}

// OutOfMemory is a trial in which the kernel killed a process before any test ended.
func OutOfMemory() experiment.Result {
	killed := failure.Failure{Message: wire.OutOfMemory, Signature: wire.OutOfMemory}
	return experiment.Result{Trial: store.Trial{
		Status: store.Fail, Outcome: wire.OutcomeOutOfMemory, Signature: killed.Signature, Failure: &killed,
	}}
}

// Spoiled is a trial that is an error by the command's own doing.
func Spoiled() experiment.Result {
	return experiment.Result{Trial: store.Trial{Status: store.Error, Outcome: wire.OutcomeError, Signature: "before_each failed: exit 1"}}
}
