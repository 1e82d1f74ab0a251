// Package collector varies when Go's collector runs, and with it the finalizers, and when each sync.Pool is emptied.
package collector

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/pins"
	"github.com/racelab/racelab/lab/internal/vary/place"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// Cause is a pins.Cause.
type Cause struct{}

// Kind is collector.
func (Cause) Kind() explain.Kind { return "collector" }

func before(s wire.Statement, _ int) search.Change {
	return pins.Change{Pin: wire.Pin{Kind: pin.Collect, At: s.Site}, Said: "when the collector runs before " + pins.Words(s.Site)}
}

// Probes collects everywhere, and then at few places: a finalizer that runs early may do no harm.
func (Cause) Probes(b *pins.Bench) (probes []pins.Probe) {
	const mostPlaces, mixtures = 150, 8
	if !b.Library || b.IsGiven(pin.Collect) || len(b.Uses(pin.Collect)) == 0 {
		return nil
	}
	if b.Together() {
		for range mixtures {
			probes = append(probes, b.Vetted(b.Candidate(lo.Map(b.Some(min(len(b.Tests), len(b.Reached())/6+1, mostPlaces)), before)...)))
		}
		return probes
	}
	everywhere := pins.Change{Pin: wire.Pin{Kind: pin.Collect, Nth: b.Tries(1, 0)}, Said: "when the collector runs before each statement"}
	if probes = []pins.Probe{b.Vetted(b.Candidate(everywhere))}; b.Brief {
		return probes
	}
	for _, s := range b.Root().Some(mostPlaces) {
		probes = append(probes, b.Vetted(b.Candidate(before(s, 0))))
	}
	return probes
}

// Forms splits a pin for everywhere. A collection is a short delay too, so a hold that does as well takes its place.
func (Cause) Forms(b *pins.Bench, goal search.Goal, l *search.Lead) []search.Candidate {
	const hold = 20 * time.Millisecond
	own, others := pins.Split(l.Candidate, pin.Collect)
	switch {
	case len(own) == 0:
	case goal == search.Finer && own[0].At.File == "":
		reached := b.Reached()
		return []search.Candidate{l.With(slices.Concat(others, lo.Map(reached[:min(len(reached), wire.MaxPins/2)], before))...)}
	case goal == search.Sharper && own[0].At.File != "":
		for _, change := range own {
			others = append(others, place.Delay{Place: statements.At(wire.Statement{Site: change.At}), For: min(hold, b.Search.MaxDelay)})
		}
		return []search.Candidate{l.With(others...)}
	}
	return nil
}

// Explain gives the statements before which it ran.
func (Cause) Explain(_ *pins.Bench, l *search.Lead) *pins.Account {
	own, _ := pins.Split(l.Candidate, pin.Collect)
	if len(own) == 0 {
		return nil
	}
	account := &pins.Account{Ways: [][]search.Change{{pins.Numbered(pin.GOGC, 1, "")}}}
	for _, change := range own {
		if change.At.File != "" {
			account.Spots = append(account.Spots, pins.Spot{Site: change.At, Note: "the collector runs before this"})
		}
	}
	return account
}
