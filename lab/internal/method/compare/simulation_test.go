package compare_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/store"
)

// rates is the true rate of base and head under one condition.
type rates struct{ base, head float64 }

// lab is a simulated back end, and a comparison to run on it.
type lab struct {
	*sim.Backend
	compare.Job
	e *experiment.Experiment
	// takes, if set, gives each trial's time.
	takes func(sim.Request) float64
	// edit, if set, may change each trial.
	edit func(*plan.Cell, *store.Trial)
}

func labOf(seed uint64, trials int, rateOf func(*plan.Cell) float64) *lab {
	l := &lab{Backend: sim.New(seed), Job: compare.Job{
		Question: compare.Question{Head: "b", Trials: trials, Below: compare.DefaultBelow, Margin: paired.DefaultMargin},
		Scenario: scenario.ForCommand([]string{"test"}),
	}}
	l.e = experiment.New(l.Backend, experiment.Options{Seed: seed})
	l.Script = func(r sim.Request) (experiment.Result, error) {
		result := sim.FailIf(r.Fails(rateOf(r.Cell)))
		if l.takes != nil {
			result.MS = l.takes(r)
		}
		if l.edit != nil {
			l.edit(r.Cell, &result.Trial)
		}
		return result, nil
	}
	return l
}

// newLab tells its conditions apart by their load.
func newLab(seed uint64, trials int, conditions ...rates) *lab {
	l := labOf(seed, trials, func(cell *plan.Cell) float64 {
		if cell.Arm == compare.BaseArm {
			return conditions[cell.Condition.Load()].base
		}
		return conditions[cell.Condition.Load()].head
	})
	l.Base, l.Scenario.Matrix = "a", []condition.Matrix{{condition.Load: lo.Times(len(conditions), strconv.Itoa)}}
	return l
}

func breakLab(seed uint64, trials int, unbroken float64, broken ...float64) *lab {
	rates := map[string]float64{compare.UnbrokenArm: unbroken}
	l := labOf(seed, trials, func(cell *plan.Cell) float64 { return rates[cell.Arm] })
	for i, rate := range broken {
		l.Patches, rates[fmt.Sprint("break:", i)] = append(l.Patches, strconv.Itoa(i)), rate
	}
	return l
}

// judged runs the real method, and judges what it saw without the disk.
func (l *lab) judged(t *testing.T) *compare.Comparison {
	t.Helper()
	var cells []store.Cell
	rule := compare.Rule{Question: l.Question, Sequential: l.Question.Trials == 0}
	l.Refuse = func(cell *plan.Cell) error {
		cells = append(cells, cell.Cell)
		return nil
	}
	for _, patch := range l.Patches {
		rule.Breaks = append(rule.Breaks, compare.Break{Patch: patch, Arm: "break:" + patch})
	}
	require.NoError(t, compare.Run(t.Context(), l.e, l.Job))
	return rule.Judge(&l.e.Tally, lo.UniqBy(cells, func(cell store.Cell) string { return cell.ID }))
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
	return f.share(compare.Fixed, compare.Improved, compare.Regressed)
}

func simulate(t *testing.T, w world, runs int) figures {
	t.Helper()
	f := figures{runs: runs, verdicts: map[compare.Change]int{}}
	for seed := range uint64(runs) {
		lab := newLab(seed, w.trials, w.conditions...)
		lab.Correlation = w.correlation
		if w.trialTime > 0 {
			lab.TrialTime = w.trialTime
		}
		result := lab.judged(t)
		f.verdicts[result.Verdict]++
		f.base, f.head = append(f.base, result.Contrasts[0].Base.Trials), append(f.head, result.Contrasts[0].Head.Trials)
		f.seconds = append(f.seconds, int(lab.Elapsed().Seconds()))
	}
	slices.Sort(f.base)
	slices.Sort(f.head)
	slices.Sort(f.seconds)
	row := fmt.Sprintf("%v correlation %g, trial %v, -n %d:", w.conditions, w.correlation, w.trialTime, w.trials)
	for _, v := range []compare.Change{compare.Fixed, compare.Improved, compare.Unchanged, compare.Regressed, compare.Inconclusive} {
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
		assert.LessOrEqual(t, f.share(compare.Fixed), 0.01)
		assert.GreaterOrEqual(t, f.share(compare.Improved), 0.99)
	}
}

func checkFixes(t *testing.T, runs int) {
	t.Helper()
	for _, trialTime := range []time.Duration{2 * time.Millisecond, 50 * time.Millisecond, time.Second} {
		f := simulate(t, world{conditions: []rates{{1, 0}}, trialTime: trialTime}, runs)
		assert.Equal(t, runs, f.verdicts[compare.Fixed])
		assert.LessOrEqual(t, slices.Max(f.head), 200)
		assert.LessOrEqual(t, slices.Max(f.base), 50, "the trials go to the head")
		for _, correlation := range []float64{0, 0.3} {
			f = simulate(t, world{conditions: []rates{{0.2, 0}}, correlation: correlation, trialTime: trialTime}, runs)
			assert.Greater(t, f.share(compare.Fixed), 0.5)
			assert.LessOrEqual(t, f.head[runs/2], 400)
		}
	}
}

func TestEqualRatesAreSeldomCalledAChange(t *testing.T) { checkEqualRates(t, 100, 0.01, 0.5) }
func TestAHalfFixIsNotCalledFixed(t *testing.T)         { checkHalfFixes(t, 300) }
func TestAFixIsCalledFixedInFewTrials(t *testing.T)     { checkFixes(t, 60) }
