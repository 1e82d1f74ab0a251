package hunt

import (
	"cmp"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// maxPlaces is far more than any budget reaches; it bounds the work of naming them.
const maxPlaces = 3000

// A place is one call, at one occurrence, that is worth holding.
type place struct {
	hold  wire.Hold // without its length
	call  wire.Call // as it was seen
	trace int       // in which watched trial
	score float64

	tried, held bool
}

// sameTask reports whether one thread made both calls.
func (p *place) sameTask(q *place) bool {
	return p.trace == q.trace && taskOf(p.call) == taskOf(q.call)
}

func byTime(a, b *place) int { return cmp.Compare(a.call.At, b.call.At) }

// isWait is true of a place that says when a thread is late, and not what for.
func (p *place) isWait() bool { return p.call.Name == "futex" || p.call.Name == "poll" }

// findPlaces lists where to hold, likeliest first.
func findPlaces(traces []trace, words vocabulary) []*place {
	n := newNamer(traces, words)
	var places []*place
	known := map[wire.Hold]*place{}
	for t, calls := range traces {
		scores := rank(calls)
		for _, i := range best(scores, maxPlaces) {
			hold := n.aim(t, i)
			if p := known[hold]; p != nil {
				p.score += scores[i]
				continue
			}
			known[hold] = &place{hold: hold, call: calls[i], trace: t, score: scores[i]}
			places = append(places, known[hold])
		}
	}
	// Scores were summed over the traces, so a call that seldom comes up sinks.
	slices.SortStableFunc(places, func(a, b *place) int { return cmp.Compare(b.score, a.score) })
	return places[:min(len(places), maxPlaces)]
}

// best gives the indexes of the highest scores above zero, highest first.
func best(scores []float64, most int) []int {
	var indexes []int
	for i, score := range scores {
		if score > 0 {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return indexes[:min(len(indexes), most)]
}

// namer writes the hold that picks out one watched call.
type namer struct {
	traces   []trace
	words    vocabulary
	distinct map[string][]wire.Call // by name, without repeats
	sites    map[wire.Hold]namedSite
}

type namedSite struct {
	hold    wire.Hold
	matches [][]int // by trace, the indexes of the calls that it counts
}

func newNamer(traces []trace, words vocabulary) *namer {
	n := &namer{traces: traces, words: words, distinct: map[string][]wire.Call{}, sites: map[wire.Hold]namedSite{}}
	seen := map[wire.Call]bool{}
	for _, calls := range traces {
		for _, c := range calls {
			if c = (wire.Call{Process: c.Process, Name: c.Name, On: c.On}); !seen[c] {
				seen[c] = true
				n.distinct[c.Name] = append(n.distinct[c.Name], c)
			}
		}
	}
	return n
}

func (n *namer) aim(t, index int) wire.Hold {
	full := n.words.site(n.traces[t][index])
	site, known := n.sites[full]
	if !known {
		site.hold = loosen(full, n.distinct[full.Call])
		for _, calls := range n.traces {
			site.matches = append(site.matches, occurrences(site.hold, calls))
		}
		n.sites[full] = site
	}
	hold := site.hold
	if slices.ContainsFunc(site.matches, func(matches []int) bool { return len(matches) > 1 }) {
		hold.First = slices.Index(site.matches[t], index) + 1
		hold.Last = hold.First
	}
	return hold
}

// occurrences gives the indexes of the calls that the agent would count for a hold.
func occurrences(hold wire.Hold, calls trace) []int {
	var indexes []int
	for i := range calls {
		if calls[i].Name == hold.Call && hold.Matches(calls[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
