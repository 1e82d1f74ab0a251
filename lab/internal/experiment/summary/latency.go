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
	at := func(q float64) *float64 { return finite(stats.Quantile(t.values, q)) }
	latency.P5MS, latency.P25MS, latency.MedianMS = at(0.05), at(0.25), at(0.5)
	latency.P75MS, latency.P95MS, latency.MaxMS = at(0.75), at(0.95), at(1)
	if interval, ok := stats.MedianInterval(t.values); ok {
		latency.LowMS, latency.HighMS = finite(interval.Low), finite(interval.High)
	}
	slices.Sort(t.resolutions)
	latency.ResolutionMS = finite(stats.Median(t.resolutions))
	return latency
}

// finite is nil for a figure that has no values, or that falls on a wait that timed out.
func finite(x float64) *float64 {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return nil
	}
	return &x
}
