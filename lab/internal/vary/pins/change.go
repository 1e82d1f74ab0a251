// Package pins varies a trial by fixing what the test leaves to chance. It has what is the same for every such
// cause of a flake: the pin as a change, the bench on which a cause tries its pins, and the queue of those tries.
// Each cause is a package beside this one.
//
// Some tries are rough: a test is repeated in its process, or its clock is years ahead. A sound test can fail
// from that alone. So the search hears only of a candidate that a cause has vetted, and confirms it like any other.
package pins

import (
	"slices"
	"strconv"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
)

// A Cause is one thing other than a delay that can make a test flake.
type Cause interface {
	Kind() explain.Kind
	// Probes gives its first tries, or none if the test leaves no such thing to chance.
	Probes(*Bench) []Probe
	// Forms is as for a search.Refiner.
	Forms(*Bench, search.Goal, *search.Lead) []search.Candidate
	// Explain gives nil for a finding that has none of its pins.
	Explain(*Bench, *search.Lead) *Account
}

// Account is what a cause can say of a finding.
type Account struct {
	Spots []Spot
	// Plain counts further runs in which nothing was made likelier than it is.
	Plain store.Score
	// Ways may each show the failure with no change to the build, so that a plain command does too.
	Ways [][]search.Change
}

// Spot is a line that has a part in a failure.
type Spot struct {
	wire.Site
	Note string `json:"note"`
}

// Change is one pin.
type Change struct {
	wire.Pin
	Said string
}

// Watching logs what a test leaves to chance, and changes none of it.
var Watching = Change{wire.Pin{Kind: pin.Watch}, "when it is watched"}

// Numbered is a pin for everywhere.
func Numbered(kind pin.Kind, number int64, said string) Change {
	return Change{wire.Pin{Kind: kind, Value: strconv.FormatInt(number, 10)}, said}
}

// Apply adds the pin.
func (c Change) Apply(s *search.Setting) { s.Pins = append(s.Pins, c.Pin) }

// Words stand by themselves.
func (c Change) Words() string { return c.Said }

// Inert has the changed library, and the time that it takes to ask where each call comes from.
func (c Change) Inert() search.Change {
	if c.NeedsLibrary() {
		return Watching
	}
	return nil
}

// Selection runs some tests in their own order.
type Selection string

// Select names them.
func Select(tests ...string) Selection { return Selection(condition.TestList(tests...)) }

// Apply sets the test axis.
func (s Selection) Apply(setting *search.Setting) { setting.Axes[condition.Test] = string(s) }

// Words stand by themselves.
func (s Selection) Words() string { return "among " + string(s) }

// Split gives a candidate's pins of one kind, and its other changes.
func Split(c search.Candidate, kind pin.Kind) (own []Change, others []search.Change) {
	for _, change := range c.Changes {
		if one, is := change.(Change); is && one.Kind == kind {
			own = append(own, one)
		} else {
			others = append(others, change)
		}
	}
	return own, others
}

// Of keeps the events of one kind.
func Of(events []pin.Event, kind pin.Kind) []pin.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e pin.Event) bool { return e.Kind != kind })
}
