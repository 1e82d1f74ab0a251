package history

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

// testCounts are one run's figures by test.
type testCounts struct {
	// trials is mostly the same from night to night, so runs share it.
	trials map[string]int
	failed map[string]summary.Counts
	// sequential says which kind of interval the run's rates have.
	sequential bool
}

func countTests(cell digestCell, hidden func(string) string, sequential bool, neighbour testCounts) testCounts {
	counts := testCounts{trials: map[string]int{}, failed: map[string]summary.Counts{}, sequential: sequential}
	for raw, trials := range cell.Ran {
		name := hidden(raw)
		counts.trials[name] = trials
		if figures, failed := cell.Failed[raw]; failed {
			counts.failed[name] = figures
		}
	}
	if maps.Equal(counts.trials, neighbour.trials) {
		counts.trials = neighbour.trials
	}
	return counts
}

// pickTests gives every point the figures of the tests whose names contain one of the parts, or with
// no parts, of those that ever failed.
func (c *Cell) pickTests(parts []string) {
	picked := map[string]bool{}
	for _, point := range c.Points {
		for name := range point.tests.trials {
			if containsAny(name, parts) || len(parts) == 0 && lo.HasKey(point.tests.failed, name) {
				picked[name] = true
			}
		}
	}
	c.Tests = slices.Sorted(maps.Keys(picked))
	for i, point := range c.Points {
		c.Points[i].Tests = lo.MapValues(lo.PickByKeys(point.tests.trials, c.Tests), func(trials int, name string) summary.Counts {
			return lo.ValueOr(point.tests.failed, name, summary.Count(0, trials, point.tests.sequential))
		})
	}
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
