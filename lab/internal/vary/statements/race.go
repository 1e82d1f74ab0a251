package statements

import (
	"fmt"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// Race is a traced trial, seen from the statement that a hold aims at.
type Race struct {
	table *wire.Table
	trace *wire.Trace
	late  int // an index of the hits
}

// RaceAt is false if the trial never came to the hold's statement.
func RaceAt(table *wire.Table, trace *wire.Trace, hold wire.Hold) (Race, bool) {
	s, err := table.Find(hold.At)
	if err != nil || trace == nil {
		return Race{}, false
	}
	nth := max(hold.First, 1)
	if hold.First < 0 {
		nth = trace.Counts[s.ID] + hold.First + 1
	}
	late := slices.IndexFunc(trace.Hits, func(hit wire.Hit) bool { return hit.Statement == s.ID && hit.Held > 0 })
	if late < 0 {
		late = slices.IndexFunc(trace.Hits, func(hit wire.Hit) bool { return hit.Statement == s.ID && hit.Nth == nth })
	}
	return Race{table, trace, late}, late >= 0
}

// Rivals are the statements that other goroutines came to during the hold, and so many of each before it, in the
// order of time. Each is a hold that waits for the late statement.
func (r Race) Rivals(justBefore int) (rivals []wire.Hold) {
	late, earlier := r.trace.Hits[r.late], map[int]int{}
	for i, hit := range slices.Backward(r.trace.Hits) {
		if hit.Goroutine == late.Goroutine || hit.At > late.At+late.Held || r.table.Statements[hit.Statement].Foreign {
			continue
		}
		if i < r.late {
			if earlier[hit.Goroutine]++; earlier[hit.Goroutine] > justBefore {
				continue
			}
		}
		rivals = append(rivals, wire.Hold{At: r.table.Statements[hit.Statement].Site, First: hit.Nth, Last: hit.Nth, Until: r.table.Statements[late.Statement].Site})
	}
	slices.Reverse(rivals)
	return rivals
}

// Moments gives when the hold began, and when any statement ran.
func (r Race) Moments() (held time.Duration, all []time.Duration) {
	for _, hit := range r.trace.Hits {
		all = append(all, hit.At)
	}
	return r.trace.Hits[r.late].At, all
}

// Timeline shows the statements around the late one at which goroutines can meet, and the one that overtook it.
func (r Race) Timeline(first wire.Site) (events []place.Event) {
	late := r.trace.Hits[r.late]
	tells := func(i int) bool {
		s := r.table.Statements[r.trace.Hits[i].Statement]
		return s.Site == first || s.Kind.Has(wire.KindMeets|wire.KindAssert|wire.KindWrite)
	}
	shown := []int{r.late}
	for i := r.late - 1; i >= 0 && len(shown) <= place.EventsBefore; i-- {
		if tells(i) {
			shown = append(shown, i)
		}
	}
	overtaken := false
	for i, most := r.late+1, len(shown)+place.EventsAfter; i < len(r.trace.Hits); i++ {
		isFirst := r.table.Statements[r.trace.Hits[i].Statement].Site == first
		if tells(i) && len(shown) < most || isFirst && !overtaken {
			shown, overtaken = append(shown, i), overtaken || isFirst
		}
	}
	slices.Sort(shown)
	for _, i := range shown {
		hit, who := r.trace.Hits[i], "a goroutine"
		site := r.table.Statements[hit.Statement].Site
		if hit.Goroutine >= 0 {
			who = fmt.Sprint(place.Thread(site), " ", r.trace.Goroutines[hit.Goroutine].ID)
		}
		events = append(events, place.Events(who, site.Position()+" "+site.Text, hit.At, hit.Held, r.trace.Hits[len(r.trace.Hits)-1].At, hit == late)...)
	}
	return place.InOrder(events)
}

// arrival says which goroutine to come to the late statement the late one was, and which of its visits
// was late. It is not shared if no other came, or if the trace lacks some of the visits before.
func (r Race) arrival() (goroutine, visit int, shared bool) {
	late := r.trace.Hits[r.late]
	var came []int
	for _, hit := range r.trace.Hits {
		if hit.Statement != late.Statement {
			continue
		}
		if !slices.Contains(came, hit.Goroutine) {
			came = append(came, hit.Goroutine)
		}
		if hit.Goroutine == late.Goroutine && hit.Nth <= late.Nth {
			visit++
		}
	}
	goroutine = slices.Index(came, late.Goroutine) + 1
	return goroutine, visit, len(came) > 1 && goroutine <= hook.MaxLikeGoroutines
}

// neighbours are the late goroutine's places that make a sound recipe: in the user's own code, if it
// runs any, and at a visit whose number is not down to chance. Those before it are the nearest few, and
// are given only if its own place is not such a one.
func (r Race) neighbours() (before, after []*place.Place) {
	const nearest = 3
	late := r.trace.Hits[r.late]
	isOwn := func(hit wire.Hit) bool {
		return hit.Goroutine == late.Goroutine && !r.table.Statements[hit.Statement].Foreign
	}
	hasOwn := slices.ContainsFunc(r.trace.Hits, isOwn)
	isSound := func(hit wire.Hit) bool {
		return hit.Goroutine == late.Goroutine && (isOwn(hit) || !hasOwn) && r.isSteady(hit)
	}
	for i, hit := range r.trace.Hits {
		if i > r.late && isSound(hit) {
			after = append(after, Visit(r.table, hit, r.trace.Counts[hit.Statement]))
		} else if i < r.late && isSound(hit) && !isSound(late) {
			before = slices.Insert(before[:min(len(before), nearest-1)], 0, Visit(r.table, hit, r.trace.Counts[hit.Statement]))
		}
	}
	return before, after
}

// isSteady is true of a visit whose number means the same in each trial: it is the first or the last, or an early
// one at a statement that few come to.
func (r Race) isSteady(hit wire.Hit) bool {
	count := r.trace.Counts[hit.Statement]
	return hit.Nth == 1 || hit.Nth == count || hit.Nth <= fewHits && (count <= 2*fewHits || !slices.ContainsFunc(r.trace.Hits, func(other wire.Hit) bool {
		return other.Statement == hit.Statement && other.Goroutine != hit.Goroutine
	}))
}

// steadier are earlier places of the late goroutine that no more others come to, so that a visit's number
// means the same in each trial: the nearest of the rarest, and its start.
func (r Race) steadier() (places []*place.Place) {
	late := r.trace.Hits[r.late]
	own := slices.DeleteFunc(slices.Clone(r.trace.Hits[:r.late]), func(hit wire.Hit) bool { return hit.Goroutine != late.Goroutine })
	if len(own) == 0 || isTests(r.trace, late.Goroutine) {
		return nil
	}
	count := func(hit wire.Hit) int { return r.trace.Counts[hit.Statement] }
	rarest := late
	for _, hit := range slices.Backward(own) {
		if count(hit) < count(rarest) {
			rarest = hit
		}
	}
	for _, hit := range slices.Compact([]wire.Hit{rarest, own[0]}) {
		if hit != late && count(hit) <= count(late) {
			places = append(places, Visit(r.table, hit, count(hit)))
		}
	}
	return places
}

// Waits lists the timers that other goroutines set before the hold ended, the latest first.
func (r Race) Waits() (timers []wire.Site) {
	late := r.trace.Hits[r.late]
	for _, hit := range slices.Backward(r.trace.Hits) {
		s := r.table.Statements[hit.Statement]
		if hit.Goroutine != late.Goroutine && hit.At <= late.At+late.Held && s.Kind.Has(wire.KindTimer) && !slices.Contains(timers, s.Site) {
			timers = append(timers, s.Site)
		}
	}
	return timers
}
