package compare_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestVerdictsAndExitCodes(t *testing.T) {
	for name, c := range map[string]struct {
		conditions []rates
		trials     int
		want       compare.Change
		exit       int
	}{
		"a fix":                                 {[]rates{{1, 0}}, 0, compare.Fixed, 0},
		"a fix at a fixed size":                 {[]rates{{1, 0}}, 100, compare.Fixed, 0},
		"too few trials to bound the head":      {[]rates{{1, 0}}, 20, compare.Improved, 0},
		"too few trials for anything":           {[]rates{{1, 0}}, 3, compare.Inconclusive, 3},
		"0/20 against 0/20":                     {[]rates{{0, 0}}, 20, compare.Inconclusive, 3},
		"a base that never fails":               {[]rates{{0, 0}}, 0, compare.Inconclusive, 3},
		"a regression":                          {[]rates{{0, 0.3}}, 0, compare.Regressed, 1},
		"a regression at a fixed size":          {[]rates{{0, 1}}, 10, compare.Regressed, 1},
		"no fix":                                {[]rates{{1, 1}}, 0, compare.Unchanged, 0},
		"a fix of the one condition that bit":   {[]rates{{1, 0}, {0, 0}, {0.005, 0}}, 0, compare.Fixed, 0},
		"a fix under one condition of two":      {[]rates{{1, 0}, {1, 1}}, 0, compare.Improved, 0},
		"a fix that breaks another condition":   {[]rates{{1, 0}, {0, 0.1}}, 0, compare.Regressed, 1},
		"no fix, beside a condition that hides": {[]rates{{1, 1}, {0, 0}}, 0, compare.Unchanged, 0},
	} {
		lab := newLab(1, c.trials, c.conditions...)
		result := lab.judged(t)
		assert.Equal(t, c.want, result.Verdict, name)
		assert.Equal(t, c.exit, result.ExitCode(), name)
		assert.Equal(t, store.Finished, lab.e.Ending, name)
		if c.trials > 0 {
			assert.Equal(t, 2*c.trials, lab.Trials, name)
		}
		result.Asked.RequireFixed = true
		assert.Equal(t, c.want != compare.Fixed, result.ExitCode() == verdict.ExitBroken, name)
	}
}

func TestBelowTightensTheBound(t *testing.T) {
	lab := newLab(1, 0, rates{1, 0})
	lab.Below = 0.01
	result := lab.judged(t)
	assert.Equal(t, compare.Fixed, result.Verdict)
	assert.InDelta(t, 0.00995, result.Contrasts[0].HeadHigh, 0.00005)
}

func TestOtherFailuresOfTheHeadAreNotPasses(t *testing.T) {
	for _, c := range []struct {
		rates
		want compare.Change
	}{
		{rates{1, 1}, compare.Inconclusive},
		{rates{0.2, 1}, compare.Regressed},
		{rates{1, 0.1}, compare.Inconclusive},
	} {
		lab := newLab(1, 0, c.rates)
		lab.edit = func(cell *plan.Cell, trial *store.Trial) {
			if cell.Arm == compare.HeadArm && trial.Status == store.Fail {
				trial.Status, trial.Signature = store.Other, "no such file"
			}
		}
		result := lab.judged(t)
		assert.Equal(t, c.want, result.Verdict, c.rates)
		require.Len(t, result.NewSignatures, 1)
		assert.Equal(t, "no such file", result.NewSignatures[0].Text)
		assert.Equal(t, result.Contrasts[0].Head.Other, result.NewSignatures[0].Count)
	}
}

func TestABaseWithOnlyOtherFailuresShowsNoFix(t *testing.T) {
	lab := newLab(1, 0, rates{1, 0})
	lab.edit = func(_ *plan.Cell, trial *store.Trial) {
		if trial.Status == store.Fail {
			trial.Status = store.Other
		}
	}
	assert.Equal(t, compare.Inconclusive, lab.judged(t).Verdict)
	assert.Equal(t, store.Finished, lab.e.Ending)
}

func TestSkippingTheTestIsNoFix(t *testing.T) {
	steady, flaky := store.Test{Name: "TestSteady"}, store.Test{Name: "TestTable/flaky", Failed: true}
	for name, c := range map[string]struct {
		base, head []store.Test
		want       compare.Change
		missing    []string
	}{
		"skipped":                   {[]store.Test{steady, flaky}, []store.Test{steady}, compare.Inconclusive, []string{flaky.Name}},
		"the only test is skipped":  {[]store.Test{flaky}, nil, compare.Inconclusive, []string{flaky.Name}},
		"only its parent is left":   {[]store.Test{flaky}, []store.Test{{Name: "TestTable"}}, compare.Inconclusive, []string{flaky.Name}},
		"renamed":                   {[]store.Test{flaky}, []store.Test{steady}, compare.Inconclusive, []string{flaky.Name}},
		"output names only failure": {[]store.Test{{Name: "TestQuiet", Failed: true, Quiet: true}}, nil, compare.Inconclusive, nil},
	} {
		lab := newLab(1, 0, rates{1, 0})
		lab.edit = func(cell *plan.Cell, trial *store.Trial) {
			if trial.Tests = c.head; cell.Arm == compare.BaseArm {
				trial.Tests = c.base
			}
		}
		result := lab.judged(t)
		assert.Equal(t, c.want, result.Verdict, name)
		assert.Equal(t, c.missing, result.MissingTests, name)
		assert.Equal(t, store.Finished, lab.e.Ending, name)
	}
}

