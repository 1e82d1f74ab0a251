//go:build soak

package bisect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/backend/sim"
)

// TestFigures prints the simulated figures of docs/figures.md, and fails if one falls short of its bound.
func TestFigures(t *testing.T) {
	const runs = 1000
	checkNoChange(t, runs, 0.02, 0.3)
	for _, c := range []struct {
		before, after, correlation float64
		right                      float64 // the least share
		trials                     int     // the most, in the median run
	}{
		{0.02, 0.3, 0, 0.99, 460}, {0.02, 0.3, 0.3, 0.98, 1000}, {0.3, 0.02, 0, 0.99, 460},
		{0, 1, 0, 1, 55}, {0, 0.05, 0, 0.99, 1320}, {0.3, 0.5, 0, 0.99, 1500},
	} {
		f := simulate(t, c.before, c.after, c.correlation, runs)
		assert.GreaterOrEqual(t, f.right, c.right, c)
		assert.LessOrEqual(t, f.trials, c.trials, c)
	}
}

func TestFiguresOfMedians(t *testing.T) {
	const runs = 200
	for _, noise := range []sim.Noise{sim.UsualNoise, sim.WidestNoise, sim.OverloadedNoise} {
		assert.GreaterOrEqual(t, simulateMedian(t, 1.5, noise, runs).right, 0.95)
	}
	assert.GreaterOrEqual(t, simulateMedian(t, 10, sim.UsualNoise, runs).right, 0.99)
	assert.LessOrEqual(t, simulateMedian(t, 1, sim.UsualNoise, runs/5).wrong, 0.0)
}
