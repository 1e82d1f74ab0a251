package gate

import (
	"maps"
	"slices"

	"github.com/racelab/racelab/lab/internal/stats"
)

// The screen is lenient: a false suspect costs a few rounds, and a missed one is never looked at.
const (
	screenP = 0.15
	// FewestValues is the fewest from which a median has an interval.
	FewestValues = 6
	// EnoughTrials is the size at which the gate's power is measured.
	EnoughTrials = 100
)

var (
	screenChange = change{odds: 2, median: 1.2}
	// betterChange is stricter. A move for the better changes no verdict, so drift should not buy it rounds.
	betterChange = change{odds: 8, median: 1.8}
)

// Move is a measure that went up, which is worse, or down.
type Move struct {
	Measure Measure
	Worse   bool
}

// ordered returns first the sample that the move says is higher.
func (m Move) ordered(now, before Sample) (high, low Sample) {
	if m.Worse {
		return now, before
	}
	return before, now
}

// screen tells whether now differs from before in the move's direction, and with what p-value.
func (m Move) screen(now, before Sample) (p float64, moved bool) {
	high, low := m.ordered(now, before)
	if !screenChange.exceeds(high, low, m.Measure) {
		return 1, false
	}
	switch {
	case m.Measure == Rate:
		p = stats.FisherGreater(high.Failures, high.Trials, low.Failures, low.Trials)
		// Fisher's test wants three failures, and on a quiet night a new flake may show only one.
		if m.Worse && before.Failures == 0 {
			return p, true
		}
	case min(high.Count(m.Measure), low.Count(m.Measure)) < FewestValues:
		return 1, false
	case m.Measure.Tail:
		p = tailP(high, low, m.Measure)
	default:
		p = stats.MannWhitneyGreater(high.Latency[m.Measure.Latency], low.Latency[m.Measure.Latency])
	}
	return p, p <= screenP
}

// roseAtAll is the screen for a rate that was not 0. Between nights such a rate drifts by about as
// much as a regression moves it, so a stricter screen would let one regression in four go by.
func (m Move) roseAtAll(now, before Sample) bool {
	return m == Move{Rate, true} && now.Value(Rate) > before.Value(Rate)
}

// beyondChance is a stricter screen, for saying that the host changed.
func (m Move) beyondChance(now, before Sample) bool {
	p, moved := m.screen(now, before)
	return moved && p <= stats.Alpha
}

// FewTrials tells whether a baseline's rate is too rough to screen so many trials against.
func FewTrials(stored, tonight int) bool { return 2*stored < min(tonight, EnoughTrials) }

// small tells whether there are too few values for the screen to rule out a move for the worse.
func (c *Cell) small(rule Rule, m Move) bool {
	switch {
	case rule <= SecondRule || !m.Worse:
		return false
	case m.Measure == Rate:
		return FewTrials(c.Stored.Trials, c.Tonight.Trials)
	}
	return min(c.Stored.Count(m.Measure), c.Tonight.Count(m.Measure)) < FewestValues
}

// unscreened tells a move that the screen cannot judge, and so leaves to the rounds.
func (c *Cell) unscreened(rule Rule, m Move) bool {
	if m.Measure == Rate {
		return c.small(rule, m) && c.Tonight.Failures > 0
	}
	return c.small(rule, m) && screenChange.exceeds(c.Tonight, c.Stored, m.Measure)
}

var rise = Move{Rate, true}

// suspects screens the cell's measures, and each test that failed tonight.
func (c *Cell) suspects(rule Rule) (found []Suspect) {
	for _, move := range slices.Concat(moves(c.Stored), c.tailMoves(rule)) {
		if rule > ThirdRule && !move.Worse && !betterChange.exceeds(c.Stored, c.Tonight, move.Measure) {
			continue
		}
		p, moved := move.screen(c.Tonight, c.Stored)
		if moved || rule != FirstRule && move.roseAtAll(c.Tonight, c.Stored) || c.unscreened(rule, move) {
			found = append(found, Suspect{Cell: c, Move: move, screenP: p})
		}
	}
	if rule == FirstRule {
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tonight.Failed)) {
		one := c.ofTest(name)
		before := one.Stored
		if c.Band == nil {
			// Where the baseline has no tests, each counts as clean until the baseline's own build says otherwise.
			before = c.Stored.ofTest(name)
		}
		if rise.roseAtAll(one.Tonight, before) || one.unscreened(rule, rise) {
			p, _ := rise.screen(one.Tonight, before)
			found = append(found, Suspect{Cell: one, Test: name, Move: rise, screenP: p})
		}
	}
	return found
}

// kindSuspects screens each way in which the cell failed tonight. Where the baseline does not tell
// failures apart, only its own build can say which are new.
func (c *Cell) kindSuspects(rule Rule) (found []Suspect) {
	unknown := c.Stored.Kinds == nil
	if rule <= SecondRule || unknown && c.Band != nil {
		return nil
	}
	for _, kind := range slices.Sorted(maps.Keys(c.Tonight.Kinds)) {
		one := c.narrowed(func(s Sample) Sample { return s.ofKind(kind) })
		if p, moved := rise.screen(one.Tonight, one.Stored); moved || one.Stored.Failures == 0 {
			found = append(found, Suspect{Cell: one, Kind: kind, Move: rise, screenP: p, mayBeOld: unknown})
		}
	}
	return found
}

// moves lists every way in which a cell could move away from its stored sample.
func moves(stored Sample) []Move {
	all := []Move{{Rate, true}, {Rate, false}}
	for _, name := range slices.Sorted(maps.Keys(stored.Latency)) {
		all = append(all, Move{Measure{Latency: name}, true}, Move{Measure{Latency: name}, false})
	}
	return all
}
