package statements

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// Overtaken lists where a hold may settle a race that like trials sometimes won and sometimes lost: the
// statements that came before another goroutine's in those that passed, and after it in those that failed.
func Overtaken(table *wire.Table, failed, passed []*wire.Trace) (places []*place.Place) {
	if len(failed) == 0 || len(passed) == 0 {
		return nil
	}
	hits := worthComparing(table, passed[0].Hits)
	contrast := place.Contrast{Failed: timesOf(hits, failed), Passed: timesOf(hits, passed)}
	best := map[int]float64{} // by goroutine
	for i, hit := range hits {
		p := At(table.Statements[hit.Statement])
		p.Hold.First, p.Hold.Last, p.Repeats = hit.Nth, hit.Nth, passed[0].Counts[hit.Statement] > 1
		p.Score = contrast.Overtaken(i, func(other int) bool { return hits[other].Goroutine != hit.Goroutine })
		// A hold also delays all that follows it, so a later statement must tell more.
		if hit.Held == 0 && p.Score >= place.Telling && p.Score > best[hit.Goroutine] {
			best[hit.Goroutine], places = p.Score, append(places, p)
		}
	}
	return place.Ranked(places)
}

// worthComparing bounds the work: it keeps what is near a hold or, without one, where goroutines first meet.
func worthComparing(table *wire.Table, hits []wire.Hit) []wire.Hit {
	const most = 600
	if held := slices.IndexFunc(hits, func(hit wire.Hit) bool { return hit.Held > 0 }); held >= 0 || len(hits) <= most {
		from := lo.Clamp(held-most/3, 0, max(len(hits)-most, 0))
		return lo.Slice(hits, from, from+most)
	}
	started := map[int]bool{}
	return lo.Slice(lo.Filter(hits, func(hit wire.Hit, _ int) bool {
		isFirst := !started[hit.Goroutine]
		started[hit.Goroutine] = true
		return isFirst || hit.Nth <= fewHits && table.Statements[hit.Statement].Kind.Has(wire.KindMeets|wire.KindAssert)
	}), 0, most)
}

// timesOf says when each hit's statement ran in each trace.
func timesOf(hits []wire.Hit, traces []*wire.Trace) [][]time.Duration {
	key := func(hit wire.Hit) [2]int { return [2]int{hit.Statement, hit.Nth} }
	return lo.Map(traces, func(trace *wire.Trace, _ int) []time.Duration {
		ran := lo.SliceToMap(trace.Hits, func(hit wire.Hit) ([2]int, time.Duration) { return key(hit), hit.At + hit.Held })
		return lo.Map(hits, func(hit wire.Hit, _ int) time.Duration { return lo.ValueOr(ran, key(hit), place.Never) })
	})
}
