package cli

import (
	"context"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// bench serves the commands that do not call measure yet.
type bench struct {
	app                   *app
	flags                 *trialFlags
	seed                  uint64
	engine, maker, runner *experiment.Experiment
	writer                *store.Writer
	ending                store.Ending
	close                 func()
}

func (a *app) openBench(ctx context.Context, flags *trialFlags) (*bench, error) {
	e, closeBackend, err := a.open(ctx, flags)
	if err != nil {
		return nil, err
	}
	return &bench{app: a, flags: flags, seed: e.Seed, engine: e, maker: e, runner: e, ending: store.Finished, close: closeBackend}, nil
}

func (b *bench) begin(kind store.Kind, name string, subjects ...*plan.Subject) error {
	err := b.runner.Begin(kind, name, subjects...)
	b.writer = b.runner.Writer()
	return err
}

func (b *bench) note(text string) { b.app.note(text) }

func (b *bench) finish(cause error) error {
	result, err := b.judge(cause)
	if err != nil {
		return err
	}
	return b.app.conclude(result, b.flags.json)
}

func (b *bench) judge(cause error) (*verdict.Result, error) {
	b.runner.Ending = b.ending
	return b.app.judge(b.runner, cause)
}
