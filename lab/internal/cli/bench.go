package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// bench is the equipment of a command that runs trials.
type bench struct {
	app    *app
	flags  *trialFlags
	seed   uint64
	engine *engine.Engine
	maker  *prepare.Maker
	rig    *docker.Rig

	// These exist once the run has begun.
	writer *store.Writer
	runner *experiment.Runner
	// ending is stored if the run ends without an error.
	ending store.Ending
}

func (a *app) openBench(ctx context.Context, flags *trialFlags) (*bench, error) {
	if err := flags.check(); err != nil {
		return nil, err
	}
	eng, err := engine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := eng.Watchdog(); err != nil {
		return nil, errors.Join(err, eng.Close())
	}
	b := &bench{app: a, flags: flags, engine: eng, seed: flags.seed, ending: store.Finished}
	if !flags.given("seed") {
		// Short enough to type, and exact as a JSON number.
		b.seed = rand.Uint64N(1_000_000)
	}
	images := image.NewBuilder(eng, a.cacheDir, b.note)
	b.maker = &prepare.Maker{Engine: eng, Images: images, ResultsDir: flags.out, CacheDir: a.cacheDir, Note: b.note}
	b.rig = docker.New(ctx, eng, images, store.OpenArchives(flags.out), a.cacheDir)
	return b, nil
}

// begin creates the run's directory. Subjects that come later are stored with their first cell.
func (b *bench) begin(kind store.Kind, name string, subjects ...*plan.Subject) error {
	manifest := store.Manifest{
		Kind: kind, Version: version(), Command: b.app.args, Seed: b.seed,
		Hosts: []store.Host{b.engine.Host()}, Subjects: []store.Subject{},
	}
	for _, made := range subjects {
		manifest.Subjects = append(manifest.Subjects, made.Stored)
	}
	writer, err := store.Create(b.flags.out, name, manifest)
	if err != nil {
		return err
	}
	return b.attach(writer)
}

// attach goes on with a run that is already open.
func (b *bench) attach(writer *store.Writer) (err error) {
	b.writer = writer
	b.runner, err = experiment.New(b.rig, writer, b.flags.jobs)
	return err
}

func (b *bench) note(text string) { fmt.Fprintln(b.app.errOut, text) }

// finish ends the run, reports what it stored, and gives the command's result.
func (b *bench) finish(cause error) error {
	result, err := b.judge(cause)
	if err != nil {
		return err
	}
	return b.app.conclude(result, b.flags.json)
}

// judge closes the run and judges it from disk. A run that failed before its first trial has only its error to show.
func (b *bench) judge(cause error) (*verdict.Result, error) {
	if b.writer == nil {
		return nil, cause
	}
	if b.runner != nil {
		b.runner.Close()
	}
	faulted := cause != nil && !errors.Is(cause, context.Canceled)
	var unsaved error
	switch {
	case faulted:
		b.ending = store.Faulted
		unsaved = b.writer.Update(func(m *store.Manifest) { m.Faults = append(m.Faults, cause.Error()) })
	case cause != nil:
		b.ending = store.Interrupted
	}
	if err := b.writer.Close(b.ending); unsaved == nil {
		unsaved = err
	}
	result, err := method.Judge(b.writer.Dir())
	if faulted && (err != nil || !result.Stored.HasTrials()) {
		return nil, errors.Join(cause, discardEmpty(b.writer.Dir()))
	}
	if err != nil {
		return nil, err
	}
	if unsaved != nil {
		b.note("racelab: " + unsaved.Error())
		result.Exit = verdict.Worst(result.Exit, verdict.ExitLabFault)
	}
	if faulted {
		b.note("racelab: " + cause.Error())
	}
	if fault.IsInput(cause) {
		result.Exit = verdict.Worst(result.Exit, verdict.ExitBadInput)
	}
	return result, nil
}

func (b *bench) close() {
	if b.runner != nil {
		b.runner.Close()
	}
	if err := b.engine.Close(); err != nil {
		b.note("racelab: could not remove every container: " + err.Error() + "; `racelab clean` tries again")
	}
}
