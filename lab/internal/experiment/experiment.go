// Package experiment owns the life of a run: it prepares cells, runs their trials on a Backend, tallies
// and stores each as it ends, keeps the time, and closes the run. A method only chooses the trials.
//
// A method calls Begin once, and may Make and Prepare further subjects at any time. It may hand the
// Experiment to another method, with a Budget of that method's own.
package experiment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/progress"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// Options are what every method's run has in common.
type Options struct {
	Out  string // the directory of runs; "" stores nothing, which suits a simulation
	Jobs int
	// AtOnce is how many containers may start together, or run trials that mostly sleep. A simulation repeats itself only with 0.
	AtOnce  int
	Seed    uint64
	Version string
	Command []string
	Vault   privacy.Vault // keeps the values of --env out of the manifest
	Notes   io.Writer     // for notes and progress; nil is silent
}

// Experiment is one run.
type Experiment struct {
	Options
	*progress.Log
	// Tally has every trial of the run, those from before a Resume too. Read it while no trial runs, or from each.
	Tally Tally
	// Random is seeded by Seed. It is not safe for concurrent use.
	Random *rand.Rand
	// Ending is stored if the run ends without an error. A method that stops short says so here.
	Ending store.Ending

	backend Backend
	records recorder
	started time.Time
	cores   *cores
	idle    pool
	pauses  pauses
	origins sync.Map // *plan.Subject to *origin

	// reporting makes storing a trial and telling the caller one step, across all jobs.
	reporting sync.Mutex

	mu            sync.Mutex
	cells         map[string]*cellState
	unstored      cellState
	subjects      map[string]bool // those stored, by id
	lastRound     int
	lastBlock     int
	lastContainer int
}

// cellState is what is remembered of a cell between its blocks.
type cellState struct {
	subject      string // "" for a cell from before a Resume
	lastTrial    int
	lostInRow    int           // containers lost since its last whole trial
	barrenRounds int           // rounds in a row with nothing but errors
	cpu          time.Duration // of its trials
	examples     examples
}

// New makes an experiment that has stored nothing yet.
func New(backend Backend, options Options) *Experiment {
	return &Experiment{
		Options: options, Log: progress.New(options.Notes, backend.Now), Random: rand.New(rand.NewPCG(options.Seed, 0)), Ending: store.Finished,
		backend: backend, records: discard{}, started: backend.Now(), cores: newCores(backend.Host().CPUs),
		cells: map[string]*cellState{}, subjects: map[string]bool{},
	}
}

// Host describes the machine that the trials run on.
func (e *Experiment) Host() store.Host { return e.backend.Host() }

// NewRandom gives a generator that is seeded by the run's. It may be called from any goroutine.
func (e *Experiment) NewRandom() *rand.Rand {
	e.mu.Lock()
	defer e.mu.Unlock()
	return rand.New(rand.NewPCG(e.Random.Uint64(), e.Random.Uint64()))
}

// Begin creates the run's directory. Subjects that come later are stored with their first cell.
func (e *Experiment) Begin(kind store.Kind, name string, subjects ...*plan.Subject) error {
	e.started = e.backend.Now()
	if e.Out == "" {
		return nil
	}
	manifest := store.Manifest{
		Kind: kind, Version: e.Version, Command: privacy.StoredCommand(e.Command), Seed: e.Seed, Started: e.started.UTC(),
		Hosts: []store.Host{e.Host()}, Subjects: []store.Subject{},
	}
	for _, made := range subjects {
		sealed, err := e.Vault.Seal(made.Stored)
		if err != nil {
			return err
		}
		manifest.Subjects = append(manifest.Subjects, sealed)
	}
	writer, err := store.Create(e.Out, name, manifest)
	if err == nil {
		e.records = writer
	}
	return err
}

// Resume stands in for Begin. It goes on with a stored run, from its numbers and with its seed.
func (e *Experiment) Resume(dir string) error {
	writer, err := store.Resume(dir)
	if err != nil {
		return err
	}
	e.records = writer
	run, err := store.Open(dir)
	if err != nil {
		return err
	}
	e.started, e.Seed = run.Manifest.Started, run.Manifest.Seed
	e.Random = rand.New(rand.NewPCG(e.Seed, uint64(len(run.Blocks))))
	for _, cell := range run.Cells {
		e.cells[cell.ID] = &cellState{}
	}
	for _, container := range run.Containers {
		e.lastContainer = max(e.lastContainer, container.Number)
	}
	for _, block := range run.Blocks {
		e.lastBlock = max(e.lastBlock, block.Number)
	}
	return run.Trials(func(trial store.Trial) error {
		state := e.cells[trial.Cell]
		state.lastTrial = max(state.lastTrial, trial.Number)
		e.lastBlock, e.lastRound = max(e.lastBlock, trial.Block), max(e.lastRound, trial.Round)
		e.Tally.Add(trial)
		return nil
	})
}

