package compare_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/store"
)

// rates is the true rate of base and head under one condition.
type rates struct{ base, head float64 }

func newJob(lab *sim.Lab, seed uint64, trials int, conditions ...rates) compare.Job {
	job := compare.Job{
		Rule: compare.Rule{Sequential: trials == 0, Comparison: store.Comparison{
			Base: "a", Head: "b", Trials: trials, Below: compare.DefaultBelow, Margin: compare.DefaultMargin,
		}},
		Budget: compare.Budget{Limit: compare.DefaultBudget, Elapsed: lab.Elapsed}, Seed: seed, Patience: compare.DefaultPatience,
	}
	for i, r := range conditions {
		under := condition.Condition{condition.Load: strconv.Itoa(i)}
		job.Cells = append(job.Cells, lab.Cell(store.BaseArm, under, r.base), lab.Cell(store.HeadArm, under, r.head))
	}
	return job
}

// judged runs the real strategy, and judges what the lab saw.
func judged(t *testing.T, lab *sim.Lab, job compare.Job) *compare.Comparison {
	t.Helper()
	_, err := compare.Run(t.Context(), lab, job)
	require.NoError(t, err)
	var cells []store.Cell
	for _, cell := range job.Cells {
		cells = append(cells, cell.Cell)
	}
	return job.Rule.Judge(&lab.Tally, cells)
}

type world struct {
	conditions  []rates
	correlation float64
	trialTime   time.Duration
	trials      int
}

type figures struct {
	runs       int
	verdicts   map[compare.Change]int
	base, head []int // trials, sorted
	seconds    []int
}

func (f figures) share(verdicts ...compare.Change) float64 {
	count := 0
	for _, v := range verdicts {
		count += f.verdicts[v]
	}
	return float64(count) / float64(f.runs)
}

func (f figures) changed() float64 {
	return f.share(compare.ChangeFixed, compare.ChangeImproved, compare.ChangeRegressed)
}

func simulate(t *testing.T, w world, runs int) figures {
	t.Helper()
	f := figures{runs: runs, verdicts: map[compare.Change]int{}}
	for seed := range uint64(runs) {
		lab := sim.New(seed)
		lab.Correlation = w.correlation
		if w.trialTime > 0 {
			lab.TrialTime = w.trialTime
		}
		result := judged(t, lab, newJob(lab, seed, w.trials, w.conditions...))
		f.verdicts[result.Verdict]++
		f.base, f.head = append(f.base, result.Contrasts[0].Base.Trials), append(f.head, result.Contrasts[0].Head.Trials)
		f.seconds = append(f.seconds, int(lab.Elapsed().Seconds()))
	}
	slices.Sort(f.base)
	slices.Sort(f.head)
	slices.Sort(f.seconds)
	row := fmt.Sprintf("%v correlation %g, trial %v, -n %d:", w.conditions, w.correlation, w.trialTime, w.trials)
	for _, v := range []compare.Change{compare.ChangeFixed, compare.ChangeImproved, compare.ChangeUnchanged, compare.ChangeRegressed, compare.ChangeInconclusive} {
		row += fmt.Sprintf(" %s %.1f%%", v, 100*f.share(v))
	}
	t.Logf("%s; median trials %d + %d, %d s", row, f.base[runs/2], f.head[runs/2], f.seconds[runs/2])
	return f
}

func checkEqualRates(t *testing.T, runs int, equal ...float64) {
	t.Helper()
	for _, correlation := range []float64{0, 0.3} {
		for _, rate := range equal {
			for _, trials := range []int{0, 200} {
				f := simulate(t, world{conditions: []rates{{rate, rate}}, correlation: correlation, trials: trials}, runs)
				assert.LessOrEqual(t, f.changed(), 0.05)
			}
		}
	}
	several := world{conditions: []rates{{0.5, 0.5}, {0.3, 0.3}, {0.2, 0.2}, {0.1, 0.1}}}
	assert.LessOrEqual(t, simulate(t, several, runs).changed(), 0.05)
}

func checkHalfFixes(t *testing.T, runs int) {
	t.Helper()
	for _, correlation := range []float64{0, 0.3} {
		f := simulate(t, world{conditions: []rates{{1, 0.1}}, correlation: correlation}, runs)
		assert.LessOrEqual(t, f.share(compare.ChangeFixed), 0.01)
		assert.GreaterOrEqual(t, f.share(compare.ChangeImproved), 0.99)
	}
}

func checkFixes(t *testing.T, runs int) {
	t.Helper()
	for _, trialTime := range []time.Duration{2 * time.Millisecond, 50 * time.Millisecond, time.Second} {
		f := simulate(t, world{conditions: []rates{{1, 0}}, trialTime: trialTime}, runs)
		assert.Equal(t, runs, f.verdicts[compare.ChangeFixed])
		assert.LessOrEqual(t, slices.Max(f.head), 200)
		assert.LessOrEqual(t, slices.Max(f.base), 50, "the trials go to the head")
		for _, correlation := range []float64{0, 0.3} {
			f = simulate(t, world{conditions: []rates{{0.2, 0}}, correlation: correlation, trialTime: trialTime}, runs)
			assert.Greater(t, f.share(compare.ChangeFixed), 0.5)
			assert.LessOrEqual(t, f.head[runs/2], 400)
		}
	}
}

func TestEqualRatesAreSeldomCalledAChange(t *testing.T) { checkEqualRates(t, 100, 0.01, 0.5) }
func TestAHalfFixIsNotCalledFixed(t *testing.T)         { checkHalfFixes(t, 300) }
func TestAFixIsCalledFixedInFewTrials(t *testing.T)     { checkFixes(t, 60) }
