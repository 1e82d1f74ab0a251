// Package experiment drives blocks of trials through a Lab, and stores each trial as it ends.
package experiment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/store"
)

// Lab makes containers.
type Lab interface {
	// CPUs is how many the engine has.
	CPUs() int
	// Prepare builds what the cell's containers need.
	Prepare(ctx context.Context, cell *plan.Cell) error
	// Start makes a container for the cell, on the given CPUs or, given none, on all.
	Start(ctx context.Context, cell *plan.Cell, cpuset []int) (*Started, error)
}

// Stream leads to a container's agent. Closing it removes the container.
type Stream interface {
	io.ReadWriteCloser
	// Why says what ended the stream.
	Why(ctx context.Context) string
}

// Started is a new container, whose agent still waits for Setup.
type Started struct {
	Stream Stream
	Setup  wire.Setup
	Made   store.Container
}

// Result is a stored trial, with what is not stored.
type Result struct {
	store.Trial
	Text  []byte // all of its output
	Calls []wire.Call
}

// Fault is the agent's refusal of a setup or a block.
type Fault struct{ wire.Fault }

func (f *Fault) Error() string { return f.Message }

// Runner runs blocks for one run.
type Runner struct {
	lab     Lab
	writer  *store.Writer
	jobs    int
	started time.Time
	cores   *cores
	idle    pool

	// reporting makes storing a trial and telling the caller one step, across all jobs.
	reporting sync.Mutex

	mu            sync.Mutex
	cells         map[string]*cellState
	subjects      map[string]bool
	lastBlock     int
	lastContainer int
}

// cellState is what the runner remembers of a cell between its blocks.
type cellState struct {
	lastTrial int
	lostInRow int // containers lost since its last whole trial
	examples  examples
}

// New makes a runner that appends to the writer's run, after whatever that already holds.
func New(lab Lab, writer *store.Writer, jobs int) (*Runner, error) {
	run, err := store.Open(writer.Dir())
	if err != nil {
		return nil, err
	}
	r := &Runner{
		lab: lab, writer: writer, jobs: max(jobs, 1), started: run.Manifest.Started, cores: newCores(lab.CPUs()),
		cells: map[string]*cellState{}, subjects: map[string]bool{},
	}
	for _, subject := range run.Manifest.Subjects {
		r.subjects[subject.ID] = true
	}
	for _, cell := range run.Cells {
		r.cells[cell.ID] = &cellState{}
	}
	for _, container := range run.Containers {
		r.lastContainer = max(r.lastContainer, container.Number)
	}
	for _, block := range run.Blocks {
		r.lastBlock = max(r.lastBlock, block.Number)
	}
	return r, run.Trials(func(trial store.Trial) error {
		state := r.cells[trial.Cell]
		state.lastTrial = max(state.lastTrial, trial.Number)
		r.lastBlock = max(r.lastBlock, trial.Block)
		return nil
	})
}

// Prepare builds what the cells need and stores them, so that a report lists them even if the run stops early.
func (r *Runner) Prepare(ctx context.Context, cells ...*plan.Cell) error {
	for _, cell := range cells {
		if err := fitsEngine(cell.Condition, r.lab.CPUs()); err != nil {
			return err
		}
	}
	for _, cell := range cells {
		if err := r.lab.Prepare(ctx, cell); err != nil {
			return err
		}
		if _, err := r.enroll(cell); err != nil {
			return err
		}
	}
	return nil
}

// enroll stores a cell, and its subject, the first time that it is seen.
func (r *Runner) enroll(cell *plan.Cell) (*cellState, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state := r.cells[cell.ID]; state != nil {
		return state, nil
	}
	if subject := cell.Subject.Stored; !r.subjects[subject.ID] {
		if err := r.writer.Update(func(m *store.Manifest) {
			if !slices.ContainsFunc(m.Subjects, func(s store.Subject) bool { return s.ID == subject.ID }) {
				m.Subjects = append(m.Subjects, subject)
			}
		}); err != nil {
			return nil, err
		}
		r.subjects[subject.ID] = true
	}
	if err := r.writer.Cell(cell.Cell); err != nil {
		return nil, err
	}
	r.cells[cell.ID] = &cellState{}
	return r.cells[cell.ID], nil
}

// Run runs the blocks in order, several at once where jobs and cores allow. It calls each, which may be
// nil, with one trial at a time, after storing it. Once each returns false, no further trial is stored.
// A cell that keeps losing its container is given up and named in the manifest; the others go on.
func (r *Runner) Run(ctx context.Context, blocks []plan.Block, each func(*plan.Cell, Result) bool) error {
	sink := &sink{each: each}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(r.jobs)
	for _, block := range blocks {
		if groupCtx.Err() != nil || sink.stopped.Load() {
			break
		}
		// Waiting for cores here keeps the blocks in their order.
		seated := make(chan struct{})
		group.Go(func() error {
			cpuset, release := r.cores.take(block.Cell.Condition.Cores())
			defer release()
			close(seated)
			err := r.runBlock(groupCtx, block, cpuset, sink)
			if errors.Is(err, errGivenUp) {
				return r.noteFault(err)
			}
			return err
		})
		<-seated
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return ctx.Err()
}

// Trials runs one block, and returns the trials that ended. Callers whose blocks would share a core take turns.
func (r *Runner) Trials(ctx context.Context, block plan.Block) ([]Result, error) {
	cpuset, release := r.cores.take(block.Cell.Condition.Cores())
	defer release()
	var results []Result
	err := r.runBlock(ctx, block, cpuset, &sink{each: func(_ *plan.Cell, result Result) bool {
		results = append(results, result)
		return true
	}})
	return results, err
}

// ShareCores lets blocks run at once on the same cores. That suits a search, and no measurement.
func (r *Runner) ShareCores(share bool) { r.cores.share(share) }

// Retire removes the cells' idle containers, so that their next block gets a fresh one.
func (r *Runner) Retire(cells ...*plan.Cell) {
	closeAll(r.idle.remove(func(s *session) bool {
		return slices.ContainsFunc(cells, func(cell *plan.Cell) bool { return s.key.kin == kinOf(cell) })
	}))
}

// Close removes every idle container.
func (r *Runner) Close() { closeAll(r.idle.remove(func(*session) bool { return true })) }

func (r *Runner) noteFault(cause error) error {
	if err := r.writer.Update(func(m *store.Manifest) {
		if !slices.Contains(m.Faults, cause.Error()) {
			m.Faults = append(m.Faults, cause.Error())
		}
	}); err != nil {
		return fmt.Errorf("%w; %w", cause, err)
	}
	return nil
}
