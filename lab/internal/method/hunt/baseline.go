package hunt

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/calls"
	"github.com/racelab/racelab/lab/internal/store"
)

// How many plain and watched trials to run: few while all pass, and more to size up a failure.
const (
	fewestPlain = 3
	// Three failures in a row come one time in eight from a command that fails half the time.
	fewestAlways = 6
	mostPlain    = 20
	plainTime    = time.Second
	fewWatched   = 2
	mostWatched  = 10
)

// measurePlain runs the command as given, and sets the budget and the caps by how long it takes.
func (h *hunter) measurePlain() {
	h.Trials = cmp.Or(h.Trials, DefaultTrials)
	h.notef("measuring the plain rate")
	var spent time.Duration
	for range mostPlain {
		for _, t := range h.run(request{stage: stagePlain, count: 1}) {
			t.stalled = false // with nothing added, running out of time is the command's own failure
			h.countPlain(t)
			spent += t.duration()
		}
		fewest, enough := fewestPlain, plainTime
		if h.answer.Plain.Failures > 0 {
			enough = cmp.Or(h.Budget, DefaultBudget) / 6
		}
		if h.answer.Plain.Always() && !h.unchanged[0].TimedOut {
			fewest = fewestAlways
		}
		if h.stopped() || len(h.unchanged) >= fewest && spent > enough {
			break
		}
	}
	trials := h.unchanged
	if len(trials) == 0 {
		if !h.stopped() {
			h.fail(errors.New("every plain trial ended in an error of the lab"))
		}
		return
	}
	h.setLimits(trials)
	h.listTests(trials)
	h.noteOneOffCommand()
	if !slices.ContainsFunc(trials, func(t trial) bool { return t.Status != store.Other }) {
		h.warnf("Every plain trial failed in a way that --match does not count (%s), so the command may never reach the race.", trials[0].Signature)
	}
}

// countPlain adds trials of the command as given to its own rate.
func (h *hunter) countPlain(trials ...trial) {
	for _, t := range trials {
		h.answer.Plain.Add(store.Score{Failures: count(len(t.broken()) > 0), Trials: 1})
	}
	h.unchanged, h.answer.Unprovoked = append(h.unchanged, trials...), nil
	for _, test := range brokenIn(h.unchanged) {
		h.plain[test] = tally(h.unchanged, test)
		h.answer.Unprovoked = append(h.answer.Unprovoked,
			Broken{Test: lo.EmptyableToPtr(test), Score: h.plain[test], Signature: commonSignature(h.unchanged, test)})
	}
}

func (h *hunter) plainTally(test string) store.Score {
	return store.Score{Failures: h.plain[test].Failures, Trials: h.answer.Plain.Trials}
}

// recheckPlain asks whether a failure that no change repeated needs a change at all.
func (h *hunter) recheckPlain() {
	const most, block, longest = 200, 5, 15 * time.Second
	needed := func() bool { return slices.ContainsFunc(h.tests, h.isUnexplained) && !h.hasAll(h.watchingBreaks) }
	if needed() {
		h.notef("some trials failed and nothing repeated that; measuring the plain rate again")
	}
	for start, done := h.budget.Elapsed(), 0; needed() && done < most && h.budget.Elapsed()-start < longest && h.budget.Left() > 2*block*h.typical; done += block {
		h.countPlain(h.run(request{stage: stagePlain, count: block})...)
	}
}

func (h *hunter) setLimits(trials []trial) {
	finished := slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return t.TimedOut })
	if len(finished) == 0 {
		finished = trials
	}
	slices.SortFunc(finished, func(a, b trial) int { return cmp.Compare(a.MS, b.MS) })
	h.typical = finished[len(finished)/2].duration()
	slowest := finished[len(finished)-1].duration()
	h.budget.Limit = cmp.Or(h.Budget, min(max(DefaultBudget, trialsInBudget*h.typical), longestBudget).Round(time.Second))

	h.MaxHold = cmp.Or(h.MaxHold, DefaultMaxHold)
	h.maxTotal = holdsInTotal * h.MaxHold
	timeout := PlainCell(h.Options).Timeout()
	if room := max((timeout-slowest)/2, time.Millisecond).Truncate(time.Millisecond); room < h.maxTotal {
		h.maxTotal, h.MaxHold = room, min(h.MaxHold, room)
		h.warnf("The time limit of %s leaves room to hold a trial for only %s in all; raise --timeout to search with longer holds.", timeout, room)
	}
	// A hang should not cost the whole time limit, but the command's own deadlines must get to speak first.
	h.limit = min(timeout, (5*slowest + h.maxTotal + 2*patience).Round(time.Second))
}

