package evidence

import (
	"cmp"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/stats"
)

// maxPairs keeps the script short enough to read.
const maxPairs = 3

// pair is the cell that shows a failure or a slowness best, and its control.
type pair struct {
	failing summary.Cell
	control *summary.Cell // nil where the run has none
	latency string        // set where the pair shows a median, and not a failure
	times   times         // of that latency
	test    string        // the one in question, if that is known
}

// times are what a method set against each other. It may have used only some of the cells' trials.
type times struct {
	slowMS, quickMS float64
	tail            bool // they are p95s, and not medians
	apart           bool // they are shown to differ
}

// choose picks the pairs of a method's answer, or else one pair for each scenario, those that fail most first.
func choose(result *verdict.Result) []pair {
	if pairs := methodPairs(result); len(pairs) > 0 {
		return pairs[:min(len(pairs), maxPairs)]
	}
	cells := measured(result.Cells)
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

// comparedPair is the base and the head under the condition that sets them furthest apart.
func comparedPair(cells []summary.Cell) (best pair, found bool) {
	var pairs []pair
	for _, base := range cells {
		for _, head := range cells {
			switch {
			case base.Arm != compare.BaseArm || head.Arm != compare.HeadArm || distance(base, head) != 1:
			case *head.Rate > *base.Rate:
				pairs = append(pairs, pair{failing: head, control: &base})
			default:
				pairs = append(pairs, pair{failing: base, control: &head})
			}
		}
	}
	if len(pairs) == 0 {
		return pair{}, false
	}
	gap := func(p pair) float64 { return *p.failing.RateLow - *p.control.Rate }
	return slices.MaxFunc(pairs, func(a, b pair) int {
		return cmp.Or(count(a.failing.Failures > 0)-count(b.failing.Failures > 0), cmp.Compare(gap(a), gap(b)))
	}), true
}

// plainTwin is a control that the run did not measure: the same arm without the limits, load, shim, holds and pins.
func plainTwin(cell summary.Cell) *summary.Cell {
	twin := summary.Cell{Stored: cell.Stored}
	twin.Stored.Condition = cell.Condition.Without(condition.CPUs, condition.Cores, condition.GOMAXPROCS, condition.Load, condition.Shim, condition.Hold, condition.Pin)
	twin.Arm, twin.Condition = cell.Arm, twin.Stored.Condition
	if distance(twin, cell) == 0 {
		return nil
	}
	twin.ID = cell.Scenario + "/" + cell.Arm + "/" + twin.Condition.String()
	return &twin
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
	if slow, found := slowPair(cells); found && failing.Failures == 0 {
		return slow
	}
	controls := slices.DeleteFunc(cells, func(c summary.Cell) bool {
		// An arm that fails every trial in another way shows nothing.
		return c.ID == failing.ID || c.OtherFailures == c.Trials || failing.Failures > 0 && *c.Rate >= *failing.Rate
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
	return pair{failing: failing, control: &control}
}

// slowPair is the slowest and the quickest cell by the scenario's own latency, if they are clearly apart.
func slowPair(cells []summary.Cell) (pair, bool) {
	name := view.MeasureOf(cells)
	cells = slices.DeleteFunc(slices.Clone(cells), func(c summary.Cell) bool { return c.Latency[name].HighMS == nil })
	if len(cells) == 0 {
		return pair{}, false
	}
	byMedian := func(a, b summary.Cell) int { return cmp.Compare(medianOf(a, name), medianOf(b, name)) }
	slow, quick := slices.MaxFunc(cells, byMedian), slices.MinFunc(cells, byMedian)
	apart := *slow.Latency[name].LowMS > *quick.Latency[name].HighMS*(1+paired.DefaultMargin)
	return pair{failing: slow, control: &quick, latency: name, times: times{medianOf(slow, name), medianOf(quick, name), false, apart}}, apart
}

// medianOf is +Inf for a wait that timed out, and NaN without values.
func medianOf(cell summary.Cell, latency string) float64 {
	return stats.Median(cell.Latency[latency].Sorted)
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

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}
