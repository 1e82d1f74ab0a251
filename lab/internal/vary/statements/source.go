package statements

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// Statements varies a test by holding its Go statements, or its lines in the JVM or Node.
type Statements struct {
	*place.Set
	Table *wire.Table
	// Passing are traces of trials that passed with nothing held.
	Passing []*wire.Trace
}

// New takes its places from traced trials of the command as given.
func New(s *search.Search, limits place.Limits, table *wire.Table, traced []search.Trial) *Statements {
	st := &Statements{Set: place.NewSet(s, limits), Table: table}
	st.Places = Places(table, tracesOf(traced, func(search.Trial) bool { return true }))
	st.Passing = tracesOf(traced, func(t search.Trial) bool { return !s.FailsAnew(t) })
	return st
}

func tracesOf(trials []search.Trial, wanted func(search.Trial) bool) (traces []*wire.Trace) {
	for _, t := range trials {
		if t.Trace != nil && wanted(t) {
			traces = append(traces, t.Trace)
		}
	}
	return traces
}

// Lazy is the length of a hold that lasts, in a quick trial, until nothing else can run.
const Lazy = time.Microsecond

// Source holds each statement for each length in turn.
func (st *Statements) Source(quick bool, lengths ...time.Duration) search.Source {
	var lists []func() []search.Candidate
	for _, length := range lengths {
		lists = append(lists, st.Pass(length, 0, quick)...)
	}
	return st.List(lists...)
}

// Reached lists the places that a hold, which may be a broad one, would count, and then the others of its function.
func (st *Statements) Reached(hold wire.Hold) (own, near []*place.Place) {
	aim, _ := st.Table.Aim(hold) // one that is gone reaches nothing
	reached := map[wire.Site]bool{}
	for _, id := range aim.Statements {
		reached[st.Table.Statements[id].Site] = true
	}
	for _, p := range st.Places {
		if reached[p.Hold.At] {
			own = append(own, p)
		} else if hold.At.Func != "" && p.Hold.At.Func == hold.At.Func {
			near = append(near, p)
		}
	}
	return own, near
}

// Forms has those of a lead that only a statement can have.
func (st *Statements) Forms(goal search.Goal, lead *search.Lead) []search.Candidate {
	if slices.ContainsFunc(lead.Setting().Holds, wire.Hold.OnCall) {
		return nil
	}
	switch goal {
	case search.Finer:
		return visitByVisit(lead)
	case search.Stronger:
		return st.stronger(lead)
	case search.Sharper:
		return st.sharper(lead)
	case search.Sooner:
		return st.earlier(lead, st.Passing)
	}
	return nil
}

// visitByVisit splits the holds that fired several times, so that the visits which matter can be told from the rest.
func visitByVisit(lead *search.Lead) []search.Candidate {
	const mostVisits = 64
	held, split := lead.Failing().Held, lead.With()
	for i, change := range lead.Changes {
		d, is := change.(place.Delay)
		if !is || !lead.Quick || i >= len(held) {
			return nil
		}
		if held[i] < 2 || held[i] > mostVisits || d.Hold.First != 0 || d.For == 0 {
			split = split.Plus(d)
			continue
		}
		for nth := range held[i] {
			split = split.Plus(d.Visits(nth+1, nth+1))
		}
	}
	return []search.Candidate{split}
}

// stronger goes by what set the failing trials apart: a select's choice, or a second race.
func (st *Statements) stronger(lead *search.Lead) (forms []search.Candidate) {
	const mostSteers, mostPartners, mostFirsts = 3, 3, 8
	failed := tracesOf(lead.Trials, lead.Hit)
	passed := tracesOf(lead.Trials, func(t search.Trial) bool { return !t.Failed() })
	steers, all := Steers(st.Table, failed, passed), lead.Candidate
	for _, steer := range steers[:min(len(steers), mostSteers)] {
		forms, all = append(forms, withSteer(lead.Candidate, steer)), withSteer(all, steer)
	}
	forms = append(forms, all)
	overtaken := Overtaken(st.Table, failed, passed)
	main, i, found := place.Main(lead.Candidate)
	if !found {
		for _, p := range overtaken[:min(len(overtaken), mostFirsts)] {
			forms = append(forms, lead.Plus(place.Delay{Place: p, For: st.Short()}))
		}
		return forms
	}
	for _, one := range st.oneGoroutine(main, failed) {
		forms = append(forms, lead.Replacing(i, one))
	}
	forms = append(forms, st.earlier(lead, failed)...)
	for _, p := range overtaken[:min(len(overtaken), mostPartners)] {
		forms = append(forms, lead.Plus(place.Delay{Place: p, For: main.For * 3 / 10}))
	}
	return forms
}

