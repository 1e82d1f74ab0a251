package hunt

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// A trial is a result as the search reads it.
type trial struct {
	experiment.Result
	// stalled says that it was given up early, or slowed so far that a sound deadline may have passed.
	// Nothing that failed in it counts as a wrong result.
	stalled bool
	// broken lists the tests that failed in a way that is wanted, without those that failed only through a subtest.
	broken []string
}

func (h *hunter) read(r request, result experiment.Result) trial {
	h.answer.Coverage.Trials++
	t := trial{Result: result}
	switch {
	case result.Status == store.Pass, r.stage == stagePlain: // with nothing added, running out of time is the command's own failure
	case len(r.cpu) > 0:
		t.stalled = result.TimedOut || h.starved(t)
	default:
		t.stalled = result.TimedOut && (!r.patient || !h.tellsHangs())
	}
	if result.Status == store.Fail && !t.stalled {
		t.broken = lo.Filter(t.failed(), func(test string, _ int) bool { return h.Want == nil || h.Want(t.failureOf(test)) })
	}
	for _, test := range t.broken {
		h.lastFailure[test] = t.failureOf(test)
		h.failures[test] += count(r.subject == nil)
	}
	return t
}

func (t trial) duration() time.Duration { return time.Duration(t.MS * float64(time.Millisecond)) }

func (t trial) fired() bool { return lo.Sum(t.Held) > 0 }

func (t trial) failed() []string {
	names := lo.FilterMap(t.Tests, func(test store.Test, _ int) (string, bool) { return test.Name, test.Failed })
	if names = lo.Uniq(append(names, t.Stuck...)); len(names) == 0 {
		return []string{wholeCommand}
	}
	return names
}

// failureOf is the trial's own failure for a test that has none, such as one that was running when it hung.
func (t trial) failureOf(test string) failure.Failure {
	found := failure.Failure{Signature: t.Signature}
	for _, f := range t.Failures() {
		if f.Test == test || f.Test == wholeCommand {
			found = f
		}
	}
	found.Test, found.Signature = test, cmp.Or(found.Signature, t.Signature)
	return found
}

// parents lists the names that a subtest's begins with, the longest first.
func parents(name string) (names []string) {
	for slash := strings.LastIndexByte(name, '/'); slash >= 0; slash = strings.LastIndexByte(name, '/') {
		name = name[:slash]
		names = append(names, name)
	}
	return names
}

func tally(trials []trial, test string) store.Score {
	return store.Score{Trials: len(trials), Failures: lo.CountBy(trials, func(t trial) bool { return slices.Contains(t.broken, test) })}
}

// brokenIn lists each test that failed in any of the trials.
func brokenIn(trials []trial) []string {
	return slices.Compact(slices.Sorted(slices.Values(lo.FlatMap(trials, func(t trial, _ int) []string { return t.broken }))))
}

// typicalFailure is the first trial that a test failed in its most frequent way.
func typicalFailure(trials []trial, test string) trial {
	failed := lo.Filter(trials, func(t trial, _ int) bool { return slices.Contains(t.broken, test) })
	counts := lo.CountValuesBy(failed, func(t trial) string { return t.failureOf(test).Key() })
	return lo.MaxBy(failed, func(a, b trial) bool { return counts[a.failureOf(test).Key()] > counts[b.failureOf(test).Key()] })
}

func medianDuration(trials []trial) time.Duration {
	if len(trials) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(lo.Map(trials, func(t trial, _ int) time.Duration { return t.duration() })))[len(trials)/2]
}
