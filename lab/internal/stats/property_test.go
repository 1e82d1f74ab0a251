package stats_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/racelab/racelab/lab/internal/stats"
)

// TestMain fixes rapid's seed. -rapid.seed=0 explores other cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func drawCounts(t *rapid.T) (k, n int) {
	n = rapid.IntRange(1, 5_000_000).Draw(t, "n")
	return rapid.IntRange(0, n).Draw(t, "k"), n
}

func TestIntervalsContainTheirEstimateAndNest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k, n := drawCounts(t)
		fixed, anytime := stats.ClopperPearson(k, n), stats.Robbins(k, n)
		assert.IsNonDecreasing(t, []float64{0, anytime.Low, fixed.Low, float64(k) / float64(n), fixed.High, anytime.High, 1})
		assert.InDelta(t, 1-anytime.High, stats.Robbins(n-k, n).Low, 1e-9)
		k2, n2 := drawCounts(t)
		difference := float64(k)/float64(n) - float64(k2)/float64(n2)
		assert.True(t, contains(stats.Newcombe(k, n, k2, n2), difference))
		assert.True(t, contains(stats.RobbinsDifference(k, n, k2, n2), difference))
	})
}

func TestClopperPearsonAgreesWithTheBetaQuantile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 2000).Draw(t, "n")
		k := rapid.IntRange(1, n).Draw(t, "k")
		want := distuv.Beta{Alpha: float64(k), Beta: float64(n - k + 1)}.Quantile(0.025)
		assert.InDelta(t, want, stats.ClopperPearson(k, n).Low, 1e-9)
	})
}

func TestFisherIsSymmetricAndItsTailsCoverEverything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k1, n1 := drawCounts(t)
		k2, n2 := drawCounts(t)
		up, down, both := stats.FisherGreater(k1, n1, k2, n2), stats.FisherGreater(k2, n2, k1, n1), stats.Fisher(k1, n1, k2, n2)
		assert.GreaterOrEqual(t, up+down, 1-1e-6)
		assert.InDelta(t, both, stats.Fisher(k2, n2, k1, n1), 1e-6)
		assert.GreaterOrEqual(t, both, min(up, down)-1e-6)
	})
}

func TestHolmLiesBetweenNoCorrectionAndBonferroni(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := rapid.SliceOf(rapid.Float64Range(0, 1)).Draw(t, "p")
		for i, adjusted := range stats.Holm(p) {
			assert.IsNonDecreasing(t, []float64{p[i], adjusted, min(1, p[i]*float64(len(p)))})
		}
	})
}

func TestRanksTreatATimeoutLikeAnySlowestValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sample := rapid.SliceOfN(rapid.SampledFrom([]float64{1, 2, 3, 5, 9}), 1, 60)
		timedOut := func(values []float64) []float64 {
			values = slices.Clone(values)
			for i := slices.Index(values, 9); i >= 0; i = slices.Index(values, 9) {
				values[i] = math.Inf(1)
			}
			return values
		}
		a, b := sample.Draw(t, "a"), sample.Draw(t, "b")
		assert.InDelta(t, stats.MannWhitneyGreater(a, b), stats.MannWhitneyGreater(timedOut(a), timedOut(b)), 0)
		sorted := slices.Sorted(slices.Values(timedOut(a)))
		if interval, ok := stats.MedianInterval(sorted); ok {
			assert.True(t, contains(interval, stats.Median(sorted)))
		}
	})
}

func TestTrialsToBoundIsTheFirstCountThatDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := rapid.Float64Range(0.0001, 0.9).Draw(t, "rate")
		n := stats.TrialsToBound(rate)
		assert.Less(t, stats.Robbins(0, n).High, rate+1e-12)
		assert.Greater(t, stats.Robbins(0, n-1).High, rate-1e-12)
	})
}

func TestSignGreater(t *testing.T) {
	for lost, want := range []float64{32, 31, 26, 16, 6, 1} {
		assert.InDelta(t, want/32, stats.SignGreater(lost, 5), 1e-12)
	}
	assert.InDelta(t, 1, stats.SignGreater(0, 0), 0)
}

func TestClopperPearsonCoversEveryRate(t *testing.T) {
	const n = 60
	for rate := 0.001; rate < 1; rate += 0.013 {
		covered := 0.0
		for k := range n + 1 {
			if contains(stats.ClopperPearson(k, n), rate) {
				covered += distuv.Binomial{N: n, P: rate}.Prob(float64(k))
			}
		}
		assert.GreaterOrEqual(t, covered, 0.95, rate)
	}
}

// The chance of ever being wrong is summed exactly, over every path of 300 looks.
func TestThePairTestAndRobbinsAreValidAtEveryLook(t *testing.T) {
	everWrong := func(rate float64, wrong func(k, n int) bool) (total float64) {
		paths := []float64{1}
		for n := 1; n <= 300; n++ {
			next := make([]float64, n+1)
			for k, p := range paths {
				next[k] += p * (1 - rate)
				next[k+1] += p * rate
			}
			for k, p := range next {
				if p > 0 && wrong(k, n) {
					total, next[k] = total+p, 0
				}
			}
			paths = next
		}
		return total
	}
	assert.InDelta(t, 0.035, everWrong(0.5, pairsDiffer), 0.015)
	assert.InDelta(t, 0.03, everWrong(0.1, func(k, n int) bool { return !contains(stats.Robbins(k, n), 0.1) }), 0.02)
}

func TestBlocksThatShareARateSeldomDisagree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		blocks, size int
		rate         float64
	}{{10, 20, 0.01}, {10, 20, 0.5}, {10, 3, 0.3}, {2000, 2, 0.1}} {
		const runs = 1000
		alarms := 0
		for range runs {
			failures := make([]int, c.blocks)
			for trial := range c.blocks * c.size {
				if random.Float64() < c.rate {
					failures[trial/c.size]++
				}
			}
			if stats.BlocksDisagree(failures, slices.Repeat([]int{c.size}, c.blocks)) <= 0.05 {
				alarms++
			}
		}
		assert.LessOrEqual(t, float64(alarms)/runs, 0.07, c)
	}
}

func TestThePosteriorOfAChange(t *testing.T) {
	var finder stats.ChangeFinder
	assert.InDeltaSlice(t, []float64{0.5, 0.25, 0.25}, finder.Posterior(make([][]stats.Batch, 3)), 1e-9)
	clean, failing := slices.Repeat([]stats.Batch{{Trials: 10}}, 4), slices.Repeat([]stats.Batch{{Failures: 9, Trials: 10}}, 4)
	assert.InDeltaSlice(t, []float64{0, 0, 0.5, 0.5}, finder.Posterior([][]stats.Batch{clean, clean, nil, failing}), 0.01)
	assert.Greater(t, finder.Posterior([][]stats.Batch{failing, failing})[0], 0.5)
}

func contains(i stats.Interval, x float64) bool { return i.Low <= x && x <= i.High }
