package hunt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/store"
)

// How many calls a timeline shows on either side of the one that a recipe aims at.
const (
	callsBefore = 3
	callsAfter  = 7
)

// timelines shows the calls around the race in a trial that passed and in one that failed.
func (h *hunter) timelines(l *lead) (passing, failing []store.Event) {
	const tries = 3
	if h.words == nil || h.watchingBreaks(l.test) {
		return nil, nil
	}
	for range tries {
		trials := h.run(request{change: l.change, stage: stageWatch, count: 1, watch: true})
		if tally(trials, l.test).Always() {
			failing = h.timeline(trials[0].Calls, l.change)
			break
		}
	}
	for _, calls := range h.passing {
		if passing = h.timeline(calls, l.change); passing != nil {
			break
		}
	}
	return passing, failing
}

// timeline centres on the first hold. A shortage of CPU aims at no call, so there it shows the trial's end.
func (h *hunter) timeline(calls trace, c change) []store.Event {
	aimed := -1
	if len(c.places) > 0 {
		hold := c.places[0].hold
		matches := occurrences(hold, calls)
		if len(matches) < max(hold.First, 1) {
			return nil
		}
		aimed = matches[max(hold.First, 1)-1]
	}
	var events []store.Event
	add := func(call wire.Call, at time.Duration, mark store.Mark) {
		events = append(events, store.Event{
			AtMS: store.Milliseconds(at.Round(10 * time.Microsecond)), Process: h.processText(call), Call: h.callText(call), Mark: mark,
		})
	}
	for _, i := range around(calls, aimed) {
		switch call := calls[i]; {
		case call.Held > 0:
			add(call, call.At, store.MarkHeld)
			if end := call.At + call.Held; end <= calls[len(calls)-1].At {
				add(call, end, store.MarkReleased)
			}
		case i == aimed:
			add(call, call.At, store.MarkAimed)
		default:
			add(call, call.At, "")
		}
	}
	slices.SortStableFunc(events, func(a, b store.Event) int { return cmp.Compare(a.AtMS, b.AtMS) })
	return events
}

func (h *hunter) processText(c wire.Call) string {
	name := h.words.mask(c.Program)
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
func around(calls trace, aimed int) []int {
	e, scores := gather(calls), rank(calls)
	if aimed < 0 {
		shown := slices.Sorted(slices.Values(best(scores, len(scores))))
		return shown[max(0, len(shown)-callsBefore-callsAfter):]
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
				weights[i] = (promise[c.Name] + 8*float64(count(related)) + float64(count(taskOf(c) != taskOf(calls[aimed])))) /
					math.Log2(float64(len(seen)+3))
			}
		}
		return best(weights, most)
	}
	return slices.Sorted(slices.Values(slices.Concat(pick(-1, callsBefore), []int{aimed}, pick(1, callsAfter))))
}