func (h *hunter) listTests(trials []trial) {
	names := lo.FlatMap(trials, func(t trial, _ int) []string {
		return lo.Map(t.Tests, func(test store.Test, _ int) string { return test.Name })
	})
	slices.Sort(names)
	names = leaves(slices.Compact(names))
	if h.answer.Coverage.Tests = len(names); len(names) == 0 {
		names = []string{wholeCommand}
	}
	if !h.needsNoHunt(wholeCommand) {
		h.tests = slices.DeleteFunc(names, func(test string) bool { return h.needsNoHunt(test) })
	}
}

// needsNoHunt is true of a test that fails so often by itself that no condition could stand out.
func (h *hunter) needsNoHunt(test string) bool { return h.plain[test].NearlyAlways() }

// watch lists the places to hold, and finds out whether the watching alone does harm.
func (h *hunter) watch() {
	h.notef("plain: %d/%d failed; watching where its processes meet", h.answer.Plain.Failures, h.answer.Plain.Trials)
	one := request{stage: stageWatch, count: 1, watch: true}
	var trials []trial
	for i := 0; i < fewWatched || i < mostWatched && slices.ContainsFunc(trials, h.failsAnew); i++ {
		if trials = append(trials, h.run(one)...); h.answer.Coverage.NoHolds != "" {
			h.notef("going on without holds: %s", h.answer.Coverage.NoHolds)
			return
		}
		if len(trials) >= fewestPlain && trials[len(trials)-1].stalled {
			break
		}
	}
	if len(trials) > 0 && !slices.ContainsFunc(trials, func(t trial) bool { return !t.stalled }) {
		h.answer.WatchingBreaks = []Broken{{Score: store.Score{Failures: len(trials), Trials: len(trials)}, Signature: trials[0].Signature}}
		return
	}
	h.unheld = slices.Clone(trials)
	if h.hasAll(h.watchingBreaks) {
		return
	}

	// Two at once need a second container, where what is the same only within one container differs.
	one.change = change{places: calls.Asking(lo.Map(trials, func(t trial, _ int) calls.Trace { return t.Calls })), length: time.Nanosecond}
	trials = append(trials, slices.Concat(h.runTogether(one, one)...)...)
	slices.SortStableFunc(trials, func(a, b trial) int { return count(h.failsAnew(a)) - count(h.failsAnew(b)) })
	var traces []calls.Trace
	for i, t := range trials {
		if i < fewWatched || !h.failsAnew(t) && i < 2*fewWatched {
			traces = append(traces, t.Calls)
		}
		if !h.failsAnew(t) {
			h.passing = append(h.passing, t.Calls)
		}
	}
	if len(traces) > 0 && len(traces[0]) >= wire.MaxWatchedCalls {
		h.warnf("Only a trial's first %d calls were listed, so nothing later was held; hunt fewer tests at a time.", wire.MaxWatchedCalls)
	}
	h.calls = calls.Read(traces, privateValues(h.Subject.Scenario))
	h.places = h.calls.Places()
}

// failsAnew leaves aside the tests that fail anyway.
func (h *hunter) failsAnew(t trial) bool {
	return t.stalled || slices.ContainsFunc(t.broken(), func(test string) bool { return !h.needsNoHunt(test) })
}

// judgeWatching reports the tests that the filter alone breaks, unless a hold was shown to break them more.
func (h *hunter) judgeWatching() {
	for _, test := range brokenIn(h.unheld) {
		watched := tally(h.unheld, test)
		if _, found := h.findings[test]; !found && exceeds(watched, h.plainTally(test)) {
			h.answer.WatchingBreaks = append(h.answer.WatchingBreaks, Broken{Test: lo.EmptyableToPtr(test), Score: watched, Signature: h.signatures[test]})
		}
	}
}

// watchingBreaks is true of a test that no hold can be blamed for.
func (h *hunter) watchingBreaks(test string) bool { return tally(h.unheld, test).Always() }

// repeats is how many failures in a row it takes to stand out from a test's own rate.
func (h *hunter) repeats(test string) int {
	const fewest, most, chance = 3, 15, 0.01
	own := min(max(h.plain[test].Rate(), tally(h.unheld, test).Rate()), 0.99)
	return min(max(int(math.Ceil(math.Log(chance)/math.Log(own))), fewest), most)
}
