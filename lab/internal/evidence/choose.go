package evidence

import (
	"cmp"
	"slices"

	"github.com/racelab/racelab/lab/internal/condition"
	"github.com/racelab/racelab/lab/internal/summary"
	"github.com/racelab/racelab/lab/internal/verdict"
)

// maxPairs keeps the script short enough to read.
const maxPairs = 3

// pair is the cell that shows a failure best, and its control.
type pair struct {
	failing summary.Cell
	control *summary.Cell // nil where the run has none
}

// choose picks one pair for each scenario, those that fail most first.
func choose(result *verdict.Result) []pair {
	cells := measured(result.Cells)
	if result.Hunt != nil {
		all := slices.Concat(cells, measured(result.Staged))
		for _, finding := range result.Hunt.Findings {
			failing := slices.IndexFunc(all, func(c summary.Cell) bool { return c.ID == finding.Cell })
			control := slices.IndexFunc(all, func(c summary.Cell) bool { return c.ID == finding.ControlCell })
			if failing >= 0 && control >= 0 {
				return []pair{{all[failing], &all[control]}}
			}
		}
	}
	if len(cells) == 0 {
		cells = measured(result.Staged)
	}
	var pairs []pair
	for len(cells) > 0 {
		name := cells[0].Scenario
		pairs = append(pairs, pairOf(slices.DeleteFunc(slices.Clone(cells), func(c summary.Cell) bool { return c.Scenario != name })))
		cells = slices.DeleteFunc(cells, func(c summary.Cell) bool { return c.Scenario == name })
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(strength(b.failing), strength(a.failing)) })
	return pairs[:min(len(pairs), maxPairs)]
}

func measured(cells []summary.Cell) []summary.Cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c summary.Cell) bool { return c.Trials == 0 })
}

// strength ranks an arm that is written to fail every time below any other failure: it shows no race.
func strength(cell summary.Cell) float64 {
	if cell.Stored.Expect == (condition.Expect{Kind: condition.AtLeast, Rate: 1}) {
		return *cell.RateLow / 1e9
	}
	return *cell.RateLow
}

func pairOf(cells []summary.Cell) pair {
	plain := summary.Cell{}
	failing := slices.MinFunc(cells, func(a, b summary.Cell) int {
		return cmp.Or(cmp.Compare(strength(b), strength(a)), distance(a, plain)-distance(b, plain))
	})
	controls := slices.DeleteFunc(cells, func(c summary.Cell) bool {
		return c.ID == failing.ID || failing.Failures > 0 && *c.Rate >= *failing.Rate
	})
	if len(controls) == 0 {
		return pair{failing: failing}
	}
	// A control should differ in one thing, and clearly fail less.
	unclear := func(c summary.Cell) int { return count(*c.RateHigh >= *failing.RateLow) }
	unexpected := func(c summary.Cell) int { return count(c.Stored.Expect.Kind != condition.Passes) }
	control := slices.MinFunc(controls, func(a, b summary.Cell) int {
		return cmp.Or(unclear(a)-unclear(b), distance(a, failing)-distance(b, failing), cmp.Compare(*a.Rate, *b.Rate), unexpected(a)-unexpected(b))
	})
	return pair{failing, &control}
}

// distance counts what two cells differ in: the arm, and each axis.
func distance(a, b summary.Cell) int {
	differences := count(a.Arm != b.Arm)
	axes := slices.Concat(a.Condition.Axes(), b.Condition.Axes())
	slices.Sort(axes)
	for _, axis := range slices.Compact(axes) {
		plain := condition.Plain(axis)
		differences += count(cmp.Or(a.Condition[axis], plain) != cmp.Or(b.Condition[axis], plain))
	}
	return differences
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
