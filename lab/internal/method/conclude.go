package method

import (
	"errors"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/origin"
)

// Conclude closes a run with the error, if any, that its method ended in, and judges it from disk.
func Conclude(e *experiment.Experiment, cause error, cacheDir string) (*verdict.Result, error) {
	run, unsaved := e.Finish(cause)
	if run == nil {
		return nil, unsaved
	}
	unsaved = errors.Join(unsaved, origin.Remember(cacheDir, run))
	result, err := Judge(run.Dir)
	if err != nil && e.Ending == store.Faulted {
		return nil, cause
	} else if err != nil {
		return nil, err
	}
	e.Vault.Reveal(&result.Stored.Manifest)
	if unsaved != nil {
		e.Note("racelab: " + unsaved.Error())
		result.Exit = verdict.Worst(result.Exit, verdict.ExitLabFault)
	}
	if e.Ending == store.Faulted && cause != nil {
		e.Note("racelab: " + cause.Error())
	}
	if fault.IsInput(cause) {
		result.Exit = verdict.Worst(result.Exit, verdict.ExitBadInput)
	}
	return result, nil
}
