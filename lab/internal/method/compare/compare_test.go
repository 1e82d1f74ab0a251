package compare_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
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
		"a fix":                                 {[]rates{{1, 0}}, 0, compare.ChangeFixed, 0},
		"a fix at a fixed size":                 {[]rates{{1, 0}}, 100, compare.ChangeFixed, 0},
		"too few trials to bound the head":      {[]rates{{1, 0}}, 20, compare.ChangeImproved, 0},
		"too few trials for anything":           {[]rates{{1, 0}}, 3, compare.ChangeInconclusive, 3},
		"0/20 against 0/20":                     {[]rates{{0, 0}}, 20, compare.ChangeInconclusive, 3},
		"a base that never fails":               {[]rates{{0, 0}}, 0, compare.ChangeInconclusive, 3},
		"a regression":                          {[]rates{{0, 0.3}}, 0, compare.ChangeRegressed, 1},
		"a regression at a fixed size":          {[]rates{{0, 1}}, 10, compare.ChangeRegressed, 1},
		"no fix":                                {[]rates{{1, 1}}, 0, compare.ChangeUnchanged, 0},
		"a fix of the one condition that bit":   {[]rates{{1, 0}, {0, 0}, {0.005, 0}}, 0, compare.ChangeFixed, 0},
		"a fix under one condition of two":      {[]rates{{1, 0}, {1, 1}}, 0, compare.ChangeImproved, 0},
		"a fix that breaks another condition":   {[]rates{{1, 0}, {0, 0.1}}, 0, compare.ChangeRegressed, 1},
		"no fix, beside a condition that hides": {[]rates{{1, 1}, {0, 0}}, 0, compare.ChangeUnchanged, 0},
	} {
		lab := sim.New(1)
		job := newJob(lab, 1, c.trials, c.conditions...)
		result := judged(t, lab, job)
		assert.Equal(t, c.want, result.Verdict, name)
		assert.Equal(t, c.exit, result.ExitCode(), name)
		assert.False(t, job.Budget.Spent(), name)
		if c.trials > 0 {
			assert.Equal(t, 2*c.trials, lab.Trials, name)
		}
		result.Asked.RequireFixed = true
		assert.Equal(t, c.want != compare.ChangeFixed, result.ExitCode() == verdict.ExitBroken, name)
	}
}

func TestBelowTightensTheBound(t *testing.T) {
	lab := sim.New(1)
	job := newJob(lab, 1, 0, rates{1, 0})
	job.Rule.Below = 0.01
	result := judged(t, lab, job)
	assert.Equal(t, compare.ChangeFixed, result.Verdict)
	assert.InDelta(t, 0.00995, result.Contrasts[0].HeadHigh, 0.00005)
}

func TestOtherFailuresOfTheHeadAreNotPasses(t *testing.T) {
	for _, c := range []struct {
		rates
		want compare.Change
	}{
		{rates{1, 1}, compare.ChangeInconclusive},
		{rates{0.2, 1}, compare.ChangeRegressed},
		{rates{1, 0.1}, compare.ChangeImproved},
	} {
		lab := sim.New(1)
		lab.Edit = func(cell *plan.Cell, trial *store.Trial) error {
			if cell.Arm == store.HeadArm && trial.Status == store.Fail {
				trial.Status, trial.Signature = store.Other, "no such file"
			}
			return nil
		}
		result := judged(t, lab, newJob(lab, 1, 0, c.rates))
		assert.Equal(t, c.want, result.Verdict, c.rates)
		assert.Equal(t, []compare.NewSignature{{Text: "no such file", Count: result.Contrasts[0].Head.Other}}, result.NewSignatures)
	}
}

func TestABaseWithOnlyOtherFailuresShowsNoFix(t *testing.T) {
	lab := sim.New(1)
	lab.Edit = func(_ *plan.Cell, trial *store.Trial) error {
		if trial.Status == store.Fail {
			trial.Status = store.Other
		}
		return nil
	}
	job := newJob(lab, 1, 0, rates{1, 0})
	assert.Equal(t, compare.ChangeInconclusive, judged(t, lab, job).Verdict)
	assert.False(t, job.Budget.Spent())
}

