package experiment

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// OutcomeLost is the outcome of a trial whose container, or the connection to it, went away.
const OutcomeLost = summary.OutcomeLost

const maxLostInRow = 3

var errGivenUp = fmt.Errorf("given up after losing %d containers in a row", maxLostInRow)

// sink is where one call's trials go.
type sink struct {
	each    func(*plan.Cell, Result) bool
	stopped atomic.Bool
	cpu     atomic.Int64 // the CPU time of its blocks
}

// Run runs the blocks in order, several at once where jobs and cores allow. It calls each, which may be
// nil, with one trial at a time, after storing it. Once each returns false, no further trial is stored.
// A cell that keeps losing its container is given up and named in the manifest; the others go on.
// Any other error of a block is a *CellError.
func (e *Experiment) Run(ctx context.Context, blocks []plan.Block, each func(*plan.Cell, Result) bool) error {
	return e.run(ctx, blocks, e.Jobs, each)
}

func (e *Experiment) run(ctx context.Context, blocks []plan.Block, jobs int, each func(*plan.Cell, Result) bool) error {
	sink := &sink{each: each}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(jobs, 1))
	for _, block := range blocks {
		if groupCtx.Err() != nil || sink.stopped.Load() {
			break
		}
		// Waiting for cores here keeps the blocks in their order.
		cpuset, release := e.cores.take(block.Cell.Condition.Cores())
		run := func() error {
			defer release()
			switch err := e.runBlock(groupCtx, block, cpuset, sink); {
			case errors.Is(err, errGivenUp):
				return e.AddFault(err.Error())
			case err != nil:
				return &CellError{block.Cell, err}
			}
			return nil
		}
		if jobs > 1 {
			group.Go(run)
		} else if err := run(); err != nil {
			group.Go(func() error { return err })
			break
		}
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return ctx.Err()
}

// Trials runs one block, and returns the trials that ended. Callers whose blocks would share a core take turns.
func (e *Experiment) Trials(ctx context.Context, block plan.Block) ([]Result, error) {
	cpuset, release := e.cores.take(block.Cell.Condition.Cores())
	defer release()
	var results []Result
	sink := &sink{each: func(_ *plan.Cell, result Result) bool {
		results = append(results, result)
		return true
	}}
	err := e.runBlock(ctx, block, cpuset, sink)
	for i := range results {
		results[i].CPU = time.Duration(sink.cpu.Load()) / time.Duration(len(results))
	}
	return results, err
}

// ShareCores lets blocks run at once on the same cores, until it is undone. The caller then sees to it that measurements have room.
func (e *Experiment) ShareCores() (undo func()) {
	e.cores.share(1)
	return func() { e.cores.share(-1) }
}

// stretch is the part of a block that one container runs: all of it, unless the container is lost.
type stretch struct {
	plan.Block
	state     *cellState
	sink      *sink
	number    int // of the stored block
	next      int // trial
	end       int // one past the last trial
	container *container
	private   privacy.Values
}

func (e *Experiment) runBlock(ctx context.Context, block plan.Block, cpuset []int, sink *sink) error {
	cell := block.Cell
	if err := errors.Join(ctx.Err(), fitsEngine(cell.Condition, e.Host().CPUs)); err != nil {
		return err
	}
	state, err := e.stateFor(block)
	if err != nil {
		return err
	}
	e.mu.Lock()
	s := &stretch{Block: block, state: state, sink: sink, next: state.lastTrial + 1, end: state.lastTrial + 1 + block.Count}
	state.lastTrial += block.Count
	e.mu.Unlock()
	s.private = privacy.NewValues(cell.Subject.Scenario.PrivateEnv)

	for s.next < s.end && !sink.stopped.Load() {
		e.mu.Lock()
		givenUp := state.lostInRow >= maxLostInRow
		e.lastBlock++
		s.number = e.lastBlock
		e.mu.Unlock()
		if givenUp {
			return fmt.Errorf("%s: %w", cell.ID, errGivenUp)
		}
		if s.container, err = e.containerFor(ctx, block, cpuset); err != nil {
			return s.private.HideInError(err)
		}
		if err := e.runStretch(ctx, s); err != nil {
			return s.private.HideInError(err)
		}
	}
	return nil
}

// stateFor numbers all unstored trials as one cell's, so that $TRIAL goes on changing.
func (e *Experiment) stateFor(block plan.Block) (*cellState, error) {
	if block.Unstored {
		return &e.unstored, nil
	}
	return e.enroll(block.Cell)
}

// runStretch leaves the container idle or closed. A lost container costs one trial, which is stored as an error.
func (e *Experiment) runStretch(ctx context.Context, s *stretch) error {
	s.Count = s.end - s.next
	var unsaved error
	failed, sharedCores := false, e.cores.watch()
	done, err := s.container.Run(ctx, s.Block, s.next, func(result Result) bool {
		if failed = failed || result.Status != store.Pass; unsaved == nil {
			unsaved = e.report(s, result)
		}
		return unsaved == nil && !s.sink.stopped.Load()
	})
	if unsaved != nil {
		err = unsaved
	} else if err == nil {
		s.sink.cpu.Add(int64(lo.FromPtr(done.Usage.OwnWork)))
		e.mu.Lock()
		s.state.cpu += lo.FromPtr(done.Usage.OwnWork)
		e.mu.Unlock()
		if sharedCores() {
			done.Usage.OtherWork = nil // the container cannot tell the host's work from that of the blocks beside it
		}
		if !s.Unstored {
			err = e.records.Block(store.Block{Number: s.number, Cell: s.Cell.ID, Container: s.container.number, Usage: done.Usage})
		}
	}
	if err == nil && !done.Spent && (!s.NotAfterFailure || !failed) {
		closeAll(e.idle.put(s.container))
		return nil
	}
	s.container.Close()
	lost, isLost := errors.AsType[*LostError](err)
	if !isLost {
		return err
	}
	if s.next == s.end {
		return nil
	}
	return e.report(s, Result{Trial: store.Trial{Status: store.Error, Outcome: OutcomeLost, Signature: lost.Why}})
}

// report stores a trial, without its private values, before anyone hears of it.
func (e *Experiment) report(s *stretch, result Result) error {
	e.reporting.Lock()
	defer e.reporting.Unlock()
	if s.sink.stopped.Load() {
		return nil
	}
	result.Cell, result.Number, result.Round = s.Cell.ID, s.next, s.Round
	result.Block, result.Container = s.number, s.container.number
	result.AtMS = wire.Milliseconds(e.backend.Now().Sub(e.started).Round(time.Millisecond))
	result.RewriteText(s.private.HideInName)
	s.next++
	e.mu.Lock()
	if s.state.lostInRow++; result.Outcome != OutcomeLost {
		s.state.lostInRow = 0
	}
	e.mu.Unlock()
	if !s.Unstored {
		if err := e.store(s, &result); err != nil {
			return err
		}
	}
	e.CountTrial(result.Status == store.Fail)
	if s.sink.each != nil && !s.sink.each(s.Cell, result) {
		s.sink.stopped.Store(true)
	}
	return nil
}

func (e *Experiment) store(s *stretch, result *Result) error {
	if result.Status != store.Pass && len(result.Text) > 0 && s.state.examples.want(summary.SignatureOf(result.Trial).Key()) {
		var err error
		if result.Output, err = e.records.Output(excerpt([]byte(s.private.Hide(string(result.Text))))); err != nil {
			return err
		}
	}
	if err := e.records.Trial(result.Trial); err != nil {
		return err
	}
	e.Tally.Add(result.Trial)
	return nil
}
