//go:build soak

package gate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestErrorRates asserts and prints the figures of docs/figures.md. No row may be falsely red on more than 1 night in 100.
func TestErrorRates(t *testing.T) {
	noisy := func(e experiment, latency noise) experiment {
		e.latency = latency
		return e
	}
	fromFirstRelease := newlyFlaky
	fromFirstRelease.testsUnknown = true
	for i, row := range []struct {
		name   string
		nights int
		experiment
		leastCaught, leastNotGreen float64
	}{
		{"nothing changed", 1000, nothingChanged, 0, 0},
		{"the host is half as fast", 100, hostSlowedDown, 0, 0},
		{"widest: nothing changed", 200, noisy(nothingChanged, widestNoise), 0, 0},
		{"overloaded: nothing changed", 200, noisy(nothingChanged, overloadedNoise), 0, 0},
		{"suite: nothing changed", 1000, suiteOf200([]float64{0.3}), 0, 0},
		{"suite of 20 flaky tests: nothing changed", 1000, suiteOf200(slices.Repeat([]float64{0.01, 0.05, 0.15, 0.3}, 5)), 0, 0},
		{"no build: nothing changed", 1000, nothingChanged.under(Band{}), 0, 0},
		{"no build, a band: nothing changed", 200, nothingChanged.under(Band{Rate: 0.2, Median: 2}), 0, 0},
		{"no build, overloaded: nothing changed", 200, noisy(nothingChanged, overloadedNoise).under(Band{}), 0, 0},
		{"0% to 10%", 1000, rateMoves(0, 0.1), 0.98, 0},
		{"0% to 5%", 1000, rateMoves(0, 0.05), 0.9, 0},
		{"20% to 50%", 1000, rateMoves(0.2, 0.5), 0.8, 0},
		{"50% to 80%", 1000, rateMoves(0.5, 0.8), 0.8, 0},
		{"suite: a test from 0% to 15%", 1000, newlyFlaky, 0.98, 0},
		{"the same, with no tests in the baseline", 1000, fromFirstRelease, 0.98, 0},
		{"the median doubles", 1000, medianGrows(2), 0.95, 0},
		{"widest: the median doubles", 1000, noisy(medianGrows(2), widestNoise), 0.95, 0},
		{"overloaded: the median doubles", 1000, noisy(medianGrows(2), overloadedNoise), 0.7, 0},
		{"the median grows by half", 1000, medianGrows(1.5), 0.6, 0},
		{"one trial in ten is slow", 1000, slowIn(0.1), 0.5, 0},
		{"one trial in five is slow", 1000, slowIn(0.2), 0.9, 0},
		{"no build: 0% to 10%", 1000, rateMoves(0, 0.1).under(Band{}), 0, 0.8},
		{"no build: 0% to 80%", 1000, rateMoves(0, 0.8).under(Band{}), 0.9, 1},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			o := simulate(uint64(100+i), row.nights, row.experiment)
			share := func(count int) float64 { return float64(count) / float64(o.nights) }
			t.Logf("%d nights: caught %d, inconclusive %d, false red %d, %.0f rounds and %.0f trials a night",
				o.nights, o.caught, o.inconclusive, o.falseRed, share(o.rounds), share(o.trials))
			assert.GreaterOrEqual(t, share(o.caught), row.leastCaught)
			assert.GreaterOrEqual(t, share(o.caught+o.inconclusive), row.leastNotGreen)
			assert.Less(t, share(o.falseRed), Alpha)
		})
	}
}
