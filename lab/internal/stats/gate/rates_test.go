package gate

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func rateMoves(from, to float64) experiment {
	return experiment{cells: 1, before: build{rate: from, medianMS: 10}, after: build{rate: to, medianMS: 10}}
}

func medianGrows(factor float64) experiment {
	return experiment{cells: 1, before: build{medianMS: 10}, after: build{medianMS: 10 * factor}}
}

func slowIn(share float64) experiment {
	return experiment{cells: 1, before: build{medianMS: 10}, after: build{medianMS: 10, slowShare: share}}
}

// suiteOf200 has some flaky tests, and tonight the added ones too.
func suiteOf200(flaky []float64, added ...float64) experiment {
	return experiment{cells: 1, suite: 200, before: build{medianMS: 10, tests: flaky}, after: build{medianMS: 10, tests: append(flaky, added...)}}
}

func (e experiment) under(band Band) experiment {
	e.band = &band
	return e
}

var (
	nothingChanged = experiment{cells: simulatedCells, before: usual(0), after: usual(0)}
	hostSlowedDown = experiment{cells: simulatedCells, before: usual(0), after: usual(0), hostSlowdown: math.Log(2)}
	newlyFlaky     = suiteOf200([]float64{0.3}, 0.15)
)

func TestAtMostOneNightInAHundredIsFalselyRed(t *testing.T) {
	t.Parallel()
	quiet := simulate(1, 100, nothingChanged)
	assert.LessOrEqual(t, quiet.falseRed, 1)
	assert.LessOrEqual(t, quiet.rounds/quiet.nights, 400)
	assert.LessOrEqual(t, simulate(1, 200, suiteOf200([]float64{0.3})).falseRed, 1)
}

func TestWithoutTheBaselinesBuildDriftIsNotRed(t *testing.T) {
	t.Parallel()
	assert.Zero(t, simulate(1, 50, nothingChanged.under(Band{})).falseRed)
}

func TestASlowerHostIsNotRed(t *testing.T) {
	t.Parallel()
	assert.Zero(t, simulate(2, 10, hostSlowedDown).falseRed)
}

func TestARegressionIsCaught(t *testing.T) {
	t.Parallel()
	assert.GreaterOrEqual(t, simulate(3, 200, rateMoves(0, 0.1)).caught, 190)
	assert.GreaterOrEqual(t, simulate(4, 200, medianGrows(2)).caught, 190)
	assert.GreaterOrEqual(t, simulate(5, 200, rateMoves(0.2, 0.5)).caught, 160)
	assert.GreaterOrEqual(t, simulate(7, 50, slowIn(0.2)).caught, 45)
	assert.GreaterOrEqual(t, simulate(6, 200, newlyFlaky).caught, 180)
}
