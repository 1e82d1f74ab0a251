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
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// falseClaims bounds how often a scenario's line names an effect that is only chance. Rates and
	// latencies get half each.
	falseClaims = 0.05
	// notableRatio is the smallest change of a median that is worth a sentence.
	notableRatio = 1.5
)

// Finding is what one scenario's cells show.
type Finding struct {
	Scenario string `json:"scenario"`
	Text     string `json:"text"`
	// Effects are those that Text names. Each has a P under Level.
	Effects []Effect      `json:"effects"`
	Level   float64       `json:"level"`
	Ended   summary.Ended `json:"failures_ended"`
	brief   string        // Text without a latency
}

// Effect is a difference that one axis makes to one arm.
type Effect struct {
	Arm     string         `json:"arm"`
	Axis    condition.Axis `json:"axis"`
	Latency string         `json:"latency,omitempty"` // empty for the failure rate
	// Lower and Higher are the axis's values under which the rate or the median was so.
	Lower  string  `json:"lower"`
	Higher string  `json:"higher"`
	P      float64 `json:"p"` // of Fisher's test for a rate, and of the U test for a latency
	Text   string  `json:"text"`
	ratio  float64 // of the medians
}

// contrast is pairs of one arm's cells that differ in one axis alone, and in the same way.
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

func (c contrast) effect(lower, higher summary.Cell) Effect {
	return Effect{Arm: lower.Arm, Axis: c.axis, Lower: view.ValueOn(lower.Condition, c.axis), Higher: view.ValueOn(higher.Condition, c.axis), P: 1}
}

// rateEffect is how strongly a contrast's rates differ.
func (c contrast) rateEffect(sequential bool) Effect {
	var sides, worth [2]store.Score
	for _, pair := range c.pairs {
		// Pooling cells of unequal size could show an effect of another axis as this one's.
		if len(c.pairs) > 1 && pair[0].Trials != pair[1].Trials {
			continue
		}
		for i, cell := range pair {
			sides[i].Add(store.Score{Failures: cell.Failures, Trials: cell.Trials})
			worth[i].Add(independent(cell.Counts, max(pair[0].Dispersion(), pair[1].Dispersion())))
		}
	}
	low, high := 0, 1
	if sides[0].Rate() > sides[1].Rate() {
		low, high = 1, 0
	}
	e, a, b := c.effect(c.pairs[0][low], c.pairs[0][high]), worth[low], worth[high]
	// Fisher's test alone does not allow for a run that its results stopped.
	if a.Trials == 0 || b.Trials == 0 || sequential && stats.Robbins(a.Failures, a.Trials).High >= stats.Robbins(b.Failures, b.Trials).Low {
		return e
	}
	less := "without"
	if e.Lower != condition.Plain(c.axis) || c.axis.IsTool() {
		less = fmt.Sprintf("with %s=%s", c.axis, e.Lower)
	}
	e.P = stats.Fisher(a.Failures, a.Trials, b.Failures, b.Trials)
	e.Text = fmt.Sprintf("%s with %s=%s and %s %s", sides[high].Fraction(), c.axis, e.Higher, sides[low].Fraction(), less)
	return e
}

// independent is about as many independent trials as counts with this dispersion are worth.
func independent(c summary.Counts, dispersion float64) store.Score {
	return store.Score{Failures: int(math.Round(float64(c.Failures) / dispersion)), Trials: int(math.Round(float64(c.Trials) / dispersion))}
}

// latencyEffect is the change of a scenario's own latency across a contrast's first pair, which is
// the one nearest to plain.
func (c contrast) latencyEffect(measure string) Effect {
	quick, slow := c.pairs[0][0], c.pairs[0][1]
	median := func(cell summary.Cell) float64 { return lo.FromPtr(cell.Latency[measure].MedianMS) }
	if median(quick) > median(slow) {
		quick, slow = slow, quick
	}
	e := c.effect(quick, slow)
	if measure == summary.TrialLatency || median(quick) <= 0 || median(slow) < notableRatio*median(quick) {
		return e
	}
	e.Latency, e.ratio = measure, median(slow)/median(quick)
	e.P = 2 * stats.MannWhitneyGreater(slow.Latency[measure].Sorted, quick.Latency[measure].Sorted)
	e.Text = fmt.Sprintf("%s's median %s went from %s to %s with %s=%s", e.Arm, measure, page.Millis(median(quick)), page.Millis(median(slow)), c.axis, e.Higher)
	return e
}

// findingOf says in one sentence what one scenario's cells show.
func findingOf(cells []summary.Cell, sequential bool) Finding {
	arms := view.ByArm(cells)
	all := lo.Map(arms, func(arm []summary.Cell, _ int) []contrast { return contrasts(arm) })
	// Bonferroni's correction, since the sentence picks the strongest of all these tests.
	f := Finding{Scenario: cells[0].Scenario, Effects: []Effect{}, Level: falseClaims / 2 / float64(max(1, len(slices.Concat(all...))))}
	f.Ended = summary.EndedOver(cells)
	if cause := summary.BrokenEnvironment(cells); cause != "" {
		f.Text = fmt.Sprintf("The environment is broken: in %s, no test could start (%s). That is no failure rate; the warning says what usually mends it.",
			page.Quantity(summary.Total(cells).Trials, "trial"), cause)
		f.brief = f.Text
		return f
	}

	var clauses []string
	var slower Effect
	for i, arm := range arms {
		strongest := Effect{P: f.Level}
		for _, c := range all[i] {
			if e := c.rateEffect(sequential); e.P < strongest.P {
				strongest = e
			}
			if e := c.latencyEffect(view.MeasureOf(arm)); e.P < f.Level && e.ratio >= slower.ratio {
				slower = e
			}
		}
		clause := armFinding(arm, len(arms) == 1)
		if strongest.Text != "" {
			clause, f.Effects = "failed "+strongest.Text, append(f.Effects, strongest)
		}
		if i > 0 && strings.Contains(clauses[0], " failed ") {
			clause = strings.TrimPrefix(clause, "failed ")
		}
		clauses = append(clauses, arm[0].Arm+" "+clause)
	}
	rates := page.Some(clauses, 6, "; ")
	f.Text, f.brief = rates+".", rates+"."
	if slower.Text != "" {
		f.Text, f.Effects = rates+"; "+slower.Text+".", append(f.Effects, slower)
	}
	return f
}

// armFinding is for an arm whose rate no axis clearly moves. It says more of one that is alone in its sentence.
func armFinding(arm []summary.Cell, alone bool) string {
	total := summary.Total(arm)
	switch {
	case total.Trials == 0:
		return "has no trials"
	case total.Failures == 0 && total.OtherFailures > 0:
		return fmt.Sprintf("had no matching failure in %s, but %d failed in other ways", page.Quantity(total.Trials, "trial"), total.OtherFailures)
	case !alone:
		return "failed " + page.Fraction(total)
	case total.Failures == 0 && len(arm) == 1:
		return fmt.Sprintf("never failed in %s (its rate can still be %s)", page.Quantity(total.Trials, "trial"), page.Percent(*arm[0].RateHigh))
	case total.Failures == 0:
		return fmt.Sprintf("never failed (%s)", page.Fraction(total))
	case total.Failures == total.Trials:
		return fmt.Sprintf("failed every time (%s)", page.Fraction(total))
	case len(arm) == 1:
		return fmt.Sprintf("failed %d of %d trials (%s)", total.Failures, total.Trials, page.Percent(*arm[0].Rate))
	}
	return "failed " + page.Fraction(total) + ", with no clear effect of any one axis"
}
