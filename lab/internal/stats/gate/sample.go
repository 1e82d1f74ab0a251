// Package gate is the rule of the nightly gate, on plain numbers. It says which cells to confirm
// while a sweep runs, and what was confirmed when the stored run is judged.
//
// A screen compares tonight's cells with the stored baseline and picks suspects. Stored figures come
// from another night, so they never decide. Each suspect is then run in rounds, beside the baseline's
// own build and in fresh containers, and each round has one vote however its trials are correlated.
package gate

import (
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/stats"
)

// Sample is some trials of one cell.
type Sample struct {
	Trials   int
	Failures int
	// Latency has each latency's values, in any order. A wait that timed out is +Inf.
	Latency map[string][]float64
	// Failed counts the trials in which each test failed. It is nil where tests were not told apart.
	Failed map[string]int
	// Kinds counts the trials that failed in each way that no rate above would show. It is nil where
	// failures were not told apart.
	Kinds map[string]int
	// Split has again the values of those latencies that depend on whether the trial failed.
	Split map[string]Split
	// Tails has the p95 of each latency with enough values, where Latency has only some of them.
	Tails map[string]float64
}

// Split is a latency's values by how their trials ended.
type Split struct{ Passed, Failed []float64 }

// ofTest counts only one test's failures.
func (s Sample) ofTest(name string) Sample { return Sample{Trials: s.Trials, Failures: s.Failed[name]} }

// ofKind counts only the failures of one kind.
func (s Sample) ofKind(kind string) Sample {
	return Sample{Trials: s.Trials, Failures: min(s.Kinds[kind], s.Trials)}
}

// timed has one latency and nothing else.
func timed(m Measure, values []float64) Sample {
	return Sample{Latency: map[string][]float64{m.Latency: values}}
}

// Add pools the counts and latencies of another sample into s.
func (s *Sample) Add(other Sample) {
	s.Trials += other.Trials
	s.Failures += other.Failures
	if s.Latency == nil {
		s.Latency = map[string][]float64{}
	}
	for name, values := range other.Latency {
		s.Latency[name] = append(s.Latency[name], values...)
	}
	for name, more := range other.Split {
		if s.Split == nil {
			s.Split = map[string]Split{}
		}
		s.Split[name] = Split{append(s.Split[name].Passed, more.Passed...), append(s.Split[name].Failed, more.Failed...)}
	}
}

// Measure is a figure that the gate watches: the failure rate, or a latency's median or p95.
type Measure struct {
	Latency string
	Tail    bool
}

// Rate is the measure that is not a latency.
var Rate = Measure{}

// Count is how many values of a measure the sample has.
func (s Sample) Count(m Measure) int {
	if m == Rate {
		return s.Trials
	}
	return len(s.Latency[m.Latency])
}

func (s Sample) sorted(m Measure) []float64 {
	values := s.Latency[m.Latency]
	if slices.IsSorted(values) {
		return values
	}
	return slices.Sorted(slices.Values(values))
}

// Value is the sample's rate, median or p95, or NaN when it has no values.
func (s Sample) Value(m Measure) float64 {
	switch {
	case s.Count(m) == 0:
		return math.NaN()
	case m == Rate:
		return float64(s.Failures) / float64(s.Trials)
	case !m.Tail:
		return stats.Median(s.sorted(m))
	}
	if kept, found := s.Tails[m.Latency]; found {
		return kept
	}
	return Tail(s.sorted(m))
}

// odds stays finite at 0% and at 100%.
func (s Sample) odds() float64 {
	return (float64(s.Failures) + 0.5) / (float64(s.Trials-s.Failures) + 0.5)
}

// change is the smallest move worth a mention.
type change struct{ odds, median float64 }

// noiseMS is the least by which two medians must differ. The agent's clock reads no truer.
const noiseMS = 0.05

// exceeds tells whether a's measure is above b's by more than the change.
func (c change) exceeds(a, b Sample, m Measure) bool {
	high, low := a.Value(m), b.Value(m)
	if m == Rate {
		return high > low && a.odds() > c.odds*b.odds()
	}
	return high > c.median*low && high > low+noiseMS
}

// storedValues is how many values of each latency a baseline keeps.
const storedValues = 25

// Thin picks the evenly spaced quantiles of a latency that a baseline keeps.
func Thin(values []float64) []float64 {
	sorted := slices.Sorted(slices.Values(values))
	if len(sorted) <= storedValues {
		return sorted
	}
	kept := make([]float64, storedValues)
	for i := range kept {
		kept[i] = stats.Quantile(sorted, (float64(i)+0.5)/storedValues)
	}
	return kept
}
