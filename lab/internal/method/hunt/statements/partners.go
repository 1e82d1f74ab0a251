package statements

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
)

// Partners lists where a second hold may settle the race that a first one leaves open: the statements
// that came before another goroutine's in the trials that passed, and after it in those that failed.
func Partners(table *wire.Table, failed, passed []*wire.Trace) (places []*place.Place) {
	const around, telling = 150, 0.5
	if len(failed) == 0 || len(passed) == 0 {
		return nil
	}
	held := slices.IndexFunc(passed[0].Hits, func(hit wire.Hit) bool { return hit.Held > 0 })
	hits := lo.Slice(passed[0].Hits, held-around, held+2*around)
	inFailed, inPassed := timesOf(hits, failed), timesOf(hits, passed)
	best := map[int]float64{} // by goroutine
	for i, hit := range hits {
		p := At(table.Statements[hit.Statement])
		p.Hold.First, p.Hold.Last, p.Repeats = hit.Nth, hit.Nth, passed[0].Counts[hit.Statement] > 1
		for other := range hits {
			if hits[other].Goroutine != hit.Goroutine {
				p.Score = max(p.Score, shareBefore(inFailed, other, i)-shareBefore(inPassed, other, i))
			}
		}
		// A hold also delays all that follows it, so a later statement must tell more.
		if hit.Held == 0 && p.Score >= telling && p.Score > best[hit.Goroutine] {
			best[hit.Goroutine], places = p.Score, append(places, p)
		}
	}
	return place.Ranked(places)
}

// timesOf says when each hit's statement ran in each trace. One that did not run is later than all.
func timesOf(hits []wire.Hit, traces []*wire.Trace) [][]time.Duration {
	key := func(hit wire.Hit) [2]int { return [2]int{hit.Statement, hit.Nth} }
	return lo.Map(traces, func(trace *wire.Trace, _ int) []time.Duration {
		ran := lo.SliceToMap(trace.Hits, func(hit wire.Hit) ([2]int, time.Duration) { return key(hit), hit.At + hit.Held })
		return lo.Map(hits, func(hit wire.Hit, _ int) time.Duration { return lo.ValueOr(ran, key(hit), math.MaxInt64) })
	})
}

func shareBefore(times [][]time.Duration, a, b int) float64 {
	return float64(lo.CountBy(times, func(at []time.Duration) bool { return at[a] < at[b] })) / float64(len(times))
}