func TestSkippingTheTestIsNoFix(t *testing.T) {
	steady, flaky := store.Test{Name: "TestSteady"}, store.Test{Name: "TestTable/flaky", Failed: true}
	for name, c := range map[string]struct {
		base, head []store.Test
		want       compare.Change
		missing    []string
	}{
		"skipped":                   {[]store.Test{steady, flaky}, []store.Test{steady}, compare.ChangeInconclusive, []string{flaky.Name}},
		"the only test is skipped":  {[]store.Test{flaky}, nil, compare.ChangeInconclusive, []string{flaky.Name}},
		"only its parent is left":   {[]store.Test{flaky}, []store.Test{{Name: "TestTable"}}, compare.ChangeInconclusive, []string{flaky.Name}},
		"perhaps renamed":           {[]store.Test{flaky}, []store.Test{steady}, compare.ChangeFixed, []string{flaky.Name}},
		"output names only failure": {[]store.Test{{Name: "TestQuiet", Failed: true, Quiet: true}}, nil, compare.ChangeFixed, nil},
	} {
		lab := sim.New(1)
		lab.Edit = func(cell *plan.Cell, trial *store.Trial) error {
			if trial.Tests = c.head; cell.Arm == store.BaseArm {
				trial.Tests = c.base
			}
			return nil
		}
		job := newJob(lab, 1, 0, rates{1, 0})
		result := judged(t, lab, job)
		assert.Equal(t, c.want, result.Verdict, name)
		assert.Equal(t, c.missing, result.MissingTests, name)
		assert.False(t, job.Budget.Spent(), name)
	}
}

func TestAFixtureThatIsListedOnlyWhenItFailsIsNotASkippedTest(t *testing.T) {
	lab := sim.New(1)
	lab.Edit = func(_ *plan.Cell, trial *store.Trial) error {
		if trial.Tests = []store.Test{{Name: "Suite.test"}}; trial.Status == store.Fail {
			trial.Tests = []store.Test{{Name: "Suite.initializationError", Failed: true}}
		}
		return nil
	}
	result := judged(t, lab, newJob(lab, 1, 0, rates{0.5, 0}))
	assert.Equal(t, compare.ChangeFixed, result.Verdict)
	assert.Empty(t, result.MissingTests)
}

func TestTheArmsTakeTurnsInASeededOrder(t *testing.T) {
	order := func(seed uint64) string {
		arms := ""
		lab := sim.New(1)
		lab.Edit = func(cell *plan.Cell, _ *store.Trial) error {
			arms += cell.Arm[:1]
			return nil
		}
		judged(t, lab, newJob(lab, seed, 100, rates{1, 0}))
		assert.Equal(t, 40, lab.Containers)
		return arms
	}
	first := order(1)
	assert.Regexp(t, `^(bh|hb){100}$`, first)
	assert.Equal(t, first, order(1))
	assert.NotEqual(t, first, order(2))
}

func TestTheBudgetEndsIt(t *testing.T) {
	lab := sim.New(1)
	job := newJob(lab, 1, 0, rates{0, 0})
	job.Budget.Limit, job.Patience = time.Minute, 0
	outOfBudget, err := compare.Run(t.Context(), lab, job)
	require.NoError(t, err)
	assert.True(t, outOfBudget)
	assert.InDelta(t, 60, lab.Elapsed().Seconds(), 1)
}

func TestNothingButErrorsEndsIt(t *testing.T) {
	lab := sim.New(1)
	lab.Edit = func(_ *plan.Cell, trial *store.Trial) error {
		trial.Status = store.Error
		return nil
	}
	_, err := compare.Run(t.Context(), lab, newJob(lab, 1, 0, rates{1, 0}))
	assert.ErrorIs(t, err, compare.ErrOnlyErrors)
}

