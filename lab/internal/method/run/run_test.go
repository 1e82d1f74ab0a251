package run

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func planned(t *testing.T, text string) *Plan {
	t.Helper()
	written, err := scenario.Parse("race.yaml", []byte("command: [x]\n"+text))
	require.NoError(t, err)
	p, err := Of([]*scenario.Scenario{written}, shard.Shard{})
	require.NoError(t, err)
	return p
}

// judged runs trials of one second, of which every fourth fails.
func judged(t *testing.T, p *Plan, limits Limits) *verdict.Result {
	t.Helper()
	return judgedWith(t, p, limits, func(r sim.Request) experiment.Result { return sim.FailIf(r.Number%4 == 0) })
}

func judgedWith(t *testing.T, p *Plan, limits Limits, trial func(sim.Request) experiment.Result) *verdict.Result {
	t.Helper()
	lab := sim.New(1)
	lab.TrialTime, lab.ContainerTime = time.Second, 0
	lab.Script = func(r sim.Request) (experiment.Result, error) { return trial(r), nil }
	lab.Build = func(made *plan.Subject, _ plan.Source) error {
		made.Stored.Files = ""
		return nil
	}
	e := experiment.New(lab, experiment.Options{Out: t.TempDir()})
	stored, err := e.Finish(p.Run(t.Context(), e, limits))
	require.NoError(t, err)
	result, err := verdict.Of(stored, Judge)
	require.NoError(t, err)
	return result
}

func TestARunEndsWithItsPlanItsBudgetOrItsFirstFailure(t *testing.T) {
	for _, c := range []struct {
		limits Limits
		trials int
		ending store.Ending
	}{
		{Limits{}, 20, store.Finished},
		{Limits{FailFast: true}, 4, store.FailedFast},
		{Limits{Budget: 7 * time.Second}, 7, store.OutOfBudget},
		{Limits{Budget: 20 * time.Second}, 20, store.Finished},
		{Limits{Budget: 50 * time.Second, OpenEnded: true}, 50, store.OutOfBudget},
	} {
		result := judged(t, planned(t, ""), c.limits)
		assert.Equal(t, c.trials, result.Cells[0].Trials, c.limits)
		assert.Equal(t, c.ending, result.Stored.Manifest.Ending, c.limits)
		assert.Equal(t, c.limits != Limits{}, result.Stored.Manifest.Sequential, c.limits)
	}
}

func TestARepeatRunsWhatWasMeasuredAndKeepsTheEarlierCounts(t *testing.T) {
	earlier := judged(t, planned(t, "trials: 8\nmatrix: {load: [0, 1]}"), Limits{})
	p, err := Again(earlier, 0, []string{"A=1"})
	require.NoError(t, err)
	again := judged(t, p, Limits{})
	require.Len(t, again.Cells, 2)
	assert.Equal(t, 8, again.Cells[1].Trials)
	require.Len(t, again.Stored.Manifest.Subjects, 1)
	assert.Contains(t, again.Stored.Manifest.Subjects[0].AsRun, "A=1")

	var counts store.Repeat
	require.NoError(t, again.Stored.ReadFile(store.RepeatFile, &counts))
	assert.Equal(t, store.RepeatedCell{ID: earlier.Cells[0].ID, Trials: 8, Failures: 2}, counts.Cells[0])
	assert.Empty(t, counts.Hosts[0].Name)
}

func TestACellWhoseLimitIsNotAppliedIsLeftOutAndTheRestRun(t *testing.T) {
	lab := sim.New(1)
	lab.Started = func(c *sim.Container) { c.Observed.CPUs = nil }
	e := experiment.New(lab, experiment.Options{Out: t.TempDir()})
	stored, err := e.Finish(planned(t, "matrix: {cpus: [none, 0.5], load: [0, 1]}").Run(t.Context(), e, Limits{}))
	require.NoError(t, err)
	result, err := verdict.Of(stored, Judge)
	require.NoError(t, err)
	for _, cell := range result.Cells {
		assert.Equal(t, map[string]int{"none": 20, "0.5": 0}[cell.Condition[condition.CPUs]], cell.Trials, cell.ID)
	}
	require.Len(t, result.Faults, 1)
	assert.Contains(t, result.Faults[0], "left out: the engine did not apply a limit: asked for --cpus 0.5")
	assert.Equal(t, verdict.ExitLabFault, result.Exit)

	e = experiment.New(lab, experiment.Options{Out: t.TempDir()})
	require.ErrorContains(t, planned(t, "cpus: 0.5").Run(t.Context(), e, Limits{}), "has no quota", "with no other cell")
}

func TestARunUnderARecipeNeedsItsSubtest(t *testing.T) {
	recipe := filepath.Join(t.TempDir(), "recipe.yaml")
	text := "format: 1\nabout: TestB/row fails when a write is late\nmatrix: {test: TestB}\ncommand: [go, test, .]\n"
	require.NoError(t, os.WriteFile(recipe, []byte(text), 0o644))
	whole, other := sim.Passed("TestB"), sim.Passed("TestB/other")
	for name, c := range map[string]struct {
		trial experiment.Result
		exit  int
	}{
		"it passes":  {sim.Ran(whole, other, sim.Passed("TestB/row")), verdict.ExitOK},
		"it skips":   {sim.Ran(whole, other, sim.Skipped("TestB/row", "flaky")), verdict.ExitInconclusive},
		"it is gone": {sim.Ran(whole, other), verdict.ExitInconclusive},
	} {
		under, err := scenario.Override{Under: recipe}.Apply("", scenario.ForCommand([]string{"go", "test", "."}))
		require.NoError(t, err)
		p, err := Of(under, shard.Shard{})
		require.NoError(t, err)
		assert.Equal(t, c.exit, judgedWith(t, p, Limits{}, func(sim.Request) experiment.Result { return c.trial }).Exit, name)
	}
}
