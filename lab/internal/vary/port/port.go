// Package port takes a port that a test has found free, before the test uses it.
package port

import (
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/pins"
)

// Cause is a pins.Cause.
type Cause struct{}

// Kind is port.
func (Cause) Kind() explain.Kind { return "port" }

// Probes takes one port in each trial, so that a test which tries another passes.
func (Cause) Probes(b *pins.Bench) (probes []pins.Probe) {
	for _, e := range b.Uses(pin.Port) {
		if e.File == "" || b.IsGiven(pin.Port) || len(probes) == b.Tries(8, 40) {
			continue
		}
		taken := pins.Change{Pin: wire.Pin{Kind: pin.Port, At: b.SiteOf(e.Place)}}
		if e.N > 1 {
			taken.Nth = e.N
		}
		taken.Said = "when another process takes the port that " + pins.Words(taken.At) + " found free"
		if e.Bound != nil && e.Bound.File != "" {
			taken.Said += ", before " + pins.Words(b.SiteOf(*e.Bound)) + " uses it"
		}
		probes = append(probes, b.Vetted(b.Candidate(taken)))
	}
	return probes
}

// Forms has none.
func (Cause) Forms(*pins.Bench, search.Goal, *search.Lead) []search.Candidate { return nil }

// Explain gives both ends.
func (Cause) Explain(b *pins.Bench, l *search.Lead) *pins.Account {
	own, _ := pins.Split(l.Candidate, pin.Port)
	if len(own) == 0 {
		return nil
	}
	account := &pins.Account{Spots: []pins.Spot{{Site: own[0].At, Note: "finds the port"}}}
	for _, e := range b.Events(l.Candidate, pin.Port) {
		if b.SiteOf(e.Place) == own[0].At && e.N == max(own[0].Nth, 1) && e.Bound != nil && e.Bound.File != "" {
			account.Spots = append(account.Spots, pins.Spot{Site: b.SiteOf(*e.Bound), Note: "binds it, or starts a program that does"})
		}
	}
	return account
}