func TestAFixtureThatIsListedOnlyWhenItFailsIsNotASkippedTest(t *testing.T) {
	lab := newLab(1, 0, rates{0.5, 0})
	lab.edit = func(_ *plan.Cell, trial *store.Trial) {
		if trial.Tests = []store.Test{{Name: "Suite.test"}}; trial.Status == store.Fail {
			trial.Tests = []store.Test{{Name: "Suite.initializationError", Failed: true}}
		}
	}
	result := lab.judged(t)
	assert.Equal(t, compare.Fixed, result.Verdict)
	assert.Empty(t, result.MissingTests)
}

func TestTheArmsTakeTurnsInASeededOrder(t *testing.T) {
	order := func(seed uint64) string {
		arms := ""
		lab := newLab(seed, 100, rates{1, 0})
		lab.edit = func(cell *plan.Cell, _ *store.Trial) {
			arms += cell.Arm[:1]
		}
		lab.judged(t)
		assert.Equal(t, 40, lab.Containers)
		return arms
	}
	first := order(1)
	assert.Regexp(t, `^(bh|hb){100}$`, first)
	assert.Equal(t, first, order(1))
	assert.NotEqual(t, first, order(2))
}

func TestTheBudgetEndsIt(t *testing.T) {
	lab := newLab(1, 0, rates{0, 0})
	lab.Budget = time.Minute
	lab.judged(t)
	assert.Equal(t, store.OutOfBudget, lab.e.Ending)
	assert.InDelta(t, 60, lab.Elapsed().Seconds(), 1)
}

func TestNothingButErrorsEndsIt(t *testing.T) {
	lab := newLab(1, 0, rates{1, 0})
	lab.edit = func(_ *plan.Cell, trial *store.Trial) {
		trial.Status = store.Error
	}
	err := compare.Run(t.Context(), lab.e, lab.Job)
	assert.ErrorIs(t, err, experiment.ErrOnlyErrors)
}

func TestBreaksAreCaughtOrMissed(t *testing.T) {
	for _, trials := range []int{0, 40} {
		lab := breakLab(1, trials, 0, 1, 0.3, 0)
		result := lab.judged(t)
		assert.Equal(t, compare.BreakCaught, result.Breaks[0].Verdict)
		assert.Equal(t, compare.BreakCaught, result.Breaks[1].Verdict)
		assert.Equal(t, compare.BreakMissed, result.Breaks[2].Verdict)
		assert.Equal(t, verdict.ExitBroken, result.ExitCode())
	}
}

func TestAControlThatAlwaysFailsCatchesNothing(t *testing.T) {
	lab := breakLab(1, 0, 1, 1)
	result := lab.judged(t)
	assert.Equal(t, compare.BreakInconclusive, result.Breaks[0].Verdict)
	assert.Equal(t, verdict.ExitInconclusive, result.ExitCode())
}

func TestABreakWhoseFailuresMissMatchIsNotMissed(t *testing.T) {
	lab := breakLab(1, 0, 0, 1)
	lab.edit = func(_ *plan.Cell, trial *store.Trial) {
		if trial.Status == store.Fail {
			trial.Status = store.Other
		}
	}
	assert.Equal(t, compare.BreakInconclusive, lab.judged(t).Breaks[0].Verdict)
}

func TestOnlyTheTestsThatTheBreakMadeFailAreNamed(t *testing.T) {
	lab := breakLab(1, 0, 0.3, 0.3)
	lab.edit = func(cell *plan.Cell, trial *store.Trial) {
		trial.Tests = []store.Test{
			{Name: "TestAlwaysRed", Failed: true}, {Name: "TestFlaky", Failed: trial.Status == store.Fail},
			{Name: "TestGuard", Failed: cell.Arm != compare.UnbrokenArm}, {Name: "TestGreen"},
			{Name: "TestRare", Failed: cell.Arm != compare.UnbrokenArm && lab.Trials < 2},
		}
		trial.Status = store.Fail
	}
	result := lab.judged(t)
	require.Len(t, result.Breaks[0].CaughtBy, 1)
	assert.Equal(t, "TestGuard", *result.Breaks[0].CaughtBy[0].Test)
	assert.Equal(t, []string{"TestRare"}, result.Breaks[0].AlsoFailed)
	assert.Equal(t, verdict.ExitOK, result.ExitCode())
}

func caughtShare(t *testing.T, unbroken, broken float64, runs int) float64 {
	t.Helper()
	caught := 0.0
	for seed := range uint64(runs) {
		lab := breakLab(seed, 0, unbroken, broken)
		if lab.judged(t).Breaks[0].Verdict == compare.BreakCaught {
			caught++
		}
	}
	t.Logf("unbroken %g, broken %g: caught %.1f%%", unbroken, broken, 100*caught/float64(runs))
	return caught / float64(runs)
}

func TestAFlakyTestSeldomPassesForAGuard(t *testing.T) {
	assert.LessOrEqual(t, caughtShare(t, 0.3, 0.3, 200), 0.05)
}
