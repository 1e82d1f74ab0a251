package suite

import (
	"cmp"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// Every trial of a suite passes through witness, whichever part of the search ran it. So a failure is
// on record before anything decides whether to follow it, and only settle takes it off.

// witness notes what a trial showed of the tests that it ran; none means all. A plain trial has nothing held.
func (h *hunter) witness(trial store.Trial, selected []string, plain bool) {
	var tests []*test
	for _, t := range h.tests {
		isSelected := slices.Contains(selected, t.selection) || slices.Contains(selected, t.Name)
		if isSelected || len(selected) == 0 && t.State != LeftOut {
			tests = append(tests, t)
		}
	}
	if len(tests) == 0 {
		return
	}
	// What is no one test's is kept with one of them, so that the ledger has it.
	keeper := tests[max(slices.IndexFunc(tests, func(t *test) bool { return t.State != Unchanged }), 0)]
	if trial.Status == store.Error {
		keeper.evidence.Add(trial)
		h.settle(keeper)
		return
	}
	alone := len(selected) == 1
	for _, t := range tests {
		t.Trials++
		own := t.partOf(trial, alone)
		skips := own.Status == store.Pass && len(own.Skipped) > 0 // perhaps only because it was held
		if skips || plain && (alone || trial.Status == store.Pass || len(own.Tests)+len(own.Skipped) > 0) {
			t.evidence.Add(own)
		}
		for _, f := range trial.Failures() {
			if alone || within(f.Test, t.result()) || f.Test == "" && t == keeper {
				h.noteFailure(t, f, hunt.MissedMatch(trial, f), alone)
			}
		}
		h.settle(t)
	}
}

func (h *hunter) noteFailure(t *test, f failure.Failure, missedMatch, alone bool) {
	if alone {
		f.Test = cmp.Or(f.Test, t.result())
	}
	f, _ = f.First(func(one failure.Failure) bool { return !h.isAccepted(one) && h.isLike(t, one) })
	switch {
	case t.State == LeftOut, h.isAccepted(f):
	case missedMatch || !h.isLike(t, f):
		t.LeftOut = hunt.Counted(t.LeftOut, f)
	default:
		t.Unrepeated = hunt.Counted(t.Unrepeated, f)
	}
}

// result is the test's name in a trial's results.
func (t *Test) result() string { return testkind.ResultName(t.Name) }

// partOf is a trial as if it had run this test only, and spelled its name as the listing does.
func (t *test) partOf(trial store.Trial, alone bool) store.Trial {
	own := store.Trial{Status: store.Pass}
	for _, result := range trial.Tests {
		if rest, is := below(result.Name, t.result()); is {
			result.Name = t.result() + rest
			own.Tests = append(own.Tests, result)
			if store.StatusOf(result) != store.Pass {
				own.Status = store.Fail
			}
		}
	}
	for _, skip := range trial.Skipped {
		if rest, is := below(skip.Name, t.result()); is {
			own.Skipped = append(own.Skipped, wire.Skip{Name: t.result() + rest, Reason: skip.Reason})
		}
	}
	if alone {
		own.Unnamed = trial.Unnamed
	}
	if alone && trial.Status != store.Pass {
		own.Status = store.Fail
	}
	// A plugin of pytest can give a result another name than the listing's.
	if alone && len(own.Tests)+len(own.Skipped) == 0 && len(trial.Tests) == 1 {
		own.Tests = []store.Test{{Name: t.result(), Failed: own.Status == store.Fail}}
	}
	return own
}

// forget drops the failures of a test that have turned out to be beside the question.
func (t *test) forget() { t.Unrepeated, t.LeftOut = nil, nil }

func (t *Test) isUnsettled() bool {
	return len(t.Unrepeated)+len(t.LeftOut)+len(t.Timeouts)+len(t.WatchingBreaks)+len(t.Gaps) > 0
}

// settle takes the failures that are explained off a test's record, and keeps it from being called
// done while there are others, or while it is not shown to have run.
func (h *hunter) settle(t *test) {
	t.Unrepeated = slices.DeleteFunc(t.Unrepeated, func(b hunt.Broken) bool { return h.isExplained(t, b.Failure) })
	for _, seen := range [][]hunt.Broken{t.Unrepeated, t.LeftOut} {
		for i := range seen {
			seen[i].Trials = max(t.Trials, seen[i].Failures)
		}
	}
	if t.evidence.Trials+t.evidence.Spoiled > 0 || t.State == Unfit || t.unchecked {
		t.Skipped, t.Gaps = t.evidence.Skips(), h.gapsOf(t)
	}
	switch {
	case t.neverRan() && (t.State.isOpen() || t.State == Quiet):
		t.State, t.Places = Skipped, 0
	case t.isUnsettled() && (t.State == Searched || t.State == Quiet):
		t.State = Unsettled
	case !t.isUnsettled() && t.State == Unsettled:
		t.State = Screened
	}
}

func (h *hunter) isExplained(t *test, seen failure.Failure) bool {
	owners := []*test{t}
	if seen.Test == "" {
		owners = h.tests
	}
	for _, owner := range owners {
		for _, f := range owner.Failures {
			// Where one hang is caught varies with the schedule.
			if f.Confirmed && sameIn(f.failure(), seen) || f.Standing == InBase && f.Failure.Kind == failure.Hang && seen.Kind == failure.Hang {
				return true
			}
		}
	}
	// These have rows of their own.
	return seen.Kind == failure.Hang && len(t.Timeouts) > 0 ||
		slices.ContainsFunc(t.WatchingBreaks, func(b hunt.Broken) bool { return sameIn(b.Failure, seen) })
}

// sameIn takes a failure that is no one test's for the known one's test.
func sameIn(known, seen failure.Failure) bool {
	seen.Test = cmp.Or(seen.Test, known.Test)
	return failure.Same(known, seen)
}

// neverRan is true of a test that was skipped or not reached in every plain trial, of which there was one.
func (t *test) neverRan() bool {
	own := t.evidence.Tests[t.result()]
	return t.evidence.Trials > 0 && t.evidence.NotPassed() == 0 && (own == nil || own.Trials == 0)
}

// gapsOf puts a test to the one rule for good news. One that is not in question may be skipped.
func (h *hunter) gapsOf(t *test) []verdict.Gap {
	counts := slices.ContainsFunc(t.Failures, func(f Failure) bool { return f.Standing == Counts })
	if counts || t.State == Unchanged {
		return nil
	}
	evidence := t.evidence
	evidence.NamesPasses = true // go test and pytest both do, as a hunt runs them
	question := verdict.Question{OthersCounted: true}
	if evidence.Passes() > 0 && t.State != LeftOut {
		question.Named = h.inQuestion(t)
	}
	var gaps []verdict.Gap
	for _, gap := range question.Gaps(&evidence) {
		if gap.Why == verdict.Spoiled || gap.Why == verdict.NoTrials {
			gap.Test, gap.Text = t.result(), "with "+t.result()+", "+gap.Text
		} else if len(question.Named) == 0 {
			continue
		}
		gaps = append(gaps, gap)
	}
	switch {
	case len(gaps) > 0:
	case t.State == Unfit && len(h.inQuestion(t)) > 0:
		gaps = []verdict.Gap{{Test: t.result(), Why: verdict.Missing, Text: t.result() + " was not hunted: " + t.Why}}
	case t.State != Unfit && evidence.Passes() == 0 && (t.unchecked || t.State == Broken):
		gaps = []verdict.Gap{{Test: t.result(), Why: verdict.OtherFailures, Text: t.result() + " passed in no plain trial"}}
	}
	return gaps
}

// inQuestion lists the test, and those of its subtests, that must run: the command or --like names
// them, or they may reach what has changed.
func (h *hunter) inQuestion(t *test) (names []string) {
	if h.base != nil || h.Like != nil || t.Named {
		names = append(names, t.result())
	}
	for _, f := range h.likeIn(t.Name) {
		if subtest, _ := below(f.Test, t.result()); subtest != "" {
			names = append(names, t.result()+subtest)
		}
	}
	for _, skip := range t.evidence.Skips() {
		if h.base != nil || skip.Name != t.result() && slices.Contains(h.filter.words, lastName(skip.Name)) {
			names = append(names, skip.Name)
		}
	}
	return names
}

// skipped lists what did not run, of the tests that were hunted.
func (s *Stored) skipped() (skips []summary.Skip) {
	for _, t := range s.Tests {
		if t.State == Skipped && len(t.Skipped) == 0 {
			skips = append(skips, summary.Skip{Name: t.result(), Reason: "it was never reached", Trials: t.Trials})
		}
		skips = append(skips, t.Skipped...)
	}
	return skips
}

// gaps adds the tests that the hunt did not get to, and the suite itself if none of its
// tests ran. A shard may well have none that does.
func (s *Stored) gaps() []verdict.Gap {
	gaps := slices.Clone(s.Gaps)
	for _, t := range s.Tests {
		gaps = append(gaps, t.Gaps...)
		if t.State == Waiting && !s.triedNoHold() {
			text := "the hunt ended before " + t.result() + " was through the cheap pass"
			gaps = append(gaps, verdict.Gap{Test: t.result(), Why: verdict.NoTrials, Text: text})
		}
	}
	if idle := s.count(Skipped, Unfit); len(gaps) == 0 && !s.IsShard && idle > 0 && idle == len(s.Tests)-s.count(LeftOut) {
		t := s.Tests[slices.IndexFunc(s.Tests, func(t *Test) bool { return t.State != LeftOut })]
		why := cmp.Or(t.Why, "it was never reached")
		if len(t.Skipped) > 0 {
			why = cmp.Or(t.Skipped[0].Reason, "it was skipped")
		}
		text := "no test could be hunted, such as " + t.result() + " (" + why + ")"
		gaps = append(gaps, verdict.Gap{Test: t.result(), Why: verdict.Skipped, Text: text})
	}
	return append(gaps, s.notRepeated()...)
}
