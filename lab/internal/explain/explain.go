// Package explain says of a confirmed finding what kind of race it is and where its ends are. It finds
// both by experiment, with further trials of the search.
package explain

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/calls"
	"github.com/racelab/racelab/lab/internal/vary/place"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// Kind says what a race is against.
type Kind string

// The kinds.
const (
	Order    Kind = "order"    // the test assumes that one thing happens before another
	Deadline Kind = "deadline" // a timer's expiry decides the outcome
)

// Race is what could be established. Each part may be missing.
type Race struct {
	Kind Kind
	// First overtakes the late statement: making it wait cured the failure.
	First *wire.Site
	// LateFrom and FirstFrom are the lines of the test that led to the two ends.
	LateFrom, FirstFrom *wire.Site
	// Wait ran out while the late statement was held, after about the margin, and making it last cured the failure.
	Wait             *wire.Site
	Passing, Failing []place.Event
	// Trace is of a trial that failed.
	Trace *wire.Trace
}

// Explainer has what a hunt learned of the command. Statements is nil unless it is a Go test, or has lines for the JVM or Node.
type Explainer struct {
	Search     *search.Search
	Statements *statements.Statements
	Calls      *calls.Calls
	// Quick says that trials can skip idle time.
	Quick bool
}

// Explain watches a finding fail.
func (e Explainer) Explain(l *search.Lead) Race {
	main, _, held := place.Main(l.Candidate)
	if held && main.Hold.OnStatement() {
		return e.statement(l, main)
	}
	if e.Calls.Watched == nil || e.Search.Control(calls.Filtered, l.Record).Always() {
		return Race{}
	}
	var race Race
	var hold wire.Hold // none for a shortage of CPU
	if held {
		hold = main.Hold
	}
	for _, t := range e.Calls.Passing {
		if race.Passing == nil && len(t.Calls) > 0 {
			race.Passing = e.Calls.Watched.Timeline(t.Calls, hold)
		}
	}
	failed := e.watch(l, search.Request{Candidate: l.Candidate, Watch: true}).Calls
	if len(failed) > 0 {
		race.Failing = e.Calls.Watched.Timeline(failed, hold)
	}
	if i := slices.IndexFunc(failed, func(c wire.Call) bool { return c.Held > 0 }); i >= 0 {
		var moments []time.Duration
		var sleeps []wire.Hold
		for _, c := range failed {
			moments = append(moments, c.At)
			sleep := wire.Hold{Call: c.Name, Program: c.Program}
			isOthers := c.PID != failed[i].PID || c.Thread != failed[i].Thread
			if c.Name == "sleep" && isOthers && c.At < failed[i].At+failed[i].Held && !slices.Contains(sleeps, sleep) {
				sleeps = slices.Insert(sleeps, 0, sleep)
			}
		}
		race.Kind = e.kindInRealTime(l, failed[i].At, moments, sleeps)
	}
	return race
}

// watch gives the zero Trial unless one of a few has the failure.
func (e Explainer) watch(l *search.Lead, r search.Request) search.Trial {
	const tries = 3
	for range tries {
		if trials := e.Search.Trials(r, 1, nil); len(trials) > 0 && l.Hit(trials[0]) {
			return trials[0]
		}
	}
	return search.Trial{}
}

func (e Explainer) statement(l *search.Lead, main place.Delay) (race Race) {
	c := l.Candidate
	if quick := quickly(c); e.Quick && e.fails(l, quick) {
		c, race.Kind = quick, Deadline
		if e.fails(l, quick.Lazy()) {
			race.Kind = Order
		}
	}
	race.Trace = e.watch(l, search.Request{Candidate: c, Trace: true}).Trace
	seen, found := statements.RaceAt(e.Statements.Table, race.Trace, main.Hold)
	if !found {
		return race
	}
	justBefore := 0 // on one processor, what came before the hold has run
	if !c.Quick {
		justBefore = 3
		var timers []wire.Hold
		for _, site := range seen.Waits() {
			timers = append(timers, wire.Hold{At: site})
		}
		held, moments := seen.Moments()
		race.Kind = e.kindInRealTime(l, held, moments, timers)
	}
	var first wire.Site
	race.LateFrom = seen.LateFrom(l.Record.Test)
	if rival := e.otherEnd(l, c, seen.Rivals(justBefore)); rival != nil {
		first, race.First, race.FirstFrom = rival.At, &rival.At, seen.From(*rival, l.Record.Test)
	}
	if race.Kind == Deadline && l.Margin > 0 {
		race.Wait = e.tooShort(l, c, seen.Pauses(l.Stall()))
	}
	race.Failing = seen.Timeline(first)
	for _, trace := range e.Statements.Passing {
		if usual, found := statements.RaceAt(e.Statements.Table, trace, main.Hold); found && race.Passing == nil {
			race.Passing = usual.Timeline(first)
		}
	}
	return race
}

