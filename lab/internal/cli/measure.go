package cli

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store/privacy"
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
	e := experiment.New(backend, experiment.Options{
		Out: flags.out, Jobs: flags.jobs, AtOnce: min(3*backend.Host().CPUs, 12), Seed: flags.seed, Version: version(), Command: a.args,
		Vault: privacy.Vault{CacheDir: a.cacheDir}, Notes: a.errOut,
	})
	return method.Conclude(e, run(e), a.cacheDir)
}

func (a *app) note(text string) { fmt.Fprintln(a.errOut, text) }
