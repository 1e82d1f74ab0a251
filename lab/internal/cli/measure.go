package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/origin"
)

// measure runs a method, prints its result, and gives its exit code.
func (a *app) measure(ctx context.Context, flags *trialFlags, run func(*experiment.Experiment) error) error {
	result, err := a.conduct(ctx, flags, run)
	if err != nil {
		return err
	}
	return a.conclude(result, flags.format.name)
}

// conduct runs a method on the engine, and judges what it stored.
func (a *app) conduct(ctx context.Context, flags *trialFlags, run func(*experiment.Experiment) error) (*verdict.Result, error) {
	if err := flags.check(); err != nil {
		return nil, err
	}
	backend, err := docker.Open(ctx, flags.out, a.cacheDir, a.note)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err := backend.Close(); err != nil {
			a.note("racelab: could not remove every container: " + err.Error() + "; `racelab clean` tries again")
		}
	}()
	if !flags.given("seed") && flags.seed == 0 {
		// Short enough to type, and exact as a JSON number.
		flags.seed = rand.Uint64N(1_000_000)
	}
	e := experiment.New(backend, experiment.Options{Out: flags.out, Jobs: flags.jobs, Seed: flags.seed, Version: version(), Command: a.args, Notes: a.errOut})
	return a.judge(e, run(e))
}

func (a *app) note(text string) { fmt.Fprintln(a.errOut, text) }

// judge closes the run and judges it from disk.
func (a *app) judge(e *experiment.Experiment, cause error) (*verdict.Result, error) {
	run, unsaved := e.Finish(cause)
	if run == nil {
		return nil, unsaved
	}
	unsaved = errors.Join(unsaved, origin.Remember(a.cacheDir, run))
	result, err := method.Judge(run.Dir)
	if err != nil && e.Ending == store.Faulted {
		return nil, cause
	} else if err != nil {
		return nil, err
	}
	if unsaved != nil {
		a.note("racelab: " + unsaved.Error())
		result.Exit = verdict.Worst(result.Exit, verdict.ExitLabFault)
	}
	if e.Ending == store.Faulted && cause != nil {
		a.note("racelab: " + cause.Error())
	}
	if fault.IsInput(cause) {
		result.Exit = verdict.Worst(result.Exit, verdict.ExitBadInput)
	}
	return result, nil
}
