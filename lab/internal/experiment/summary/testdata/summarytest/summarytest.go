// Package summarytest writes made-up runs to disk, for the tests of whatever reads runs.
package summarytest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// Run is a run being written. It has one container, with two cores and half a CPU.
type Run struct {
	*store.Writer
	t      testing.TB
	blocks int
	trials map[string]int
	atMS   float64
}

// New starts a run.
func New(t testing.TB, manifest store.Manifest) *Run {
	t.Helper()
	if manifest.Kind == "" {
		manifest.Kind = store.KindRun
	}
	w, err := store.Create(t.TempDir(), "made-up", manifest)
	require.NoError(t, err)
	require.NoError(t, w.Container(store.Container{
		Number: 1, Image: "racelab/tmux", ImageID: "sha256:0123456789abcdef",
		Observed: wire.Observed{Tmux: "tmux 3.7c", CPUs: new(0.5), CPUSet: []int{0, 1}},
	}))
	return &Run{Writer: w, t: t, trials: map[string]int{}}
}

// Cell makes a cell that may do anything, with a limit of 30 s.
func Cell(scenario, arm string, c condition.Condition) store.Cell {
	return store.Cell{
		ID: scenario + "/" + arm + "/" + c.String(), Scenario: scenario, Arm: arm, StepsFrom: arm, Condition: c,
		Expect: condition.Expect{Kind: condition.Any}, TimeoutMS: 30_000,
	}
}

// Trials makes trials of 10 ms, of which the first so many fail.
func Trials(failures, trials int) []store.Trial {
	list := make([]store.Trial, trials)
	for i := range list {
		list[i] = store.Trial{Status: store.Pass, Outcome: "pass", MS: 10}
		if i < failures {
			list[i] = store.Trial{Status: store.Fail, Outcome: "stale", Signature: "pane runs bash", MS: 10}
		}
	}
	return list
}

// Add stores a cell and one quiet block of its trials.
func (r *Run) Add(cell store.Cell, trials ...store.Trial) *Run {
	r.t.Helper()
	return r.AddUsing(cell, wire.Usage{Wall: time.Second}, trials...)
}

// AddUsing stores a cell and one block of its trials.
func (r *Run) AddUsing(cell store.Cell, usage wire.Usage, trials ...store.Trial) *Run {
	r.t.Helper()
	require.NoError(r.t, r.Cell(cell))
	r.blocks++
	for _, trial := range trials {
		r.trials[cell.ID]++
		r.atMS += trial.MS
		trial.Cell, trial.Number, trial.Block, trial.Container, trial.AtMS = cell.ID, r.trials[cell.ID], r.blocks, 1, r.atMS
		if err := r.Trial(trial); err != nil {
			r.t.Fatal(err)
		}
	}
	require.NoError(r.t, r.Block(store.Block{Number: r.blocks, Cell: cell.ID, Container: 1, Usage: usage}))
	return r
}

// End closes the run and reads it back. An empty ending is that of a run that was killed.
func (r *Run) End(ending store.Ending) *store.Run {
	r.t.Helper()
	require.NoError(r.t, r.Close(ending))
	run, err := store.Open(r.Dir())
	require.NoError(r.t, err)
	return run
}

// Judge summarises and judges a run.
func Judge(t testing.TB, run *store.Run) *verdict.Result {
	t.Helper()
	result, err := method.Judge(run.Dir)
	require.NoError(t, err)
	return result
}
