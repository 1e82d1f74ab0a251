package summary

import (
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// timings gathers one latency of one cell.
type timings struct {
	values      []float64
	resolutions []float64
	timedOut    int
}

func (t *timings) add(latency store.Latency) {
	if latency.TimedOut {
		t.timedOut++
		latency.MS = math.Inf(1)
	}
	t.values = append(t.values, latency.MS)
	if latency.ResolutionMS > 0 {
		t.resolutions = append(t.resolutions, latency.ResolutionMS)
	}
}

func (t *timings) describe() Latency {
	slices.Sort(t.values)
	latency := Latency{N: len(t.values), TimedOut: t.timedOut, Sorted: t.values}
	if latency.N == 0 {
		return latency
	}
	latency.MedianMS = finite(stats.Median(t.values))
	latency.P95MS = finite(stats.Quantile(t.values, 0.95))
	latency.MaxMS = finite(t.values[latency.N-1])
	if interval, ok := stats.MedianInterval(t.values); ok {
		latency.LowMS, latency.HighMS = finite(interval.Low), finite(interval.High)
	}
	if len(t.resolutions) > 0 {
		slices.Sort(t.resolutions)
		latency.ResolutionMS = finite(stats.Median(t.resolutions))
	}
	return latency
}

func finite(x float64) *float64 {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return nil
	}
	return &x
}
