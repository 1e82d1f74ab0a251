// Package maporder varies the order in which Go walks a map, and the seed by which Python orders a set of strings.
package maporder

import (
	"fmt"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/pins"
)

// Cause is a pins.Cause.
type Cause struct{}

// Kind is map-order.
func (Cause) Kind() explain.Kind { return "map-order" }

// Probes gives Python a process for each seed, since it reads that only as it starts.
func (Cause) Probes(b *pins.Bench) (probes []pins.Probe) {
	if !b.Python {
		return b.Seeds(pin.MapOrder)
	}
	// The brief number misses one order of a set of three once in eighty times.
	for seed := range int64(b.Tries(24, 60)) {
		if !b.IsGiven(pin.HashSeed) {
			probes = append(probes, b.Vetted(b.Candidate(pins.Numbered(pin.HashSeed, seed+1, fmt.Sprint("with PYTHONHASHSEED=", seed+1)))))
		}
	}
	return probes
}

// Forms names the walks that matter.
func (Cause) Forms(b *pins.Bench, goal search.Goal, l *search.Lead) []search.Candidate {
	return b.AtPlaces(goal, l, pin.MapOrder, func(at wire.Site, events []pin.Event) string {
		return "when " + pins.Words(at) + " " + walks(events) + " in one of its possible orders"
	})
}

// Explain measures how often an order fails.
func (Cause) Explain(b *pins.Bench, l *search.Lead) *pins.Account {
	if seeds, _ := pins.Split(l.Candidate, pin.HashSeed); len(seeds) > 0 {
		return &pins.Account{Ways: [][]search.Change{{seeds[0]}}}
	}
	return b.ExplainSeeds(l, pin.MapOrder, walks)
}

func walks(events []pin.Event) string {
	// An iterator such as maps.Keys is a function literal.
	if len(events) > 0 && events[0].Via != "" {
		via, _, _ := strings.Cut(events[0].Via, "[...]")
		return "has " + via + " walk a map"
	}
	return "walks a map"
}
