// Package datarace builds a Go test with the race detector, and runs it under schedules that take it down other paths.
package datarace

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/pins"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// Cause is a pins.Cause.
type Cause struct{}

var detecting = pins.Change{Pin: wire.Pin{Kind: pin.DataRace}, Said: "under the race detector"}

// Kind is data-race.
func (Cause) Kind() explain.Kind { return "data-race" }

// Probes spares a test with one goroutine the build.
func (Cause) Probes(b *pins.Bench) (probes []pins.Probe) {
	isOnlyOne := func() bool { return b.Trace() == nil || statements.IsQuiet(b.Table, b.Trace()) }
	if b.Table == nil || b.IsGiven(pin.DataRace) || b.Library && len(b.Uses(pin.Test)) == 0 || isOnlyOne() {
		return nil
	}
	for try := range b.Tries(3, 20) {
		c := b.Candidate(detecting)
		if try > 0 && b.Quick {
			c = c.Plus(b.Schedule()...)
		} else if try > 2 {
			break
		}
		// The detector is never wrong, so one report is enough.
		probes = append(probes, pins.Probe{Candidate: c, Then: func(t search.Trial) (leads []pins.Probe) {
			for _, f := range b.Unblamed(t) {
				if f.Kind == failure.DataRace {
					leads = slices.Repeat([]pins.Probe{b.Blame(c, f)}, b.Tries(4, 1))
				}
			}
			if len(leads) > 0 {
				b.Admit(c, t)
			}
			return leads
		}})
	}
	return probes
}

// Forms has none.
func (Cause) Forms(*pins.Bench, search.Goal, *search.Lead) []search.Candidate { return nil }

// Explain gives both accesses.
func (Cause) Explain(_ *pins.Bench, l *search.Lead) *pins.Account {
	if !slices.Contains(l.Changes, search.Change(detecting)) {
		return nil
	}
	account := &pins.Account{Ways: [][]search.Change{{detecting}}}
	for _, frame := range l.Failure().Frames {
		site := wire.Site{File: frame.File, Line: frame.Line, Func: frame.Func, Text: frame.Text}
		account.Spots = append(account.Spots, pins.Spot{Site: site, Note: "an access that nothing orders"})
	}
	return account
}
