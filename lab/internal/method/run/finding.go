package run

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/stats"
)

const (
	// falseClaims bounds how often a scenario's line names an effect that is only chance. Rates and
	// latencies get half each.
	falseClaims = 0.05
	// notableRatio is the smallest change of a median that is worth a sentence.
	notableRatio = 1.5
)

// contrast holds pairs of one arm's cells that differ in one axis alone, and in the same way.
type contrast struct {
	axis  condition.Axis
	pairs [][2]summary.Cell
}

// contrasts sets each value of each axis against the first, with the other axes equal.
func contrasts(arm []summary.Cell) (found []contrast) {
	l := view.LayoutOf(arm)
	for _, axis := range slices.Concat(l.Columns, l.Changes) {
		var pairs [][2]summary.Cell
		for _, same := range lo.PartitionBy(arm, func(c summary.Cell) string { return c.Condition.Without(axis).String() }) {
			for _, other := range same[1:] {
				if same[0].Trials > 0 && other.Trials > 0 {
					pairs = append(pairs, [2]summary.Cell{same[0], other})
				}
			}
		}
		for _, alike := range lo.PartitionBy(pairs, func(p [2]summary.Cell) [2]string {
			return [2]string{view.ValueOn(p[0].Condition, axis), view.ValueOn(p[1].Condition, axis)}
		}) {
			found = append(found, contrast{axis, alike})
		}
	}
	return found
}

// rateEffect is how strongly a contrast's rates differ, and the words for it.
func (c contrast) rateEffect(sequential bool) (p float64, words string) {
	var sides, worth [2]summary.Counts
	for _, pair := range c.pairs {
		// Pooling cells of unequal size could show an effect of another axis as this one's.
		if len(c.pairs) > 1 && pair[0].Trials != pair[1].Trials {
			continue
		}
		spread := max(pair[0].Dispersion(), pair[1].Dispersion())
		for i, cell := range pair {
			sides[i].Failures += cell.Failures
			sides[i].Trials += cell.Trials
			worth[i].Failures += int(math.Round(float64(cell.Failures) / spread))
			worth[i].Trials += int(math.Round(float64(cell.Trials) / spread))
		}
	}
	if worth[0].Trials == 0 || worth[1].Trials == 0 {
		return 1, ""
	}
	low, high := 0, 1
	if sides[0].Failures*sides[1].Trials > sides[1].Failures*sides[0].Trials {
		low, high = 1, 0
	}
	// Fisher's test alone does not allow for a run that its results stopped.
	if sequential && stats.Robbins(worth[low].Failures, worth[low].Trials).High >= stats.Robbins(worth[high].Failures, worth[high].Trials).Low {
		return 1, ""
	}
	less, lessUnder := "without", c.pairs[0][low].Condition
	if !view.IsPlain(lessUnder, c.axis) || c.axis.IsTool() {
		less = "with " + view.Setting(lessUnder, c.axis)
	}
	return stats.Fisher(worth[0].Failures, worth[0].Trials, worth[1].Failures, worth[1].Trials),
		fmt.Sprintf("%s with %s and %s %s", page.Fraction(sides[high]), view.Setting(c.pairs[0][high].Condition, c.axis), page.Fraction(sides[low]), less)
}

// finding says in one sentence what one scenario's cells show. The brief form leaves out latency.
func finding(cells []summary.Cell, sequential bool) (sentence, brief string) {
	arms := view.ByArm(cells)
	all := make([][]contrast, len(arms))
	tests := 0
	for i, arm := range arms {
		all[i] = contrasts(arm)
		tests += len(all[i])
	}
	// Bonferroni's correction, since the sentence picks the strongest of all these tests.
	level := falseClaims / 2 / float64(max(1, tests))

	var clauses []string
	slower, largest := "", notableRatio
	for i, arm := range arms {
		clause := armFinding(arm, all[i], level, sequential, len(arms) == 1)
		if i > 0 && strings.Contains(clauses[0], " failed ") {
			clause = strings.TrimPrefix(clause, "failed ")
		}
		clauses = append(clauses, arm[0].Arm+" "+clause)
		for _, c := range all[i] {
			if ratio, words := c.latencyEffect(view.MeasureOf(arm), level); ratio >= largest {
				slower, largest = words, ratio
			}
		}
	}
	rates := page.Some(clauses, 6, "; ")
	if slower == "" {
		return rates + ".", rates + "."
	}
	return rates + "; " + slower + ".", rates + "."
}

// armFinding says more of an arm that is alone in its sentence.
func armFinding(arm []summary.Cell, all []contrast, level float64, sequential, alone bool) string {
	var total summary.Counts
	for _, cell := range arm {
		total.Trials += cell.Trials
		total.Failures += cell.Failures
		total.OtherFailures += cell.OtherFailures
	}
	switch {
	case total.Trials == 0:
		return "has no trials"
	case total.Failures == 0 && total.OtherFailures > 0:
		return fmt.Sprintf("had no matching failure in %s, but %d failed in other ways", page.Quantity(total.Trials, "trial"), total.OtherFailures)
	case alone && total.Failures == 0 && len(arm) == 1:
		return fmt.Sprintf("never failed in %s (its rate can still be %s)", page.Quantity(total.Trials, "trial"), page.Percent(*arm[0].RateHigh))
	case alone && total.Failures == 0:
		return fmt.Sprintf("never failed (%s)", page.Fraction(total))
	case alone && total.Failures == total.Trials:
		return fmt.Sprintf("failed every time (%s)", page.Fraction(total))
	case alone && len(arm) == 1:
		return fmt.Sprintf("failed %d of %d trials (%s)", total.Failures, total.Trials, page.Percent(*arm[0].Rate))
	}
	strongest := "failed " + page.Fraction(total)
	if alone {
		strongest += ", with no clear effect of any one axis"
	}
	for _, c := range all {
		if p, words := c.rateEffect(sequential); p < level {
			strongest, level = "failed "+words, p
		}
	}
	return strongest
}

// latencyEffect is the ratio of a scenario's own latency across a contrast's first pair, which is
// the one nearest to plain, or 0 where it can be chance.
func (c contrast) latencyEffect(measure string, level float64) (ratio float64, words string) {
	quick, slow := c.pairs[0][0], c.pairs[0][1]
	a, b := quick.Latency[measure], slow.Latency[measure]
	if measure == summary.TrialLatency || a.MedianMS == nil || b.MedianMS == nil {
		return 0, ""
	}
	if *a.MedianMS > *b.MedianMS {
		quick, slow, a, b = slow, quick, b, a
	}
	if *a.MedianMS <= 0 || *b.MedianMS < notableRatio**a.MedianMS || 2*stats.MannWhitneyGreater(b.Sorted, a.Sorted) >= level {
		return 0, ""
	}
	return *b.MedianMS / *a.MedianMS, fmt.Sprintf("%s's median %s went from %s to %s with %s",
		slow.Arm, measure, page.Millis(*a.MedianMS), page.Millis(*b.MedianMS), strings.TrimSpace(view.Setting(slow.Condition, c.axis)))
}
