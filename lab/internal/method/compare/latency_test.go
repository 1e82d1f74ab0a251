package compare_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

var slightNoise = sim.Noise{Container: 0.01, Trial: 0.02}

// timedLab has a base of 50 ms, and a head that takes some times as long.
func timedLab(seed uint64, factor float64, noise sim.Noise, failing rates) *lab {
	l := newLab(seed, 0, failing)
	l.Measure = "trial"
	l.takes = func(r sim.Request) float64 {
		if r.Cell.Arm == compare.HeadArm {
			return r.Takes(50*factor, noise)
		}
		return r.Takes(50, noise)
	}
	return l
}

func simulateMedian(t *testing.T, factor float64, noise sim.Noise, runs int) figures {
	t.Helper()
	f, covered := figures{runs: runs, verdicts: map[compare.Change]int{}}, 0
	for seed := range uint64(runs) {
		l := timedLab(seed, factor, noise, rates{})
		result := l.judged(t)
		f.verdicts[result.Verdict]++
		f.seconds = append(f.seconds, int(l.Elapsed().Seconds()))
		if ratio := result.Contrasts[0].Latencies[0]; float64(ratio.Low) <= factor && factor <= float64(ratio.High) {
			covered++
		}
	}
	slices.Sort(f.seconds)
	t.Logf("%gx, noise %v: %v; the interval had the truth in %d of %d; median %d s", factor, noise, f.verdicts, covered, runs, f.seconds[runs/2])
	assert.GreaterOrEqual(t, float64(covered), 0.95*float64(runs))
	return f
}

func TestAMedianThatGrowsByHalfIsARegression(t *testing.T) {
	assert.Equal(t, 40, simulateMedian(t, 1.5, sim.UsualNoise, 40).verdicts[compare.Regressed])
}

func TestAMedianGetsEachVerdict(t *testing.T) {
	for factor, want := range map[float64]compare.Change{
		10: compare.Regressed, 1.2: compare.Regressed, 1.03: compare.Unchanged, 1: compare.Unchanged, 0.5: compare.Improved, 0.1: compare.Fixed,
	} {
		l := timedLab(1, factor, slightNoise, rates{})
		result := l.judged(t)
		assert.Equal(t, want, result.Verdict, factor)
		assert.InEpsilon(t, factor, float64(result.Contrasts[0].Latencies[0].Ratio), 0.03)
		assert.Less(t, l.Containers, 20)
	}
}

func TestAHeadThatIsQuickBecauseItFailsIsNoGoodNews(t *testing.T) {
	for _, failing := range []rates{{0, 1}, {0, 0.3}, {0.1, 0.45}} {
		assert.Equal(t, compare.Regressed, timedLab(1, 0.1, slightNoise, failing).judged(t).Verdict, failing)
	}
}

func TestMendingAFlakeThatFailedEarlyIsNoSlowdown(t *testing.T) {
	l := timedLab(1, 1, slightNoise, rates{0.7, 0})
	l.edit = func(_ *plan.Cell, trial *store.Trial) {
		if trial.Status == store.Fail {
			trial.MS = 1
		}
	}
	assert.Equal(t, compare.Unchanged, l.judged(t).Verdict)
}

func TestMendingAStepThatFailedEarlyIsNoSlowdown(t *testing.T) {
	l := timedLab(1, 1, slightNoise, rates{0.7, 0})
	l.Measure, l.Scenario.Arms[0].Steps[0].Measure = "start", "start"
	l.edit = func(_ *plan.Cell, trial *store.Trial) {
		trial.Latencies = []store.Latency{{Name: "start", MS: trial.MS}}
		if trial.Status == store.Fail {
			trial.Latencies[0] = store.Latency{Name: "start", MS: 1, Failed: true}
		}
	}
	assert.Equal(t, compare.Unchanged, l.judged(t).Verdict)
}

func TestFailingSoonerIsNoGain(t *testing.T) {
	for rate, want := range map[float64]compare.Change{0.7: compare.Regressed, 1: compare.Inconclusive} {
		l := timedLab(1, 4, slightNoise, rates{rate, rate})
		l.edit = func(cell *plan.Cell, trial *store.Trial) {
			if cell.Arm == compare.HeadArm && trial.Status == store.Fail {
				trial.MS = 1
			}
		}
		assert.Equal(t, want, l.judged(t).Verdict, rate)
	}
}

func TestAHeadThatNoLongerReachesTheStepIsInconclusive(t *testing.T) {
	l := timedLab(1, 1, slightNoise, rates{})
	l.Measure, l.Scenario.Arms[0].Steps[0].Measure = "start", "start"
	l.edit = func(cell *plan.Cell, trial *store.Trial) {
		if cell.Arm == compare.BaseArm {
			trial.Latencies = []store.Latency{{Name: "start", MS: 5}}
		}
	}
	result := l.judged(t)
	assert.Equal(t, compare.Inconclusive, result.Verdict)
	assert.Equal(t, verdict.Unobserved, result.Contrasts[0].Gaps[0].Why)
	assert.Less(t, l.Elapsed(), 2*time.Minute)
}

func TestWaitsThatBothTimeOutAreNotUnchanged(t *testing.T) {
	l := timedLab(1, 1, slightNoise, rates{1, 1})
	l.Budget, l.edit = time.Minute, func(_ *plan.Cell, trial *store.Trial) { trial.TimedOut = true }
	result := l.judged(t)
	assert.Equal(t, compare.Inconclusive, result.Verdict)
	_, err := json.Marshal(result)
	assert.NoError(t, err)
}

func TestALatencyThatMovedIsShownUnasked(t *testing.T) {
	l := timedLab(1, 0.1, slightNoise, rates{})
	l.Measure = ""
	result := l.judged(t)
	assert.Equal(t, compare.Inconclusive, result.Verdict)
	assert.True(t, result.Contrasts[0].Latencies[0].Moved(l.Margin))
}

func TestAnUnknownMeasureIsRefusedWithTheKnownOnes(t *testing.T) {
	l := timedLab(1, 1, slightNoise, rates{})
	l.Measure, l.Scenario.Arms[0].Steps[0].Measure = "startup", "start"
	err := compare.Run(t.Context(), l.e, l.Job)
	require.True(t, fault.IsInput(err))
	require.ErrorContains(t, err, "start, trial")
	assert.Zero(t, l.Trials)
}
