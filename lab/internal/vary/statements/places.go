// Package statements finds the Go statements that are worth holding in traced trials, and ranks them
// by which goroutines meet there and who waits for whom.
package statements

import (
	"fmt"
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// fewHits is how many occurrences of a statement are all told apart. Of more, only some are.
const fewHits = 4

// Places lists where to hold, likeliest first.
func Places(table *wire.Table, traces []*wire.Trace) []*place.Place {
	most := map[int]int{}
	for _, trace := range traces {
		for id, count := range trace.Counts {
			most[id] = max(most[id], count)
		}
	}
	var seen []*place.Place
	for t, trace := range traces {
		type visit struct{ statement, goroutine int }
		scores, visits := rank(table, trace), map[visit]int{}
		for i, hit := range trace.Hits {
			s, count := table.Statements[hit.Statement], trace.Counts[hit.Statement]
			visits[visit{s.ID, hit.Goroutine}]++
			nthOfItsOwn := visits[visit{s.ID, hit.Goroutine}]
			p := At(s)
			p.Task, p.At, p.Score = place.Task{Trial: t, Thread: hit.Goroutine}, hit.At, scores[i]
			if p.Repeats = most[s.ID] > 1; p.Repeats {
				if nthOfItsOwn == 1 && most[s.ID] > 2 {
					each := *p
					each.Times, each.Score = most[s.ID], p.Score/float64(1+hit.Nth)
					seen = append(seen, &each)
				}
				p.Hold.First, p.Hold.Last = hit.Nth, hit.Nth
				p.Score /= math.Log2(float64(2 + hit.Nth))
			}
			if hit.Nth == count && count > fewHits {
				p.Hold.First, p.Hold.Last, p.Hold.Of, p.Score = -1, -1, count, scores[i]/2
			} else if hit.Nth > fewHits && nthOfItsOwn > 1 {
				continue
			}
			seen = append(seen, steered(p, s, hit)...)
		}
	}
	return place.Ranked(seen)
}

// At is every occurrence of a statement.
func At(s wire.Statement) *place.Place {
	return &place.Place{Hold: wire.Hold{At: s.Site}, Words: Words(s.Site)}
}

// Words shows a statement in a sentence.
func Words(site wire.Site) string {
	if site.Text == wire.EndText {
		return fmt.Sprintf("%s (the end of the function)", site.Position())
	}
	switch part, text := lines.PartOf(site.Text); {
	case part != lines.Whole && !site.InGo():
		return fmt.Sprintf("the %s%s `%s`", part, site.Position(), text)
	case lines.InNode(site.File):
		return fmt.Sprintf("the result of %s `%s`", site.Position(), text)
	}
	return fmt.Sprintf("%s `%s`", site.Position(), site.Text)
}

// steered holds a select in favour of each case that it did not take. After a delay several may be
// ready, and the usual one would hide the race half the time.
func steered(p *place.Place, s wire.Statement, hit wire.Hit) (places []*place.Place) {
	for i, c := range s.Cases {
		if c.Steerable && i+1 != hit.Case {
			other := *p
			if other.Hold.Case = s.CaseName(i); !p.Repeats {
				other.Hold.First, other.Hold.Last = 1, 1 // the other case may lead back here, and for ever
			}
			places = append(places, &other)
		}
	}
	if len(places) == 0 {
		return []*place.Place{p}
	}
	return places
}

// Steers lists the choices of a select that set failed trials apart from those that passed, the most telling first.
func Steers(table *wire.Table, failed, passed []*wire.Trace) (places []*place.Place) {
	type choice struct{ statement, taken int }
	var choices []choice
	lead := map[choice]float64{}
	for sign, traces := range [][]*wire.Trace{failed, passed} {
		for _, trace := range traces {
			counted := map[choice]bool{}
			for _, hit := range slices.Backward(trace.Hits) {
				c := choice{hit.Statement, hit.Case - 1}
				if hit.Case > 0 && !counted[c] && table.Statements[c.statement].Cases[c.taken].Steerable {
					counted[c], choices = true, append(choices, c)
					lead[c] += float64(1-2*sign) / float64(len(traces))
				}
			}
		}
	}
	for _, c := range choices {
		if s := table.Statements[c.statement]; lead[c] > 0.2 {
			p := At(s)
			p.Hold.Case, p.Score, lead[c] = s.CaseName(c.taken), lead[c], 0
			places = append(places, p)
		}
	}
	return place.Ranked(places)
}

// Visit is one arrival at a statement that runs count times in all.
func Visit(table *wire.Table, hit wire.Hit, count int) *place.Place {
	p := At(table.Statements[hit.Statement])
	if p.Repeats = count > 1; hit.Nth == count && count > fewHits {
		p.Hold.First, p.Hold.Last, p.Hold.Of = -1, -1, count
	} else if p.Repeats {
		p.Hold.First, p.Hold.Last = hit.Nth, hit.Nth
	}
	return p
}