func breakJob(lab *sim.Lab, seed uint64, trials int, unbroken float64, broken ...float64) compare.Job {
	job := newJob(lab, seed, trials)
	job.Rule.Base = ""
	job.Cells = []*plan.Cell{lab.Cell(store.UnbrokenArm, nil, unbroken)}
	for i, rate := range broken {
		name := string(rune('a' + i))
		job.Rule.Breaks = append(job.Rule.Breaks, store.Break{Patch: name, Arm: name})
		job.Cells = append(job.Cells, lab.Cell(name, nil, rate))
	}
	return job
}

func TestBreaksAreCaughtOrMissed(t *testing.T) {
	for _, trials := range []int{0, 40} {
		lab := sim.New(1)
		result := judged(t, lab, breakJob(lab, 1, trials, 0, 1, 0.3, 0))
		assert.Equal(t, compare.BreakCaught, result.Breaks[0].Verdict)
		assert.Equal(t, compare.BreakCaught, result.Breaks[1].Verdict)
		assert.Equal(t, compare.BreakMissed, result.Breaks[2].Verdict)
		assert.Equal(t, verdict.ExitBroken, result.ExitCode())
	}
}

func TestAControlThatAlwaysFailsCatchesNothing(t *testing.T) {
	lab := sim.New(1)
	result := judged(t, lab, breakJob(lab, 1, 0, 1, 1))
	assert.Equal(t, compare.BreakInconclusive, result.Breaks[0].Verdict)
	assert.Equal(t, verdict.ExitInconclusive, result.ExitCode())
}

func TestABreakWhoseFailuresMissMatchIsNotMissed(t *testing.T) {
	lab := sim.New(1)
	lab.Edit = func(_ *plan.Cell, trial *store.Trial) error {
		if trial.Status == store.Fail {
			trial.Status = store.Other
		}
		return nil
	}
	assert.Equal(t, compare.BreakInconclusive, judged(t, lab, breakJob(lab, 1, 0, 0, 1)).Breaks[0].Verdict)
}

func TestOnlyTheTestsThatTheBreakMadeFailAreNamed(t *testing.T) {
	lab := sim.New(1)
	lab.Edit = func(cell *plan.Cell, trial *store.Trial) error {
		trial.Tests = []store.Test{
			{Name: "TestAlwaysRed", Failed: true}, {Name: "TestFlaky", Failed: trial.Status == store.Fail},
			{Name: "TestGuard", Failed: cell.Arm != store.UnbrokenArm}, {Name: "TestGreen"},
			{Name: "TestRare", Failed: cell.Arm != store.UnbrokenArm && trial.Round == 1},
		}
		trial.Status = store.Fail
		return nil
	}
	result := judged(t, lab, breakJob(lab, 1, 0, 0.3, 0.3))
	require.Len(t, result.Breaks[0].CaughtBy, 1)
	assert.Equal(t, "TestGuard", *result.Breaks[0].CaughtBy[0].Test)
	assert.Equal(t, []string{"TestRare"}, result.Breaks[0].AlsoFailed)
	assert.Equal(t, verdict.ExitHeld, result.ExitCode())
}

func caughtShare(t *testing.T, unbroken, broken float64, runs int) float64 {
	t.Helper()
	caught := 0.0
	for seed := range uint64(runs) {
		lab := sim.New(seed)
		if judged(t, lab, breakJob(lab, seed, 0, unbroken, broken)).Breaks[0].Verdict == compare.BreakCaught {
			caught++
		}
	}
	t.Logf("unbroken %g, broken %g: caught %.1f%%", unbroken, broken, 100*caught/float64(runs))
	return caught / float64(runs)
}

func TestAFlakyTestSeldomPassesForAGuard(t *testing.T) {
	assert.LessOrEqual(t, caughtShare(t, 0.3, 0.3, 200), 0.05)
}
