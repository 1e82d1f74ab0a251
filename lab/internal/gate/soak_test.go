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
		{"nothing changed", 2000, nothingChanged, 0, 0.01},
		{"the host is half as fast", 500, hostSlowedDown, 0, 0.01},
		{"0% to 10%", 2000, startsFailing, 0.95, 0.01},
		{"the median doubles", 2000, medianDoubles, 0.95, 0.01},
		{"0% to 5%", 2000, experiment{cells: 1, before: build{0, 10}, after: build{0.05, 10}}, 0, 0.01},
		{"20% to 50%", 2000, experiment{cells: 1, before: build{0.2, 10}, after: build{0.5, 10}}, 0, 0.01},
		{"the median grows by half", 2000, experiment{cells: 1, before: build{0, 10}, after: build{0, 15}}, 0, 0.01},
		{"band: nothing changed", 1000, banded(nothingChanged), 0, 1},
		{"band: 0% to 50%", 2000, banded(experiment{cells: 1, before: build{0, 10}, after: build{0.5, 10}}), 0, 1},
	} {
		o := simulate(uint64(100+i), row.nights, row.experiment)
		share := func(count int) float64 { return float64(count) / float64(o.nights) }
		t.Logf("%-26s %4d nights: caught %4d, false red %3d, %.0f rounds a night", row.name, o.nights, o.caught, o.falseRed, share(o.rounds))
		assert.GreaterOrEqual(t, share(o.caught), row.leastCaught, row.name)
		assert.LessOrEqual(t, share(o.falseRed), row.mostFalse, row.name)
	}
}
