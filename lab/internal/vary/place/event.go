package place

import (
	"cmp"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// How many events a timeline shows on either side of the one that a recipe aims at.
const (
	EventsBefore = 3
	EventsAfter  = 7
)

// Event is one line of a timeline.
type Event struct {
	AtMS    float64 `json:"at_ms"`
	Process string  `json:"process"`
	Call    string  `json:"call"`
	Mark    Mark    `json:"mark,omitempty"`
}

// Mark picks out the place that a recipe aims at.
type Mark string

// The marks.
const (
	MarkAimed    Mark = "not held"
	MarkHeld     Mark = "held"
	MarkReleased Mark = "let go"
)

// Events shows one arrival at a place and, if it was held and let go before the trial's end, that too.
func Events(who, what string, at, held, end time.Duration, aimed bool) []Event {
	event := func(at time.Duration, mark Mark) Event {
		return Event{AtMS: wire.Milliseconds(at.Round(10 * time.Microsecond)), Process: who, Call: what, Mark: mark}
	}
	switch {
	case held > 0 && at+held <= end:
		return []Event{event(at, MarkHeld), event(at+held, MarkReleased)}
	case held > 0:
		return []Event{event(at, MarkHeld)}
	case aimed:
		return []Event{event(at, MarkAimed)}
	}
	return []Event{event(at, "")}
}

// InOrder sorts events by time.
func InOrder(events []Event) []Event {
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.AtMS, b.AtMS) })
	return events
}
