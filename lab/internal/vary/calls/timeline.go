package calls

import (
	"fmt"
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// Timeline centres on a hold. A shortage of CPU aims at no call, so with the zero hold it shows the trial's end.
func (w *Watched) Timeline(calls Trace, hold wire.Hold) []place.Event {
	aimed := -1
	if hold.Call != "" {
		matches := calls.Occurrences(hold)
		if len(matches) < max(hold.First, 1) {
			return nil
		}
		aimed = matches[max(hold.First, 1)-1]
	}
	var events []place.Event
	for _, i := range around(calls, aimed) {
		call := calls[i]
		events = append(events, place.Events(w.processText(call), w.callText(call), call.At, call.Held, calls[len(calls)-1].At, i == aimed)...)
	}
	return place.InOrder(events)
}

func (w *Watched) processText(c wire.Call) string {
	name := w.words.mask(c.Program)
	if isTitle(c.Program, c.Title) {
		name = c.Title
	}
	if c.Thread != 0 {
		return fmt.Sprintf("%s [%d/%d]", name, c.PID, c.Thread)
	}
	return fmt.Sprintf("%s [%d]", name, c.PID)
}

// around picks the calls that tell most about the one aimed at: those that touch the same things,
// then those of other tasks, and the nearer the better.
func around(calls Trace, aimed int) []int {
	e, scores := gather(calls), rank(calls)
	if aimed < 0 {
		shown := slices.Sorted(slices.Values(best(scores, len(scores))))
		return shown[max(0, len(shown)-place.EventsBefore-place.EventsAfter):]
	}
	things := e.things(calls[aimed])
	type repeat struct {
		pid      int
		name, on string
	}
	pick := func(step, most int) []int {
		weights, seen := make([]float64, len(calls)), map[repeat]bool{}
		for i := aimed + step; i >= 0 && i < len(calls); i += step {
			c := calls[i]
			related := slices.ContainsFunc(e.things(c), func(thing string) bool { return slices.Contains(things, thing) })
			if key := (repeat{c.PID, c.Name, c.On}); !seen[key] && (scores[i] > 0 || related) {
				seen[key] = true
				weights[i] = (1 + one(changes(c)) + 8*one(related) + one(taskOf(c) != taskOf(calls[aimed]))) / math.Log2(float64(len(seen)+3))
			}
		}
		return best(weights, most)
	}
	return slices.Sorted(slices.Values(slices.Concat(pick(-1, place.EventsBefore), []int{aimed}, pick(1, place.EventsAfter))))
}
