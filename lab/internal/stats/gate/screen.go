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

// beyondChance is a stricter screen, for saying that the host changed.
func (m Move) beyondChance(now, before Sample) bool {
	p, moved := m.screen(now, before)
	return moved && p <= stats.Alpha
}

// moves lists every way in which a cell could move away from its stored sample.
func moves(stored Sample) []Move {
	all := []Move{{Rate, true}, {Rate, false}}
	for _, name := range slices.Sorted(maps.Keys(stored.Latency)) {
		all = append(all, Move{Measure(name), true}, Move{Measure(name), false})
	}
	return all
}