// quickly leaves out a shortage of CPU, since a quick trial has one processor anyway.
func quickly(c search.Candidate) search.Candidate {
	isShortage := func(change search.Change) bool { return len(c.With(change).Setting().Axes) > 0 }
	return search.Candidate{Changes: slices.DeleteFunc(slices.Clone(c.Changes), isShortage), Quick: true}
}

// fails reports whether a quick candidate has the failure in a fair share of its trials.
func (e Explainer) fails(l *search.Lead, c search.Candidate) bool {
	const trials, enough = 8, 3
	failures := 0
	for _, t := range e.Search.Trials(l.Request(c, search.Explore), trials, nil) {
		if l.Hit(t) {
			failures++
		}
	}
	own := e.Search.Control(c, l.Record).Rate()
	// Chance must not pass for the experiment's effect: the bar rises with it, up to halfway from chance to always.
	bar := (1 + own) / 2 * min(1, 4*own)
	return failures >= enough && float64(failures)/trials > bar
}

// kindInRealTime calls it a deadline if making one of the timers later cures the failure, and an order if
// the others were at work for all of the margin. Otherwise it does not say.
func (e Explainer) kindInRealTime(l *search.Lead, held time.Duration, moments []time.Duration, timers []wire.Hold) Kind {
	const shortestTimer, mostTimers, proof = 500 * time.Microsecond, 2, 2
	if l.Margin == 0 {
		return ""
	}
	stall, idle, last := l.Stall(), time.Duration(0), held
	for _, at := range append(slices.Sorted(slices.Values(moments)), held+stall) {
		if at = min(at, held+stall); at-last >= shortestTimer {
			idle += at - last
		}
		last = max(last, at)
	}
	if idle < stall/2 {
		return Order
	}
	for _, timer := range timers[:min(len(timers), mostTimers)] {
		c := l.Plus(wait(timer, l.Setting().Delay+l.Length()))
		if count(e.Search.Trials(l.Request(c, search.Explore), proof, nil), e.cures(l, c)) == proof {
			return Deadline
		}
	}
	if len(timers) == 0 && stall < 10*shortestTimer {
		return Order // a program that starts is silent for that long
	}
	return ""
}

// wait is a hold that may go past the trial's allowance.
func wait(hold wire.Hold, length time.Duration) place.Delay {
	hold.Total = wire.DefaultHoldTotal + 3*length
	return place.Delay{Place: &place.Place{Hold: hold}, For: length}
}

// cures is true of a trial that passed although every hold fired.
func (e Explainer) cures(l *search.Lead, c search.Candidate) func(search.Trial) bool {
	holds := len(c.Setting().Holds)
	return func(t search.Trial) bool {
		return !l.Hit(t) && !t.CutShort && !e.Search.FailsAnew(t) && t.Status != store.Other && len(t.Held) >= holds && !slices.Contains(t.Held[:holds], 0)
	}
}

func count(trials []search.Trial, is func(search.Trial) bool) int {
	return len(slices.DeleteFunc(trials, func(t search.Trial) bool { return !is(t) }))
}

// otherEnd finds the last of the rivals at which waiting for the late statement cures the failure.
// That is where the missing synchronisation goes.
func (e Explainer) otherEnd(l *search.Lead, c search.Candidate, rivals []wire.Hold) *wire.Hold {
	if len(rivals) == 0 {
		return nil
	}
	waiting := func(i int) search.Candidate { return e.waitingAt(c, rivals[i]) }
	for _, i := range e.Search.LastThatWork(l, len(rivals), waiting, e.cures(l, waiting(0))) {
		if e.alwaysCures(l, waiting(i)) {
			return &rivals[i]
		}
	}
	return nil
}

// tooShort finds the first of a few pauses that cures the failure if it lasts.
func (e Explainer) tooShort(l *search.Lead, c search.Candidate, pauses []wire.Hold) *wire.Site {
	const most = 3
	for _, pause := range pauses[:min(len(pauses), most)] {
		if e.alwaysCures(l, e.waitingAt(c, pause)) {
			return &pause.At
		}
	}
	return nil
}

// waitingAt adds a hold that outlasts all of a candidate's own.
func (e Explainer) waitingAt(c search.Candidate, hold wire.Hold) search.Candidate {
	return c.Plus(wait(hold, min(c.Setting().Delay, e.Statements.MaxTotal)+max(c.Length(), 100*time.Millisecond)+e.Statements.Typical/4))
}

func (e Explainer) alwaysCures(l *search.Lead, c search.Candidate) bool {
	const proof = 6
	cures := e.cures(l, c)
	return count(e.Search.Trials(l.Request(c, search.Explore), proof, func(t search.Trial) bool { return !cures(t) }), cures) == proof
}
