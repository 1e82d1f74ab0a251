package gate

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	nothingChanged = experiment{cells: simulatedCells, before: usual(0), after: usual(0)}
	hostSlowedDown = experiment{cells: simulatedCells, before: usual(0), after: usual(0), hostSlowdown: math.Log(2)}
	startsFailing  = experiment{cells: 1, before: build{0, 10}, after: build{0.1, 10}}
	medianDoubles  = experiment{cells: 1, before: build{0, 10}, after: build{0, 20}}
)

func TestAtMostOneNightInAHundredIsFalselyRed(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, simulate(1, 100, nothingChanged).falseRed, 1)
}

func TestASlowerHostIsNotRed(t *testing.T) {
	t.Parallel()
	assert.Zero(t, simulate(2, 10, hostSlowedDown).falseRed)
}

func TestACellThatStartsFailingOneTrialInTenIsCaught(t *testing.T) {
	t.Parallel()
	o := simulate(3, 400, startsFailing)
	assert.GreaterOrEqual(t, o.caught, 380)
}

func TestADoubledMedianIsCaught(t *testing.T) {
	t.Parallel()
	o := simulate(4, 400, medianDoubles)
	assert.GreaterOrEqual(t, o.caught, 380)
}
