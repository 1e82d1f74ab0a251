package gate

import (
	"maps"
	"slices"

	"github.com/racelab/racelab/lab/internal/stats"
)

// The screen is lenient: a false suspect costs a few rounds, and a missed one is never looked at.
const (
	screenP = 0.15
	// fewestValues is the fewest from which a median has an interval.
	fewestValues = 6
)

var screenChange = change{odds: 2, median: 1.2}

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
	case min(high.Count(m.Measure), low.Count(m.Measure)) < fewestValues:
		return 1, false
	default:
		p = stats.MannWhitneyGreater(high.Latency[string(m.Measure)], low.Latency[string(m.Measure)])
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

// suspects screens the cell's measures, and each test that failed tonight.
func (c *Cell) suspects(rule Rule) (found []Suspect) {
	for _, move := range moves(c.Stored) {
		if p, moved := move.screen(c.Tonight, c.Stored); moved || rule != FirstRule && move.roseAtAll(c.Tonight, c.Stored) {
			found = append(found, Suspect{Cell: c, Move: move, screenP: p})
		}
	}
	if rule == FirstRule {
		return found
	}
	rise := Move{Rate, true}
	for _, name := range slices.Sorted(maps.Keys(c.Tonight.Failed)) {
		one := c.ofTest(name)
		before := one.Stored
		if c.Band == nil {
			// Where the baseline has no tests, each counts as clean until the baseline's own build says otherwise.
			before = c.Stored.ofTest(name)
		}
		if rise.roseAtAll(one.Tonight, before) {
			p, _ := rise.screen(one.Tonight, before)
			found = append(found, Suspect{Cell: one, Test: name, Move: rise, screenP: p})
		}
	}
	return found
}

// moves lists every way in which a cell could move away from its stored sample.
func moves(stored Sample) []Move {
	all := []Move{{Rate, true}, {Rate, false}}
	for _, name := range slices.Sorted(maps.Keys(stored.Latency)) {
		all = append(all, Move{Measure(name), true}, Move{Measure(name), false})
	}
	return all
}
