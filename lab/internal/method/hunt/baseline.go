package hunt

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/store"
)

// How many plain trials to run: few while all pass, and more to size up a failure.
const (
	fewestPlain = 3
	// Three failures in a row come one time in eight from a command that fails half the time.
	fewestAlways = 6
	mostPlain    = 20
	plainTime    = time.Second / 2
)

// measurePlain runs the command as given, and sets the budget and the caps by how long it takes.
func (h *hunter) measurePlain() {
	h.notef("measuring the plain rate")
	var spent time.Duration
	for range mostPlain {
		for _, t := range h.run(request{stage: stagePlain, count: 1}) {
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
		if !h.stopped() && h.evidence.Spoiled == 0 {
			h.fail(errors.New("every plain trial ended in an error of the lab"))
		}
		return
	}
	h.setLimits(trials)
	h.listTests(trials)
	h.noteOneOffCommand()
	if lo.EveryBy(trials, func(t trial) bool { return t.Status == store.Other }) {
		h.warnf("Every plain trial failed in a way that --match does not count (%s), so the command may never reach the race.", trials[0].Signature)
	}
}

// countPlain adds trials of the command as given to its own rate.
func (h *hunter) countPlain(trials ...trial) {
	for _, t := range trials {
		h.answer.Plain.Add(store.Score{Failures: count(len(t.broken) > 0), Trials: 1})
	}
	h.unchanged, h.answer.Unprovoked = append(h.unchanged, trials...), nil
	h.answer.Timeouts = slices.DeleteFunc(h.answer.Timeouts, func(t Timeout) bool { return t.Plain })
	for _, test := range brokenIn(h.unchanged) {
		if h.plain[test] = tally(h.unchanged, test); h.mayBeSlow(test) {
			h.reportSlow(test, h.plain[test])
			continue
		}
		h.answer.Unprovoked = append(h.answer.Unprovoked, BrokenBy(h.ownFailure(test), h.plain[test]))
	}
}

// ownFailure is how a test fails with no help, if it has.
func (h *hunter) ownFailure(test string) failure.Failure {
	return typicalFailure(h.unchanged, test).failureOf(test)
}

func (h *hunter) plainTally(test string) store.Score {
	return store.Score{Failures: h.plain[test].Failures, Trials: h.answer.Plain.Trials}
}

// recheckPlain asks whether a failure that no change repeated needs a change at all.
func (h *hunter) recheckPlain() {
	const most, block, longest = 200, 5, 15 * time.Second
	needed := func() bool {
		return slices.ContainsFunc(h.tests, h.isUnexplained) && !h.hasAll(h.watchingBreaks) && h.SearchFor == 0
	}
	if needed() {
		h.notef("some trials failed and nothing repeated that; measuring the plain rate again")
	}
	for part, done := h.budget.Part(longest), 0; needed() && done < most && !part.Spent() && h.budget.Left() > 2*block*h.typical; done += block {
		h.countPlain(h.run(request{stage: stagePlain, count: block})...)
	}
}

func (h *hunter) listTests(trials []trial) {
	isTest, isParent := map[string]bool{}, map[string]bool{}
	for _, t := range trials {
		for _, test := range t.Tests {
			isTest[test.Name] = true
		}
	}
	for name := range isTest {
		h.family[name] = name
		for _, parent := range parents(name) {
			if isTest[parent] {
				h.family[name], isParent[parent] = parent, true
			}
		}
	}
	if families := lo.UniqValues(h.family); len(families) == 1 {
		h.family[wholeCommand] = families[0] // the only test can also fail by taking the command down with it
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(isTest)), func(name string) bool { return isParent[name] })
	if h.answer.Coverage.Tests = len(names); len(names) == 0 {
		names = []string{wholeCommand}
	}
	if !h.needsNoHunt(wholeCommand) && h.evidence.Empty < len(trials) {
		h.tests = slices.DeleteFunc(names, h.needsNoHunt)
	}
}

// needsNoHunt is true of a test that fails so often by itself that no condition could stand out.
func (h *hunter) needsNoHunt(test string) bool { return h.plain[test].NearlyAlways() }

// failsAnew leaves aside the tests that fail anyway.
func (h *hunter) failsAnew(t trial) bool { return t.stalled || !lo.EveryBy(t.broken, h.needsNoHunt) }

// repeats is how many failures in a row it takes to stand out from a test's own rate.
func (h *hunter) repeats(test string) int {
	const fewest, most, chance = 3, 15, 0.01
	own := min(max(h.plain[test].Rate(), tally(h.unheld, test).Rate()), 0.99)
	return min(max(int(math.Ceil(math.Log(chance)/math.Log(own))), fewest), most)
}
