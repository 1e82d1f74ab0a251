package experiment_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

type fixture struct {
	*experiment.Experiment
	cells []*plan.Cell
}

func setUp(t *testing.T, lab *sim.Backend, jobs int, scenario string) fixture {
	t.Helper()
	subject, err := plan.Load(store.Subject{ID: "s", Name: "race", AsRun: "format: 1\nname: race\ncommand: [x]\n" + scenario})
	require.NoError(t, err)
	f := fixture{Experiment: experiment.New(lab, experiment.Options{Out: t.TempDir(), Jobs: jobs})}
	f.cells, err = plan.Cells(subject)
	require.NoError(t, err)
	require.NoError(t, f.Begin(store.KindRun, "race"))
	return f
}

func (f fixture) runAll(t *testing.T) error {
	return f.Run(t.Context(), plan.Blocks(f.cells, nil, 1), nil)
}

func (f fixture) stored(t *testing.T) (*store.Run, []store.Trial) {
	t.Helper()
	run, err := store.Open(f.Dir())
	require.NoError(t, err)
	var trials []store.Trial
	require.NoError(t, run.Trials(func(trial store.Trial) error {
		trials = append(trials, trial)
		return nil
	}))
	return run, trials
}

// scripted passes every trial for which the script gives no error.
func scripted(script func(sim.Request) error) *sim.Backend {
	lab := sim.New(1)
	lab.Script = func(r sim.Request) (experiment.Result, error) { return experiment.Result{}, script(r) }
	return lab
}

func losing(when func(sim.Request) bool) *sim.Backend {
	return scripted(func(r sim.Request) error {
		if when(r) {
			return &experiment.LostError{Why: "it was killed"}
		}
		return nil
	})
}

// firstTwoMeet gives a function whose first two calls can only end if they run at the same time.
func firstTwoMeet() func() {
	var meeting sync.WaitGroup
	var arrived atomic.Int32
	meeting.Add(2)
	return func() {
		if arrived.Add(1) <= 2 {
			meeting.Done()
			meeting.Wait()
		}
	}
}

func statuses(trials []store.Trial) (all []store.Status) {
	for _, trial := range trials {
		all = append(all, trial.Status)
	}
	return all
}

func TestCellsThatDifferOnlyInLoadShareAContainer(t *testing.T) {
	lab := sim.New(1)
	f := setUp(t, lab, 1, "trials: 10\nmatrix: {cpus: [none, 0.5], load: [0, 4]}")
	require.NoError(t, f.runAll(t))
	run, trials := f.stored(t)
	assert.Len(t, trials, 40)
	assert.Len(t, run.Containers, 2)
	assert.Len(t, run.Blocks, 8)
	assert.Len(t, run.Manifest.Subjects, 1)

	f.Retire(f.cells[0])
	assert.Equal(t, 1, lab.Open)
	f.RetireAll()
	assert.Zero(t, lab.Open)
}

func TestALimitThatWasNotAppliedStopsTheRun(t *testing.T) {
	for matrix, want := range map[string]string{
		"cpus: 0.5": "asked for --cpus 0.5, and the container has no quota",
		"cores: 1":  "the container may run on [0 1]",
		"cores: 3":  "needs more CPUs than the engine's 2",
		"cpus: 2.5": "more than the engine's 2 CPUs",
	} {
		lab := sim.New(1)
		lab.Started = func(c *sim.Container) { c.Observed.CPUs, c.Observed.CPUSet = nil, []int{0, 1} }
		f := setUp(t, lab, 1, "matrix: {"+matrix+"}")
		require.ErrorContains(t, f.runAll(t), want)
		_, trials := f.stored(t)
		assert.Empty(t, trials)
		assert.Zero(t, lab.Open)
	}
}

func TestALostContainerCostsOneTrialAsAnErrorAndTheRunGoesOn(t *testing.T) {
	lab := losing(func(r sim.Request) bool { return r.Number == 2 })
	f := setUp(t, lab, 1, "trials: 4")
	require.NoError(t, f.runAll(t))
	_, trials := f.stored(t)
	require.Equal(t, []store.Status{store.Pass, store.Error, store.Pass, store.Pass}, statuses(trials))
	assert.Equal(t, "it was killed", trials[1].Signature)
	assert.Equal(t, 2, trials[2].Container)
}

func TestACellThatAlwaysLosesItsContainerIsGivenUpAndOthersGoOn(t *testing.T) {
	lab := losing(func(r sim.Request) bool { return r.Cell.Condition.Load() > 0 })
	f := setUp(t, lab, 1, "trials: 20\nmatrix: {load: [0, 1]}")
	require.NoError(t, f.runAll(t))
	run, trials := f.stored(t)
	assert.Len(t, trials, 23)
	assert.Equal(t, []string{"race/command/load=1: given up after losing 3 containers in a row"}, run.Manifest.Faults)
}

func TestNoTrialIsStoredAfterTheCallerStops(t *testing.T) {
	f := setUp(t, sim.New(1), 1, "trials: 100")
	require.NoError(t, f.Run(t.Context(), plan.Blocks(f.cells, nil, 1), func(_ *plan.Cell, result experiment.Result) bool {
		_, trials := f.stored(t)
		assert.Len(t, trials, result.Number, "a trial is on disk before it is reported")
		return result.Number < 3
	}))
	_, trials := f.stored(t)
	assert.Len(t, trials, 3)
}

