// Package random varies what math/rand, math/rand/v2, crypto/rand and Python's random give. A generator that the
// test seeds is left alone, unless that seed is the present time.
package random

import (
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/pins"
)

// Cause is a pins.Cause.
type Cause struct{}

// Kind is random.
func (Cause) Kind() explain.Kind { return "random" }

// Probes tries many seeds in each trial.
func (Cause) Probes(b *pins.Bench) []pins.Probe { return b.Seeds(pin.Random) }

// Forms names the calls that matter.
func (Cause) Forms(b *pins.Bench, goal search.Goal, l *search.Lead) []search.Candidate {
	return b.AtPlaces(goal, l, pin.Random, func(at wire.Site, events []pin.Event) string {
		return "when " + pins.Words(at) + " " + draws(events)
	})
}

// Explain measures how often a value fails.
func (Cause) Explain(b *pins.Bench, l *search.Lead) *pins.Account {
	return b.ExplainSeeds(l, pin.Random, draws)
}

// draws has only a place's first few values.
func draws(events []pin.Event) string {
	values := lo.FilterMap(events, func(e pin.Event, _ int) (string, bool) { return e.Value, e.Value != "" })
	if len(values) == 0 {
		return "draws certain values"
	}
	if events[len(events)-1].N >= pin.MostAtOnePlace {
		values = append(values, "...")
	}
	words := "draws " + strings.Join(values, ", ")
	if via, _, _ := strings.Cut(events[0].Via, "[...]"); via != "" {
		words += " through " + via
	}
	return words
}

// Again goes on drawing seeds, for a rare failure of a test that is too slow for many in its first tries.
type Again struct{ Cause }

// Probes has no end.
func (Again) Probes(b *pins.Bench) []pins.Probe {
	return b.DrawSeeds(func(int) bool { return len(b.Uses(pin.Random)) > 0 && !b.IsGiven(pin.Random) })
}
