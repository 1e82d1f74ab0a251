// Package calls finds the system calls that are worth holding in watched trials, ranks them by who
// meets whom there, and names each so that a hold finds it again in any trial.
package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// A Trace is the calls of one watched trial, in order.
type Trace []wire.Call

// Watched is what some trials of one command showed.
type Watched struct {
	traces   []Trace
	words    vocabulary
	distinct map[string][]wire.Call // by name, without repeats
	sites    map[wire.Hold]namedSite
}

type namedSite struct {
	hold    wire.Hold
	matches [][]int // by trace, the indexes of the calls that it counts
}

// Read keeps the words of private out of all that it names.
func Read(traces []Trace, private []string) *Watched {
	distinct := lo.UniqMap(lo.Flatten(traces), func(c wire.Call, _ int) wire.Call { return wire.Call{Process: c.Process, Name: c.Name, On: c.On} })
	return &Watched{
		traces: traces, words: learn(traces, private), sites: map[wire.Hold]namedSite{},
		distinct: lo.GroupBy(distinct, func(c wire.Call) string { return c.Name }),
	}
}

// mostNamed bounds the work of naming the places of one trace.
const mostNamed = 3000

// Places lists where to hold, likeliest first, and says how many more there are.
func (w *Watched) Places() (places []*place.Place, unnamed int) {
	var seen []*place.Place
	for t, calls := range w.traces {
		scores := rank(calls)
		worthHolding := best(scores, len(scores))
		unnamed = max(unnamed, len(worthHolding)-mostNamed)
		for _, i := range worthHolding[:min(len(worthHolding), mostNamed)] {
			c, hold := calls[i], w.aim(t, i)
			seen = append(seen, &place.Place{
				Hold: hold, Words: w.who(c, hold) + " is held before " + w.what(c), Task: place.Task{Trial: t, Process: c.PID, Thread: c.Thread},
				At: c.At, Score: scores[i], Repeats: hold.First > 0, Waits: c.Name == "futex" || c.Name == "poll",
			})
		}
	}
	return place.Ranked(seen), unnamed
}

// best gives the indexes of the highest scores above zero, highest first.
func best(scores []float64, most int) []int {
	indexes := lo.FilterMap(scores, func(score float64, i int) (int, bool) { return i, score > 0 })
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return indexes[:min(len(indexes), most)]
}

// aim writes the hold that picks out one watched call.
func (w *Watched) aim(t, index int) wire.Hold {
	full := w.words.site(w.traces[t][index])
	site, known := w.sites[full]
	if !known {
		site.hold = loosen(full, w.distinct[full.Call])
		for _, calls := range w.traces {
			site.matches = append(site.matches, calls.Occurrences(site.hold))
		}
		w.sites[full] = site
	}
	hold := site.hold
	if slices.ContainsFunc(site.matches, func(matches []int) bool { return len(matches) > 1 }) {
		hold.First = slices.Index(site.matches[t], index) + 1
		hold.Last = hold.First
	}
	return hold
}

// Occurrences gives the indexes of the calls that the agent would count for a hold.
func (calls Trace) Occurrences(hold wire.Hold) []int {
	var indexes []int
	for i := range calls {
		if calls[i].Name == hold.Call && hold.Matches(calls[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Reaches reports whether a hold, such as a broad one, would count the call of a place.
func (w *Watched) Reaches(hold wire.Hold, p *place.Place) bool {
	calls := w.traces[p.Task.Trial]
	i, found := slices.BinarySearchFunc(calls, p.At, func(c wire.Call, at time.Duration) int { return cmp.Compare(c.At, at) })
	return found && hold.Matches(calls[i])
}

// HasGo reports whether a Go program ran.
func (w *Watched) HasGo() bool {
	return slices.ContainsFunc(lo.Flatten(w.traces), func(c wire.Call) bool { return c.Go })
}
