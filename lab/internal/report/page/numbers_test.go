package page

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

func TestNumbersAreWrittenShort(t *testing.T) {
	for rate, want := range map[float64]string{0: "0%", 1: "100%", 0.5: "50%", 0.985: "98.5%", 0.0183: "1.8%", 1e-6: "0.0001%", 1 - 1e-6: "99.9999%", -0.25: "-25%"} {
		assert.Equal(t, want, Percent(rate))
	}
	for ms, want := range map[float64]string{0: "0 ms", 0.0123: "0.012 ms", 0.714: "0.71 ms", 10.24: "10.2 ms", 100: "100 ms", 999.9: "1 s", 30_000: "30 s", math.Inf(1): "timed out"} {
		assert.Equal(t, want, Millis(ms))
	}
	assert.Equal(t, "197/200 98.5% (96-99.7)", Rate(summary.Count(197, 200, false)))
	assert.Equal(t, "no trials", Rate(summary.Counts{}))
}

func TestOnlyNoneIsZeroPercentAndOnlyAllIsAHundred(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 1_000_000_000).Draw(t, "n")
		k := rapid.IntRange(1, n-1).Draw(t, "k")
		for _, failures := range []int{k, n - k} {
			assert.NotContains(t, []string{"0%", "100%"}, Percent(float64(failures)/float64(n)))
		}
	})
}