// Dir is the run's directory, or "" where nothing is stored.
func (e *Experiment) Dir() string { return e.records.Dir() }

// Update changes the run's manifest.
func (e *Experiment) Update(change func(*store.Manifest)) error { return e.records.Update(change) }

// Save stores a method's own JSON file in the run's directory.
func (e *Experiment) Save(name string, content any) error {
	if e.Dir() == "" {
		return nil
	}
	return store.WriteFile(filepath.Join(e.Dir(), name), content)
}

// AddFault stores, once, something that the lab could not do. The run goes on, and ends as a fault of the lab.
func (e *Experiment) AddFault(text string) error {
	return e.Update(func(m *store.Manifest) {
		if !slices.Contains(m.Faults, text) {
			m.Faults = append(m.Faults, text)
		}
	})
}

// Prepare builds what the cells need and stores them, so that a report lists them even if the run stops early.
func (e *Experiment) Prepare(ctx context.Context, cells ...*plan.Cell) error {
	for _, cell := range cells {
		if err := fitsEngine(cell.Condition, e.Host().CPUs); err != nil {
			return err
		}
	}
	if err := e.buildImages(ctx, cells); err != nil {
		return err
	}
	for _, cell := range cells {
		if err := e.backend.Prepare(ctx, cell); err != nil {
			return hideIn(err, cell.Subject.Scenario)
		}
		if _, err := e.enroll(cell); err != nil {
			return err
		}
	}
	return nil
}

// buildImages prepares one cell of each image side by side, since a build spends much of its time on one core
// or on the network.
func (e *Experiment) buildImages(ctx context.Context, cells []*plan.Cell) error {
	firsts := lo.UniqBy(cells, func(c *plan.Cell) [2]string { return [2]string{c.Scenario, c.Condition.ImageKey()} })
	if len(firsts) < 2 {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(e.Host().CPUs, 4))
	for _, cell := range firsts {
		group.Go(func() error { return hideIn(e.backend.Prepare(ctx, cell), cell.Subject.Scenario) })
	}
	return group.Wait()
}

// hideIn takes a scenario's private values out of an error, which may be stored or shown in a CI log.
func hideIn(err error, written *scenario.Scenario) error {
	if err == nil {
		return nil
	}
	return privacy.NewValues(written.PrivateEnv).HideInError(err)
}

// enroll stores a cell, and its subject, the first time that it is seen.
func (e *Experiment) enroll(cell *plan.Cell) (*cellState, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	subject := cell.Subject.Stored
	if state := e.cells[cell.ID]; state != nil {
		if state.subject != "" && state.subject != subject.ID {
			return nil, fmt.Errorf("two different builds are both called %s, and their trials would be counted together", cell.ID)
		}
		return state, nil
	}
	if !e.subjects[subject.ID] {
		sealed, err := e.Vault.Seal(subject)
		if err != nil {
			return nil, err
		}
		if err := e.Update(func(m *store.Manifest) {
			if !slices.ContainsFunc(m.Subjects, func(s store.Subject) bool { return s.ID == subject.ID }) {
				m.Subjects = append(m.Subjects, sealed)
			}
		}); err != nil {
			return nil, err
		}
		e.subjects[subject.ID] = true
	}
	if err := e.records.Cell(cell.Cell); err != nil {
		return nil, err
	}
	e.cells[cell.ID] = &cellState{subject: subject.ID}
	return e.cells[cell.ID], nil
}

// Finish removes the containers, and closes the run with the error, if any, that its method ended in.
// It gives the run as stored, and any error in closing it. A run that failed before its first trial
// would only stand in the way as the latest, so it is removed, and there is only the cause to give.
func (e *Experiment) Finish(cause error) (*store.Run, error) {
	e.RetireAll()
	if e.Dir() == "" {
		return nil, cause
	}
	var unsaved error
	switch {
	case errors.Is(cause, context.Canceled):
		e.Ending = store.Interrupted
	case cause != nil:
		e.Ending, unsaved = store.Faulted, e.AddFault(cause.Error())
	}
	if err := e.records.Close(e.Ending); unsaved == nil {
		unsaved = err
	}
	run, err := store.Open(e.Dir())
	switch {
	case err != nil && e.Ending == store.Faulted:
		return nil, cause
	case err != nil:
		return nil, err
	case e.Ending == store.Faulted && !run.HasTrials():
		return nil, errors.Join(cause, os.RemoveAll(run.Dir))
	}
	return run, unsaved
}