// earlier holds the late goroutine at its steadier places.
func (st *Statements) earlier(lead *search.Lead, traces []*wire.Trace) (forms []search.Candidate) {
	main, i, held := place.Main(lead.Candidate)
	for _, trace := range traces {
		if race, found := RaceAt(st.Table, trace, main.Hold); held && found {
			for _, p := range race.steadier() {
				forms = append(forms, lead.Replacing(i, place.Delay{Place: p, For: main.For}))
			}
			break
		}
	}
	return forms
}

// withSteer adds a select's choice to a hold that is there already.
func withSteer(c search.Candidate, steer *place.Place) search.Candidate {
	for i, change := range c.Changes {
		if d, is := change.(place.Delay); is && d.Hold.At == steer.Hold.At && !d.Repeats {
			return c.Replacing(i, d.Edited(func(p *place.Place) { p.Hold.Case = steer.Hold.Case }))
		}
	}
	return c.Plus(place.Delay{Place: steer})
}

// oneGoroutine counts a held visit among its own goroutine's, where like goroutines come there in turns.
func (st *Statements) oneGoroutine(d place.Delay, failed []*wire.Trace) []place.Delay {
	if len(failed) == 0 || d.Hold.Goroutine > 0 || lines.InNode(d.Hold.At.File) {
		return nil
	}
	race, found := RaceAt(st.Table, failed[0], d.Hold)
	if !found {
		return nil
	}
	arrival, visit, shared := race.arrival()
	if !shared {
		return nil
	}
	one := d.Edited(func(p *place.Place) { p.Hold.Goroutine = arrival })
	return []place.Delay{one.Visits(0, 0), one.Visits(visit, visit)}
}

// sharper holds one occurrence in place of all, steers no select without need, and finds the place that names the race.
func (st *Statements) sharper(lead *search.Lead) (forms []search.Candidate) {
	main, i, found := place.Main(lead.Candidate)
	if !found {
		return nil
	}
	if main.Hold.Case != "" {
		forms = append(forms, lead.Replacing(i, main.Edited(func(p *place.Place) { p.Hold.Case = "" })))
	}
	for other, change := range lead.Changes {
		if d, is := change.(place.Delay); is && d.Hold.Case != "" && d.For > 0 && len(lead.Changes) > 1 {
			forms = append(forms, lead.Replacing(other, d.Lasting(0)))
		}
	}
	// The margin is then one stall, and the patch one sleep.
	if held := lead.Failing().Held; i < len(held) && held[i] > 1 {
		forms = append(forms, lead.Replacing(i, main.Visits(max(main.Hold.First, 1), max(main.Hold.First, 1))))
		if last := main.Hold.Last; last > 0 {
			forms = append(forms, lead.Replacing(i, main.Visits(last, last)))
		} else if main.Hold.Goroutine == 0 {
			forms = append(forms, lead.Replacing(i, main.Visits(-1, -1)))
		}
		return forms
	}
	if _, movable := place.Movable(lead); !movable {
		return forms
	}
	for _, trace := range st.Passing {
		if race, found := RaceAt(st.Table, trace, main.Hold); found {
			before, after := race.neighbours()
			forms = append(forms, st.Later(lead, after)...)
			for _, p := range before {
				p.Last = true
				forms = append(forms, lead.Replacing(i, place.Delay{Place: p, For: main.For}))
			}
			break
		}
	}
	return forms
}
