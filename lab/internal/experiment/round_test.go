package experiment_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestCellsTakeTurnsAndEachRoundHasItsOwnContainers(t *testing.T) {
	lab := sim.New(1)
	e := experiment.New(lab, experiment.Options{})
	good, bad := lab.Cell("good", nil, 0), lab.Cell("bad", nil, 1)
	lead := 0
	round := experiment.Round{Groups: []experiment.Group{{Cells: []*plan.Cell{good, bad}, Trials: 9}}, Turn: 2}
	round.Each = func(*plan.Cell, experiment.Result) {
		lead = max(lead, e.Tally.Score(good.ID).Trials-e.Tally.Score(bad.ID).Trials, e.Tally.Score(bad.ID).Trials-e.Tally.Score(good.ID).Trials)
	}
	require.NoError(t, e.Play(t.Context(), round))
	require.NoError(t, e.Play(t.Context(), round))
	assert.Equal(t, 2, lead)
	assert.Equal(t, store.Score{Trials: 9, Failures: 9}, e.Tally.Cell(bad.ID).Round(2).Score)
	assert.Equal(t, store.Score{Trials: 18}, e.Tally.Score(good.ID))
	assert.Equal(t, [2]int{4, 0}, [2]int{lab.Containers, lab.Open})
}

func TestARoundEndsWithItsBudgetAndAPartWithTheWhole(t *testing.T) {
	lab := sim.New(1)
	lab.TrialTime, lab.ContainerTime = time.Second, 0
	e := experiment.New(lab, experiment.Options{})
	whole := e.Budget(10 * time.Second)
	groups := []experiment.Group{{Cells: []*plan.Cell{lab.Cell("a", nil, 0)}, Trials: 100}}
	require.NoError(t, e.Play(t.Context(), experiment.Round{Groups: groups, Budget: whole.Part(7 * time.Second)}))
	assert.Equal(t, 7, lab.Trials)
	require.NoError(t, e.Play(t.Context(), experiment.Round{Groups: groups, Budget: whole.Part(7 * time.Second)}))
	assert.Equal(t, 10, lab.Trials)
	assert.True(t, whole.Spent())
	assert.LessOrEqual(t, whole.Part(0).Left(), time.Nanosecond, "a part of nothing is not unlimited")
	assert.False(t, experiment.Budget{}.Spent())
}

func TestRoundsOfNothingButErrorsAreGivenUp(t *testing.T) {
	lab := sim.New(1)
	lab.Script = func(sim.Request) (experiment.Result, error) {
		return experiment.Result{Trial: store.Trial{Status: store.Error}}, nil
	}
	e := experiment.New(lab, experiment.Options{})
	round := experiment.Round{Groups: []experiment.Group{{Cells: []*plan.Cell{lab.Cell("a", nil, 0)}, Trials: 2}}}
	for range 3 {
		require.NoError(t, e.Play(t.Context(), round))
	}
	require.ErrorIs(t, e.Play(t.Context(), round), experiment.ErrOnlyErrors)
}

func TestTwoBuildsCannotShareACell(t *testing.T) {
	f := setUp(t, sim.New(1), 1, "")
	patched, err := f.Make(t.Context(), f.cells[0].Subject.Scenario, plan.Source{Patch: "fix.patch"})
	require.NoError(t, err)
	twin := plan.NewCell(patched, f.cells[0].Arm, nil)
	require.ErrorContains(t, f.Prepare(t.Context(), f.cells[0], twin), "two different builds")
	require.NoError(t, f.Prepare(t.Context(), twin.As("patched")))
	run, _ := f.stored(t)
	assert.Len(t, run.Manifest.Subjects, 2)
}

func TestARunThatFailsIsKeptOnlyIfItHasATrial(t *testing.T) {
	cause := errors.New("no disk")
	f := setUp(t, sim.New(1), 1, "")
	run, err := f.Finish(cause)
	require.ErrorIs(t, err, cause)
	assert.Nil(t, run)
	assert.NoDirExists(t, f.Dir())

	f = setUp(t, sim.New(1), 1, "")
	require.NoError(t, f.runAll(t))
	run, err = f.Finish(cause)
	require.NoError(t, err)
	assert.Equal(t, store.Faulted, run.Manifest.Ending)
	assert.Equal(t, []string{"no disk"}, run.Manifest.Faults)
}
