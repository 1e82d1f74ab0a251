package hunt

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/calls"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/method/hunt/statements"
	"github.com/racelab/racelab/lab/internal/store"
)

// How many trials to watch: few while all pass, and more to size up a failure.
const (
	fewWatched  = 2
	mostWatched = 10
)

// traceStatements lists the statements to hold in a rewritten build.
func (h *hunter) traceStatements() []*place.Place {
	const traced = 3
	if h.Subject.Statements == nil {
		return nil
	}
	h.notef("plain: %s failed; watching where its goroutines meet", h.answer.Plain.Fraction())
	h.answer.Coverage.Left = h.Subject.Statements.Left
	trials := h.measure(request{stage: stageWatch, count: traced, trace: true}, h.typical)
	h.passing = append(h.passing, lo.Reject(trials, func(t trial, _ int) bool { return h.failsAnew(t) })...)
	places := statements.Places(h.Subject.Statements, tracesOf(trials))
	h.places = append(h.places, places...)
	return places
}

func tracesOf(trials []trial) []*wire.Trace {
	return lo.FilterMap(trials, func(t trial, _ int) (*wire.Trace, bool) { return t.Trace, t.Trace != nil })
}

func callsOf(trials []trial) []calls.Trace {
	return lo.Map(trials, func(t trial, _ int) calls.Trace { return t.Calls })
}

// watchCalls lists the system calls to hold, and finds out whether the watching alone does harm.
func (h *hunter) watchCalls() []*place.Place {
	h.notef("plain: %s failed; watching where its processes meet", h.answer.Plain.Fraction())
	one := request{stage: stageWatch, count: 1, watch: true}
	var trials []trial
	for i := 0; i < fewWatched || i < mostWatched && slices.ContainsFunc(trials, h.failsAnew); i++ {
		if trials = append(trials, h.run(one)...); h.answer.Coverage.NoHolds != "" {
			h.notef("going on without holds of system calls: %s", h.answer.Coverage.NoHolds)
			return nil
		}
		if len(trials) >= fewestPlain && trials[len(trials)-1].stalled {
			break
		}
	}
	if len(trials) > 0 && lo.EveryBy(trials, func(t trial) bool { return t.stalled }) {
		h.answer.WatchingBreaks = []Broken{BrokenBy(trials[0].failureOf(wholeCommand), store.Score{Failures: len(trials), Trials: len(trials)})}
		return nil
	}
	if h.unheld = slices.Clone(trials); h.hasAll(h.watchingBreaks) {
		return nil
	}

	// Two at once need a second container, where what is the same only within one container differs.
	one.change = holding(time.Nanosecond, calls.Asking(callsOf(trials))...)
	trials = append(trials, slices.Concat(h.runTogether(one, one)...)...)
	failed, passed := lo.FilterReject(trials, func(t trial, _ int) bool { return h.failsAnew(t) })
	h.passing = append(h.passing, passed...)
	traces := callsOf(lo.Subset(slices.Concat(passed, failed), 0, uint(lo.Clamp(len(passed), fewWatched, 2*fewWatched))))
	if len(traces) > 0 && len(traces[0]) >= wire.MaxWatchedCalls {
		h.warnf("Only a trial's first %d calls were listed, so nothing later was held; hunt fewer tests at a time.", wire.MaxWatchedCalls)
	}
	h.calls = calls.Read(traces, PrivateValues(h.Subject.Scenario))
	places := h.calls.Places()
	h.places = append(h.places, places...)
	return places
}

// judgeWatching reports the tests that the filter alone breaks, unless a hold was shown to break them more.
func (h *hunter) judgeWatching() {
	for _, test := range brokenIn(h.unheld) {
		if watched := tally(h.unheld, test); !lo.HasKey(h.findings, test) && exceeds(watched, h.plainTally(test)) {
			h.answer.WatchingBreaks = append(h.answer.WatchingBreaks, BrokenBy(h.lastFailure[test], watched))
		}
	}
}

// watchingBreaks is true of a test that no hold of a system call can be blamed for.
func (h *hunter) watchingBreaks(test string) bool { return tally(h.unheld, test).Always() }

// canBlame is false of a test that would fail without the change's delay.
func (h *hunter) canBlame(c change, test string) bool {
	return !h.needsNoHunt(test) && (!c.onCalls() || !h.watchingBreaks(test))
}
