//go:build soak

package compare_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/method/compare"
)

// TestFigures prints the simulated figures of docs/figures.md, and fails if one falls short of its bound.
func TestFigures(t *testing.T) {
	const runs = 2000
	checkEqualRates(t, runs, 0.01, 0.05, 0.2, 0.5)
	checkHalfFixes(t, runs)
	checkFixes(t, runs)
	assert.LessOrEqual(t, caughtShare(t, 0.3, 0.3, runs), 0.03)
	assert.GreaterOrEqual(t, caughtShare(t, 0, 0.05, runs), 0.93)
	assert.GreaterOrEqual(t, caughtShare(t, 0, 0.2, runs), 0.99)
	for _, c := range []struct {
		rates
		want compare.Change
		// The least share of runs with that verdict, and the most trials of the head in the median run.
		independent, correlated float64
		trials                  int
	}{
		{rates{0.05, 0}, compare.Fixed, 0.99, 0.95, 1800},
		{rates{0.5, 0.25}, compare.Improved, 0.99, 0.98, 170},
		{rates{0, 0.05}, compare.Regressed, 0.99, 0.98, 270},
		{rates{0.01, 0.05}, compare.Regressed, 0.99, 0.90, 550},
		{rates{0.1, 0.3}, compare.Regressed, 0.99, 0.99, 170},
	} {
		f := simulate(t, world{conditions: []rates{c.rates}}, runs)
		assert.GreaterOrEqual(t, f.share(c.want), c.independent, c.rates)
		assert.LessOrEqual(t, f.head[runs/2], c.trials, c.rates)
		f = simulate(t, world{conditions: []rates{c.rates}, correlation: 0.3}, runs)
		assert.GreaterOrEqual(t, f.share(c.want), c.correlated, c.rates)
	}
}

func TestFiguresOfMedians(t *testing.T) {
	const runs = 200
	for _, noise := range []sim.Noise{sim.UsualNoise, sim.WidestNoise, sim.OverloadedNoise} {
		assert.LessOrEqual(t, simulateMedian(t, 1, noise, runs).changed(), 0.05)
		assert.GreaterOrEqual(t, simulateMedian(t, 1.5, noise, runs).share(compare.Regressed), 0.99)
	}
	assert.GreaterOrEqual(t, simulateMedian(t, 0.1, sim.UsualNoise, runs).share(compare.Fixed), 0.99)
}
