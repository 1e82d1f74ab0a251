//go:build soak

package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestErrorRates prints the figures of docs/nightly.md.
func TestErrorRates(t *testing.T) {
	banded := func(e experiment) experiment {
		e.band = &Band{Rate: 0.2, Median: 2}
		return e
	}
	for i, row := range []struct {
		name   string
		nights int
		experiment
		leastCaught, mostFalse float64
	}{
		{"nothing changed", 1000, nothingChanged, 0, 0.01},
		{"the host is half as fast", 100, hostSlowedDown, 0, 0.01},
		{"0% to 10%", 1000, startsFailing, 0.95, 0.01},
		{"the median doubles", 1000, medianDoubles, 0.95, 0.01},
		{"0% to 5%", 1000, experiment{cells: 1, before: build{0, 10}, after: build{0.05, 10}}, 0, 0.01},
		{"20% to 50%", 1000, experiment{cells: 1, before: build{0.2, 10}, after: build{0.5, 10}}, 0, 0.01},
		{"the median grows by half", 1000, experiment{cells: 1, before: build{0, 10}, after: build{0, 15}}, 0, 0.01},
		{"band: nothing changed", 200, banded(nothingChanged), 0, 1},
		{"band: 0% to 50%", 1000, banded(experiment{cells: 1, before: build{0, 10}, after: build{0.5, 10}}), 0, 1},
		{"widest: nothing changed", 200, experiment{cells: simulatedCells, before: usual(0), after: usual(0), latency: widestNoise}, 0, 0.01},
		{"widest: the median doubles", 1000, experiment{cells: 1, before: build{0, 10}, after: build{0, 20}, latency: widestNoise}, 0.95, 0.01},
		{"overloaded: nothing changed", 200, experiment{cells: simulatedCells, before: usual(0), after: usual(0), latency: overloadedNoise}, 0, 0.01},
		{"overloaded: the median doubles", 1000, experiment{cells: 1, before: build{0, 10}, after: build{0, 20}, latency: overloadedNoise}, 0, 0.01},
	} {
		o := simulate(uint64(100+i), row.nights, row.experiment)
		share := func(count int) float64 { return float64(count) / float64(o.nights) }
		t.Logf("%-30s %4d nights: caught %4d, false red %3d, %.0f rounds a night", row.name, o.nights, o.caught, o.falseRed, share(o.rounds))
		assert.GreaterOrEqual(t, share(o.caught), row.leastCaught, row.name)
		assert.LessOrEqual(t, share(o.falseRed), row.mostFalse, row.name)
	}
}
