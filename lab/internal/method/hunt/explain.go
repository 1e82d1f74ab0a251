package hunt

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/statements"
	"github.com/racelab/racelab/lab/internal/store"
)

// explain watches a confirmed lead fail, and adds to its finding what kind of race it is and where its ends are.
// It gives the failure's trace, if there is one.
func (h *hunter) explain(l *lead, f *Finding) *wire.Trace {
	const tries = 3
	main := lo.FromPtr(l.main().Place).Hold
	r := request{change: l.change, stage: stageWatch, count: 1, trace: l.onStatements(), watch: !l.onStatements()}
	if r.watch && (h.calls == nil || h.watchingBreaks(l.test)) {
		return nil
	}
	var failed trial
	for i := 0; i < tries && !l.hit(failed); i++ {
		failed = lo.FirstOrEmpty(h.run(r))
	}
	if !l.hit(failed) {
		failed = trial{}
	}
	if r.watch {
		h.explainCall(l, main, failed, f)
	} else if race, found := statements.RaceAt(h.Subject.Statements, failed.Trace, main); found {
		h.explainStatement(l, main, race, f)
	}
	return failed.Trace
}

func (h *hunter) explainCall(l *lead, main wire.Hold, failed trial, f *Finding) {
	for _, t := range h.passing {
		if f.Passing == nil && len(t.Calls) > 0 {
			f.Passing = h.calls.Timeline(t.Calls, main)
		}
	}
	if len(failed.Calls) > 0 {
		f.Failing = h.calls.Timeline(failed.Calls, main)
	}
	if held, found := lo.Find(failed.Calls, func(c wire.Call) bool { return c.Held > 0 }); found && l.margin != nil {
		const shortestSleep = 5 * time.Millisecond // a program that starts is silent for less
		moments := lo.Map(failed.Calls, func(c wire.Call, _ int) time.Duration { return c.At })
		f.Kind = f.kindOf(held.At, moments, f.stall() >= shortestSleep)
	}
}

func (h *hunter) explainStatement(l *lead, main wire.Hold, race statements.Race, f *Finding) {
	if held, moments, timed := race.Moments(); l.margin != nil {
		f.Kind = f.kindOf(held, moments, timed)
	}
	var first wire.Site
	if rival, found := h.otherEnd(l, race.Rivals()); found {
		first, f.First = rival, &End{Site: rival}
	}
	f.Failing = race.Timeline(first)
	for _, t := range h.passing {
		if usual, found := statements.RaceAt(h.Subject.Statements, t.Trace, main); found && f.Passing == nil {
			f.Passing = usual.Timeline(first)
		}
	}
}

// kindOf calls a race one of a deadline if nothing ran for much of its margin, so that the program
// can only have been waiting for a clock. Where no timer was seen, it takes a long margin to say so.
func (f Finding) kindOf(held time.Duration, moments []time.Duration, timed bool) Kind {
	const shortestTimer, long = 500 * time.Microsecond, 100 * time.Millisecond
	if f.Hang {
		return Order // a test that waits forever allows no fixed time
	}
	margin := f.stall()
	during := lo.Filter(moments, func(at time.Duration, _ int) bool { return at > held && at < held+margin })
	silence, last := time.Duration(0), held
	for _, at := range append(slices.Sorted(slices.Values(during)), held+margin) {
		silence, last = max(silence, at-last), at
	}
	if margin >= long || timed && margin >= shortestTimer && (silence >= margin/2 || silence >= 5*time.Millisecond) {
		return Deadline
	}
	return Order
}

// otherEnd finds the last of the rivals at which waiting for the late statement cures the failure.
// That is where the missing synchronisation goes.
func (h *hunter) otherEnd(l *lead, rivals []wire.Hold) (wire.Site, bool) {
	const proof = 6
	if len(rivals) > 0 {
		h.notef("looking for the statement that overtakes it")
	}
	changes := lo.Map(rivals, func(wait wire.Hold, _ int) change {
		c := l.change
		c.wait = wait
		c.wait.For = h.delay(c) + max(l.length, 100*time.Millisecond) + h.typical/4
		c.wait.Total = h.maxTotal + 2*c.wait.For
		return c
	})
	cures := func(t trial) bool {
		return !l.hit(t) && !h.failsAnew(t) && t.Status != store.Other && len(t.Held) > len(l.picks) && !slices.Contains(t.Held[:len(l.picks)+1], 0)
	}
	for _, i := range lo.Slice(h.lastThatWork(stageEnds, changes, cures), 0, 2) {
		if trials := slices.Concat(h.runEach(stageEnds, slices.Repeat(changes[i:i+1], proof))...); lo.CountBy(trials, cures) == proof {
			return rivals[i].At, true
		}
	}
	return wire.Site{}, false
}
