package plan

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/zoneinfo"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
	"github.com/racelab/racelab/lab/internal/testkind/pytest"
)

// pinning is nil for a cell without pins.
func (c *Cell) pinning(steps []wire.Step) (pinning *wire.Pinning, err error) {
	pins := c.Condition.Pins()
	if len(pins) == 0 {
		return nil, nil
	}
	pinning = &wire.Pinning{Pins: pins}
	if c.Condition.Pinned(pin.Order) {
		pinning.Tests = c.Condition.Tests()
	}
	if slices.ContainsFunc(pins, pytest.NeedsModule) && !slices.ContainsFunc(steps, gotest.Runner{}.Runs) {
		pinning.Python = pytest.PinsModule
	}
	if zone, pinned := wire.FindPin(pins, pin.Zone); pinned {
		pinning.Zone, err = zoneinfo.File(zone.Value)
	}
	return pinning, err
}
