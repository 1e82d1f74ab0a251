package gate

import (
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/stats"
)

const (
	// TailValues is the fewest values of a latency whose p95 is watched. Fewer put no upper bound on it.
	TailValues = 59

	tailQuantile = 0.95
	// tailStretch is how much more than its median a tail must have grown to be a suspect of its own.
	tailStretch = 1.5
	tailMargin  = 1.2
	// tailRound is the fewest trials in which a round sees a tail.
	tailRound = 50
)

// Tail is the p95 of sorted values.
func Tail(sorted []float64) float64 { return stats.Quantile(sorted, tailQuantile) }

// TailOfThinned estimates the p95 from what Thin kept.
func TailOfThinned(kept []float64) float64 {
	n := float64(len(kept))
	return stats.Quantile(kept, (tailQuantile*n-0.5)/max(n-1, 1))
}

// tailMoves lists the tails that stretched. One that only moved with its median is that median's suspect.
func (c *Cell) tailMoves(rule Rule) (found []Move) {
	if rule <= ThirdRule {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.Stored.Tails)) {
		tail, median := Measure{name, true}, Measure{name, false}
		stretch := func(s Sample) float64 { return s.Value(tail) / max(s.Value(median), noiseMS) }
		if c.Tonight.Count(tail) >= TailValues && stretch(c.Tonight) > tailStretch*stretch(c.Stored) {
			found = append(found, Move{tail, true})
		}
	}
	return found
}

// evened gives both sides equally many values of a tail, the earliest. The p95 of more values tends to be higher.
func (r Round) evened(m Measure) Round {
	now, before := r.Tonight.Latency[m.Latency], r.Baseline.Latency[m.Latency]
	if !m.Tail || len(now) == len(before) {
		return r
	}
	count := min(len(now), len(before))
	return Round{timed(m, now[:count]), timed(m, before[:count])}
}

// tailP is small when more of high's values lie beyond low's p95 than the one in twenty of its own.
func tailP(high, low Sample, m Measure) float64 {
	limit := low.Value(m)
	beyond := lo.CountBy(high.Latency[m.Latency], func(ms float64) bool { return ms > limit })
	return stats.FisherGreater(beyond, high.Count(m), int(math.Round((1-tailQuantile)*EnoughTrials)), EnoughTrials)
}
