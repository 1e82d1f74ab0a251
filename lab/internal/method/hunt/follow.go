package hunt

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/method/hunt/statements"
	"github.com/racelab/racelab/lab/internal/store"
)

// A lead is a change under which a test has failed.
type lead struct {
	change
	test   string
	seen   store.Score
	trials []trial // those that showed it
	// slow says that the failure takes longer than the search waits, as a hang does. Outside of the
	// confirmation, a trial that is given up then stands for one that failed.
	slow bool

	margin *time.Duration
	delays int // how often the main hold fires at the margin
	curve  []Point
}

func (l *lead) hit(t trial) bool { return slices.Contains(t.broken, l.test) || l.slow && t.stalled }

func (l *lead) tally(trials []trial) store.Score {
	return store.Score{Trials: len(trials), Failures: lo.CountBy(trials, l.hit)}
}

func (l *lead) failureKey() string { return typicalFailure(l.trials, l.test).failureOf(l.test).Key() }

// hitAlike is hit by the lead's own failure, where it has just one.
func (l *lead) hitAlike(t trial) bool {
	keys := lo.UniqMap(lo.Filter(l.trials, func(t trial, _ int) bool { return slices.Contains(t.broken, l.test) }),
		func(t trial, _ int) string { return t.failureOf(l.test).Key() })
	return l.hit(t) && (t.stalled || len(keys) != 1 || t.failureOf(l.test).Key() == keys[0])
}

// under is a lead for the same failure that has had no trial yet.
func (l *lead) under(c change) *lead { return &lead{change: c, test: l.test, slow: l.slow} }

// followSuspects cuts each down and repeats it, until its test has one that fails every time.
// The others are kept in case that one is not confirmed.
func (h *hunter) followSuspects() {
	suspects := h.suspects
	h.suspects = nil
	for _, l := range suspects {
		if h.inFamily(l.test, h.isLed) || h.stopped() || h.isWornOut(l) {
			h.suspects = append(h.suspects, l)
			continue
		}
		if len(l.trials) == 0 { // it was made on purpose, and each of its holds alone is known to fall short
			h.follow(l)
			continue
		}
		h.notef("%s failed once; repeating it with fewer changes", subjectOf(l.test))
		if c, ok := h.narrow(l.change, l.hit); ok {
			h.follow(l.under(c))
		}
	}
	h.followStalls()
}

// isWornOut keeps a hold that fails only sometimes from being followed again at each place of its window.
func (h *hunter) isWornOut(l *lead) bool {
	const enough = 3
	return len(l.trials) > 0 && h.plain[l.test].Failures == 0 && enough <= lo.CountBy(h.weak, func(weak *lead) bool {
		return weak.test == l.test && len(weak.picks) == 1 && len(l.picks) == 1 && weak.length == l.length &&
			weak.picks[0].Task == l.picks[0].Task && weak.failureKey() == l.failureKey()
	})
}

// follow repeats a suspect and, if that fails only sometimes, its variants.
func (h *hunter) follow(suspect *lead) {
	l := h.repeat(suspect)
	if l.seen.Failures > 0 && !l.slow && h.findsSpoiledContainers(l) {
		l = h.repeat(suspect)
	}
	if h.accept(l) {
		return
	}
	if l.seen.Failures > 0 {
		h.weak = append(h.weak, l)
	}
	if h.learnsFromChance(l) {
		return
	}
	if (h.crowdFails || h.plain[l.test].Failures > 0) && l.seen.Rate() <= max(h.plain[l.test].Rate(), 0.34) {
		return // it failed by itself
	}
	for _, c := range h.variants(l) {
		variant := h.repeat(l.under(c))
		if h.accept(variant) {
			return
		}
		if variant.seen.Rate() > l.seen.Rate() {
			h.weak = append(h.weak, variant)
		}
	}
}

// accept makes a lead strong if it is sure.
func (h *hunter) accept(l *lead) bool {
	if !h.isSure(l) {
		return false
	}
	l = h.sharpen(h.unsteered(h.oneOccurrence(h.fewest(l))))
	h.strong[l.test] = l
	h.noteLead(l)
	// Other tests that failed in all its trials, as they do through one fixture, get the same lead.
	for _, test := range brokenIn(l.trials) {
		other := &lead{change: l.change, test: test, seen: tally(l.trials, test), trials: l.trials, slow: l.slow}
		if !h.isLed(test) && h.isSure(other) && h.canBlame(l.change, test) {
			h.strong[test] = other
		}
	}
	return true
}

