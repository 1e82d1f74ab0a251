package condition

import (
	"slices"
	"time"
	_ "time/tzdata" // so that a zone means the same on every host

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
)

// RaceVariable is how the pin data-race asks for a build of its own, as a varied GOFLAGS would.
const RaceVariable = "RACELAB_RACE"

// Pins lists the pins, which all apply together.
func (c Condition) Pins() []wire.Pin {
	pins, _ := wire.ParsePins(c[Pin]) // a canonical value has been parsed before
	return pins
}

// Pinned reports whether there is a pin of a kind.
func (c Condition) Pinned(kind pin.Kind) bool {
	_, found := wire.FindPin(c.Pins(), kind)
	return found
}

// WithPins copies c, with further pins in place of its own of those kinds.
func (c Condition) WithPins(pins ...wire.Pin) Condition {
	if len(pins) == 0 {
		return c.Without()
	}
	kept := slices.DeleteFunc(c.Pins(), func(own wire.Pin) bool {
		_, replaced := wire.FindPin(pins, own.Kind)
		return replaced
	})
	return c.With(Pin, wire.FormatPins(slices.Concat(pins, kept)))
}

func parsePins(text string) (string, error) {
	pins, err := wire.ParsePins(text)
	if err != nil {
		return "", fault.Inputf("%w", err)
	}
	for i, p := range pins {
		switch p.Kind {
		case pin.Order:
			names, err := splitTests(p.Value)
			if err != nil {
				return "", err
			}
			if pins[i].Value = TestList(names...); len(names) == 0 {
				return "", fault.Inputf("pin %s names no test", p)
			}
		case pin.Zone:
			if _, err := time.LoadLocation(p.Value); err != nil || p.Value == "Local" {
				return "", fault.Inputf("pin %s: want a zone's name, such as Asia/Kolkata", p)
			}
		}
	}
	return wire.FormatPins(pins), nil
}
