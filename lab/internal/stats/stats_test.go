package stats_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/stats"
)

func ranks(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i + 1)
	}
	return values
}

func TestClopperPearsonReferenceValues(t *testing.T) {
	for _, c := range []struct {
		k, n      int
		low, high float64
	}{
		{162, 200, 74.87, 86.19}, {197, 200, 95.68, 99.69}, {30, 30, 88.43, 100}, {0, 30, 0, 11.57},
		{0, 40, 0, 8.81}, {0, 8, 0, 36.94}, {0, 200, 0, 1.83}, {1, 200, 0.01, 2.75}, {0, 0, 0, 100},
	} {
		got := stats.ClopperPearson(c.k, c.n)
		assert.InDelta(t, c.low, 100*got.Low, 0.005, "%d/%d", c.k, c.n)
		assert.InDelta(t, c.high, 100*got.High, 0.005, "%d/%d", c.k, c.n)
	}
}

func TestMillionsOfTrialsMatchTheNormalLimit(t *testing.T) {
	const n = 10_000_000
	sd := math.Sqrt(0.3 * 0.7 / n)
	got := stats.ClopperPearson(0.3*n, n)
	assert.InDelta(t, 0.3-1.96*sd, got.Low, sd/100)
	assert.InDelta(t, 0.3+1.96*sd, got.High, sd/100)
	assert.InEpsilon(t, 3.6889/n, stats.ClopperPearson(0, n).High, 1e-4)
	apart := int(1.96 * math.Sqrt2 * sd * n)
	assert.InDelta(t, 0.025, stats.FisherGreater(0.3*n+apart, n, 0.3*n, n), 0.0005)
	assert.InDelta(t, 0.05, stats.Fisher(0.3*n+apart, n, 0.3*n, n), 0.001)
	assert.False(t, pairsDiffer(n/2+100, n))
	assert.True(t, pairsDiffer(n/2+10000, n))
}

func TestMedianIntervalRanks(t *testing.T) {
	for n, want := range map[int]stats.Interval{6: {1, 6}, 30: {10, 21}, 100: {40, 61}, 200: {86, 115}, 1_000_000: {499020, 500981}} {
		got, ok := stats.MedianInterval(ranks(n))
		require.True(t, ok)
		assert.Equal(t, want, got)
	}
	for n := range 6 {
		_, ok := stats.MedianInterval(ranks(n))
		assert.False(t, ok, n)
	}
}

func TestQuantiles(t *testing.T) {
	assert.InDelta(t, 2.5, stats.Median(ranks(4)), 0)
	assert.InDelta(t, 96, stats.Quantile(ranks(101), 0.95), 1e-9)
	assert.True(t, math.IsNaN(stats.Median(nil)))
}

func TestWaitsThatTimedOutRankSlowest(t *testing.T) {
	inf := math.Inf(1)
	assert.InDelta(t, 2, stats.Median([]float64{1, 2, inf}), 0)
	assert.True(t, math.IsInf(stats.Median([]float64{1, inf}), 1))
	assert.True(t, math.IsInf(stats.Median([]float64{1, inf, inf, inf}), 1))
	assert.InDelta(t, 1.0/20, stats.MannWhitneyGreater([]float64{inf, inf, inf}, ranks(3)), 1e-12)
}

func TestNewcombeReferenceValue(t *testing.T) {
	got := stats.Newcombe(7, 34, 1, 34)
	assert.InDelta(t, 0.019, got.Low, 0.0005)
	assert.InDelta(t, 0.34, got.High, 0.005)
}

func TestTrialsToExclude(t *testing.T) {
	for rate, want := range map[float64]int{0.1: 29, 0.05: 59, 0.01: 299, 0.001: 2995, 1: 1} {
		assert.Equal(t, want, stats.TrialsToExclude(rate))
	}
}

func TestRobbinsReferenceValue(t *testing.T) {
	assert.InDelta(t, 0.041, stats.Robbins(0, 200).High, 0.0006)
	assert.InDelta(t, 1-math.Pow(0.05/201, 1.0/200), stats.Robbins(0, 200).High, 1e-12)
	assert.Equal(t, stats.Interval{Low: 0, High: 1}, stats.Robbins(0, 0))
}

func TestFisherOnTheTeaTasting(t *testing.T) {
	assert.InDelta(t, 17.0/70, stats.FisherGreater(3, 4, 1, 4), 1e-12)
	assert.InDelta(t, 69.0/70, stats.FisherGreater(1, 4, 3, 4), 1e-12)
	assert.InDelta(t, 34.0/70, stats.Fisher(3, 4, 1, 4), 1e-12)
	assert.InDelta(t, 1, stats.Fisher(0, 0, 0, 0), 0)
	assert.InDelta(t, 1, stats.FisherGreater(0, 20, 0, 20), 0)
}

func TestPairTestNeedsEightStraightLosses(t *testing.T) {
	assert.False(t, pairsDiffer(0, 0))
	assert.False(t, pairsDiffer(7, 7))
	assert.True(t, pairsDiffer(8, 8))
	assert.True(t, pairsDiffer(0, 8))
}

func TestHolm(t *testing.T) {
	assert.InDeltaSlice(t, []float64{0.03, 0.06, 0.06, 0.02}, stats.Holm([]float64{0.01, 0.04, 0.03, 0.005}), 1e-12)
}

func TestMannWhitney(t *testing.T) {
	assert.InDelta(t, 2.0/20, stats.MannWhitneyGreater([]float64{6, 3, 5}, []float64{1, 2, 4}), 1e-12)
	assert.InDelta(t, 1, stats.MannWhitneyGreater(make([]float64, 50), make([]float64, 50)), 0)
	// 11..60 against 1..50: U = 1700, and 40 ties of two.
	z := (1700 - 1250 - 0.5) / math.Sqrt(2500.0/12*(101-40*6.0/9900))
	assert.InEpsilon(t, math.Erfc(z/math.Sqrt2)/2, stats.MannWhitneyGreater(ranks(60)[10:], ranks(50)), 1e-9)
}

func TestBlocksDisagree(t *testing.T) {
	twenties := []int{20, 20, 20, 20}
	assert.Less(t, stats.BlocksDisagree([]int{20, 0, 19, 1}, twenties), 1e-6)
	assert.Less(t, stats.BlocksDisagree([]int{9, 0, 0, 0}, twenties), 0.001)
	assert.Greater(t, stats.BlocksDisagree([]int{10, 9, 11, 10}, twenties), 0.9)
	assert.Greater(t, stats.BlocksDisagree([]int{1, 0, 0, 0}, twenties), 0.9)
	assert.InDelta(t, 1, stats.BlocksDisagree(twenties, twenties), 0)
	assert.InDelta(t, 1, stats.Dispersion([]int{10, 9, 11, 10}, twenties), 0)
	assert.InDelta(t, 80.0/3, stats.Dispersion([]int{20, 0, 20, 0}, twenties), 1e-9)
}

func pairsDiffer(lost, disagreed int) bool { return stats.PairP(lost, disagreed) <= stats.Alpha }