func (h *hunter) noteLead(l *lead) {
	h.notef("%s failed %s %s", subjectOf(l.test), l.seen.Fraction(), l.when())
}

func (h *hunter) isSure(l *lead) bool { return l.seen.Always() && l.seen.Trials >= h.repeats(l.test) }

// repeat stops early once a trial has passed. Its last trial has the cores to itself, since trials
// that run together are each other's load.
func (h *hunter) repeat(suspect *lead) *lead {
	l := suspect.under(suspect.change)
	add := func(trials []trial) bool {
		l.trials = append(l.trials, trials...)
		l.seen = l.tally(l.trials)
		return l.seen.Always() && len(trials) > 0
	}
	// A statement's race often ends in a coin toss, which more trials tell from a sure failure. Their traces say which toss.
	atOnce := lo.Ternary(l.onStatements(), max(h.width(), 4), min(3, h.repeats(l.test)-1))
	one := request{change: l.change, stage: stageSearch, count: 1, trace: l.onStatements()}
	for len(l.trials) < h.repeats(l.test)-1 {
		if !add(slices.Concat(h.runTogether(slices.Repeat([]request{one}, atOnce)...)...)) {
			return l
		}
	}
	add(h.run(one))
	return l
}

// variants are what may make a hold fail every time: a steered select, a second hold, a longer delay, or more occurrences.
func (h *hunter) variants(l *lead) (changes []change) {
	const mostSteers, mostPartners, partnersShare = 3, 3, 0.3
	if l.onStatements() && l.seen.Failures > 0 {
		failed, passed := lo.FilterReject(l.trials, func(t trial, _ int) bool { return l.hit(t) })
		steers := lo.Slice(statements.Steers(h.Subject.Statements, tracesOf(failed), tracesOf(passed)), 0, mostSteers)
		all := l.change
		for _, steer := range steers {
			changes, all = append(changes, steered(l.change, steer)), steered(all, steer)
		}
		if len(steers) > 1 {
			changes = append(changes, all)
		}
		for _, partner := range lo.Slice(statements.Overtaken(h.Subject.Statements, tracesOf(failed), tracesOf(passed)), 0, mostPartners) {
			changes = append(changes, l.with(append(slices.Clone(l.picks), pick{partner, partnersShare})...))
		}
	}
	if l.onStatements() && l.length < h.MaxHold {
		changes = append(changes, l.lasting(min(4*l.length, h.MaxHold)))
	}
	return append(changes, wider(l.change)...)
}

func steered(c change, steer *place.Place) change {
	if i := slices.IndexFunc(c.picks, func(p pick) bool { return p.Hold.At == steer.Hold.At }); i >= 0 && !c.picks[i].Repeats {
		return c.edited(i, func(hold *wire.Hold) { hold.Case = steer.Hold.Case })
	}
	return c.with(append(slices.Clone(c.picks), pick{Place: steer})...)
}

// wider holds more occurrences of one place, for a program whose threads do not come there in the same order each time.
func wider(c change) (changes []change) {
	if len(c.picks) != 1 || c.picks[0].Hold.First == 0 || c.picks[0].Hold.First < c.picks[0].Hold.Last || len(c.cpu) > 0 {
		return nil
	}
	first := max(c.picks[0].Hold.First-1, 1)
	spans := [][2]int{{0, 0}, {first, first + holdsInTotal - 1}}
	if first == 1 && (c.onCalls() || c.picks[0].Hold.First < 0) {
		spans = spans[:1] // the total ends both after the same occurrences
	}
	for _, span := range spans {
		wide := c.edited(0, func(hold *wire.Hold) { hold.First, hold.Last, hold.Of = span[0], span[1], 0 })
		wide.picks[0].Times, wide.picks[0].Repeats = count(span[0] > 0)*holdsInTotal, true
		changes = append(changes, wide)
	}
	return changes
}
