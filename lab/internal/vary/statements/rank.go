package statements

import (
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// What each kind of evidence adds to a hit's score of 1.
const (
	startsGoroutine = 4
	followsRelease  = 3 // its goroutine has just let another go on, which may assume that this has run
	seenLater       = 3 // another goroutine touches later what it changes
	synchronises    = 2
	changedLater    = 2 // another goroutine changes later what it looks at
	racesTimer      = 2 // another goroutine sleeps or has set a deadline

	// unlikely is what is left of the score where a delay changes nothing that can be seen: no other
	// goroutine is about, or the next statement would do as well. Code that was not rewritten may still race there.
	unlikely = 0.1
	// foreign is what is left of it in a dependency, where a hold makes the poorer recipe.
	foreign = 0.6
)

const acts = wire.KindMeets | wire.KindCall | wire.KindWrite | wire.KindAssert

// latest remembers the last two goroutines to do something, so that it can answer for "any but this one".
type latest struct {
	goroutines [2]int
	hits       [2]int // indexes from 1
}

func (l *latest) note(goroutine, index int) {
	if l.goroutines[0] != goroutine {
		l.goroutines[1], l.hits[1] = l.goroutines[0], l.hits[0]
	}
	l.goroutines[0], l.hits[0] = goroutine, index+1
}

func (l *latest) byAnotherAfter(goroutine, index int) bool {
	return l != nil && (l.goroutines[0] != goroutine && l.hits[0] > index+1 || l.goroutines[1] != goroutine && l.hits[1] > index+1)
}

// names gives what a statement changes and all that it touches. A channel or a lock is known by its last word.
func names(s wire.Statement) (changed, touched []string) {
	changed = s.Writes
	if s.Operand != "" {
		changed = append(slices.Clip(changed), s.Operand[strings.LastIndexByte(s.Operand, '.')+1:])
	}
	return changed, slices.Concat(changed, s.Reads)
}

// evidence is what one trace says about who meets whom.
type evidence struct {
	changes, touches map[string]*latest
	ends             map[int]time.Duration // by goroutine, its last hit
}

func gather(table *wire.Table, trace *wire.Trace) evidence {
	e := evidence{changes: map[string]*latest{}, touches: map[string]*latest{}, ends: map[int]time.Duration{}}
	for i, hit := range trace.Hits {
		note := func(by map[string]*latest, names []string) {
			for _, name := range names {
				if by[name] == nil {
					by[name] = &latest{}
				}
				by[name].note(hit.Goroutine, i)
			}
		}
		changed, touched := names(table.Statements[hit.Statement])
		note(e.changes, changed)
		note(e.touches, touched)
		e.ends[hit.Goroutine] = hit.At
	}
	return e
}

// rank scores each hit by the evidence that a delay there changes what another goroutine sees.
func rank(table *wire.Table, trace *wire.Trace) []float64 {
	e, scores := gather(table, trace), make([]float64, len(trace.Hits))
	previous := map[int]wire.Kind{} // by goroutine
	timers := map[int]bool{}        // the goroutines that have slept or set a deadline
	forked := false
	for i, hit := range trace.Hits {
		s, g := table.Statements[hit.Statement], hit.Goroutine
		before, hasRun := previous[g]
		changed, touched := names(s)
		later := func(by map[string]*latest, names []string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return by[name].byAnotherAfter(g, i) })
		}
		isNew := !hasRun && !isTests(trace, g)
		isLookedAt, isChanged := later(e.touches, changed), later(e.changes, touched)
		timed := false
		for other := range timers {
			timed = timed || other != g && e.ends[other] > hit.At
		}
		scores[i] = 1 + weigh(isNew, startsGoroutine) + weigh(before.Has(wire.KindReleases), followsRelease) + weigh(isLookedAt, seenLater) +
			weigh(s.Kind.Has(wire.KindMeets), synchronises) + weigh(isChanged, changedLater) + weigh(timed, racesTimer)

		if forked = forked || isNew || before.Has(wire.KindGo|wire.KindTimer); !forked {
			scores[i] *= unlikely
		}
		if !s.Kind.Has(acts) && !isChanged && !isNew && !before.Has(wire.KindReleases) {
			scores[i] *= unlikely
		}
		if s.Foreign {
			scores[i] *= foreign
		}
		if previous[g] = s.Kind; s.Kind.Has(wire.KindTimer) {
			timers[g] = true
		}
	}
	return scores
}

// isTests is true of the main goroutine and of one that runs a test, whose start nothing races with.
func isTests(trace *wire.Trace, goroutine int) bool {
	if goroutine < 0 {
		return false
	}
	creator := trace.Goroutines[goroutine].Creator
	return creator == "" || strings.HasPrefix(creator, "testing.")
}

func weigh(yes bool, weight float64) float64 {
	if yes {
		return weight
	}
	return 0
}