func TestAnInterruptIsNotALostContainer(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	f := setUp(t, sim.New(1), 1, "trials: 100")
	err := f.Run(ctx, plan.Blocks(f.cells, nil, 1), func(*plan.Cell, experiment.Result) bool {
		interrupt()
		return true
	})
	require.ErrorIs(t, err, context.Canceled)
	_, trials := f.stored(t)
	assert.Equal(t, []store.Status{store.Pass}, statuses(trials))
}

func TestJobsRunAtOnceAndNeverShareACore(t *testing.T) {
	var users [2]atomic.Int32
	var shared atomic.Bool
	meet := firstTwoMeet()
	lab := scripted(func(r sim.Request) error {
		for _, cpu := range r.Container.Observed.CPUSet {
			if users[cpu].Add(1) > 1 {
				shared.Store(true)
			}
			defer users[cpu].Add(-1)
		}
		meet()
		return nil
	})
	f := setUp(t, lab, 4, "trials: 50\nmatrix: {cores: [1, all], load: [0, 4]}")
	blocks := append([]plan.Block{{Cell: f.cells[0], Count: 1}, {Cell: f.cells[1], Count: 1}}, plan.Blocks(f.cells, nil, 1)...)
	require.NoError(t, f.Run(t.Context(), blocks, nil))
	_, trials := f.stored(t)
	assert.Len(t, trials, 202)
	assert.False(t, shared.Load())
}

func TestBlocksThatShareACoreDoNotBlameTheHostForEachOther(t *testing.T) {
	meet := firstTwoMeet()
	lab := scripted(func(sim.Request) error {
		meet()
		return nil
	})
	lab.OtherWork = new(time.Second)
	f := setUp(t, lab, 2, "")
	defer f.ShareCores()()
	block := plan.Block{Cell: f.cells[0], Count: 1}
	require.NoError(t, f.Run(t.Context(), []plan.Block{block, block}, nil))
	require.NoError(t, f.Run(t.Context(), []plan.Block{block}, nil))
	run, _ := f.stored(t)
	require.Len(t, run.Blocks, 3)
	assert.Nil(t, run.Blocks[0].Usage.OtherWork)
	assert.Nil(t, run.Blocks[1].Usage.OtherWork)
	assert.Equal(t, lab.OtherWork, run.Blocks[2].Usage.OtherWork)
}

func TestAResumedRunGoesOnFromItsNumbers(t *testing.T) {
	f := setUp(t, sim.New(1), 1, "trials: 2")
	require.NoError(t, f.runAll(t))
	run, err := f.Finish(context.Canceled)
	require.NoError(t, err)
	assert.Equal(t, store.Interrupted, run.Manifest.Ending)

	f.Experiment = experiment.New(sim.New(1), f.Options)
	require.NoError(t, f.Resume(run.Dir))
	assert.Equal(t, 2, f.Tally.Score(f.cells[0].ID).Trials)
	results, err := f.Trials(t.Context(), plan.Block{Cell: f.cells[0], Count: 1})
	require.NoError(t, err)
	assert.Equal(t, []int{3, 3, 2}, []int{results[0].Number, results[0].Block, results[0].Container})
}

func TestASpentContainerIsReplacedAtNoCost(t *testing.T) {
	for _, spentAfter := range []int{1, 2} { // within a block, and at its end
		lab := scripted(func(r sim.Request) error {
			r.Container.Spent = r.Number == spentAfter
			return nil
		})
		f := setUp(t, lab, 1, "trials: 4")
		require.NoError(t, f.runAll(t))
		_, trials := f.stored(t)
		assert.Equal(t, []store.Status{store.Pass, store.Pass, store.Pass, store.Pass}, statuses(trials))
		assert.Equal(t, 2, lab.Containers)
	}
}

func TestAContainerThatEndedWhileIdleCostsNoTrial(t *testing.T) {
	lab := sim.New(1)
	lab.Started = func(c *sim.Container) { c.Gone = c.Number == 1 }
	f := setUp(t, lab, 1, "trials: 1")
	require.NoError(t, f.runAll(t))
	require.NoError(t, f.runAll(t))
	_, trials := f.stored(t)
	assert.Equal(t, []store.Status{store.Pass, store.Pass}, statuses(trials))
	assert.Equal(t, [2]int{2, 1}, [2]int{lab.Containers, lab.Open})
}

func TestStoredOutputIsBounded(t *testing.T) {
	lab := sim.New(1)
	lab.Script = func(r sim.Request) (experiment.Result, error) {
		result := sim.FailIf(true)
		result.Text = append(make([]byte, 200_000), byte(r.Number))
		return result, nil
	}
	f := setUp(t, lab, 1, "trials: 10")
	require.NoError(t, f.runAll(t))
	files, err := os.ReadDir(filepath.Join(f.Dir(), store.OutputDir))
	require.NoError(t, err)
	require.Len(t, files, 3)
	info, err := files[0].Info()
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(66_000))
}
