package method_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestHowAMethodEndsDecidesTheExitCode(t *testing.T) {
	conclude := func(trials int, cause error) (*verdict.Result, error) {
		backend := sim.New(1)
		e := experiment.New(backend, experiment.Options{Out: t.TempDir()})
		cell := backend.Cell("fixed", nil, 0)
		require.NoError(t, e.Begin(store.KindRun, "race"))
		_, err := e.Trials(t.Context(), plan.Block{Cell: cell, Count: trials})
		require.NoError(t, err)
		return method.Conclude(e, cause, t.TempDir())
	}
	lost := errors.New("the engine went away")
	for cause, exit := range map[error]int{
		nil: verdict.ExitOK, context.Canceled: verdict.ExitInterrupted, lost: verdict.ExitLabFault, fault.Inputf("no such test"): verdict.ExitBadInput,
	} {
		result, err := conclude(3, cause)
		require.NoError(t, err)
		assert.Equal(t, exit, result.Exit, cause)
	}
	_, err := conclude(0, lost)
	assert.ErrorIs(t, err, lost, "without a trial there is only the cause")
}
