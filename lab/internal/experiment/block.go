package experiment

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/store"
)

// OutcomeLost is the outcome of a trial whose container, or the connection to it, went away.
const OutcomeLost = "container lost"

const maxLostInRow = 3

var errGivenUp = fmt.Errorf("given up after losing %d containers in a row", maxLostInRow)

// sink is where one call's trials go.
type sink struct {
	each    func(*plan.Cell, Result) bool
	stopped atomic.Bool
}

// stretch is the part of a block that one container runs: all of it, unless the container is lost.
type stretch struct {
	plan.Block
	state   *cellState
	judge   *judge
	sink    *sink
	number  int // of the stored block
	next    int // trial
	end     int // one past the last trial
	session *session
	spent   bool // the session's agent has given its container up
}

func (r *Runner) runBlock(ctx context.Context, block plan.Block, cpuset []int, sink *sink) error {
	cell := block.Cell
	if err := errors.Join(ctx.Err(), fitsEngine(cell.Condition, r.lab.CPUs())); err != nil {
		return err
	}
	request, err := block.Request()
	if err != nil {
		return err
	}
	s := &stretch{Block: block, sink: sink}
	if s.judge, err = newJudge(cell.Subject.Scenario); err != nil {
		return err
	}
	if s.state, err = r.enroll(cell); err != nil {
		return err
	}
	r.mu.Lock()
	s.next = s.state.lastTrial + 1
	s.state.lastTrial += block.Count
	s.end = s.next + block.Count
	r.mu.Unlock()

	key := keyOf(block, cpuset)
	for s.next < s.end && !sink.stopped.Load() {
		r.mu.Lock()
		givenUp := s.state.lostInRow >= maxLostInRow
		r.lastBlock++
		s.number = r.lastBlock
		r.mu.Unlock()
		if givenUp {
			return fmt.Errorf("%s: %w", cell.ID, errGivenUp)
		}
		if s.session = r.idle.take(key); s.session == nil {
			if s.session, err = r.startSession(ctx, cell, key, cpuset); err != nil {
				return err
			}
		}
		if err := r.runStretch(ctx, s, request); err != nil {
			return err
		}
	}
	return nil
}

// runStretch leaves the session idle or closed. A lost container costs one trial, which is stored as an error.
func (r *Runner) runStretch(ctx context.Context, s *stretch, request wire.Block) error {
	request.First, request.Count = s.next, s.end-s.next
	err := r.converse(ctx, s, request)
	if err == nil && !s.spent {
		closeAll(r.idle.put(s.session))
		return nil
	}
	s.session.close()
	var lost *lostError
	if !errors.As(err, &lost) {
		return err
	}
	if s.next == s.end {
		return nil
	}
	r.mu.Lock()
	s.state.lostInRow++
	r.mu.Unlock()
	return r.report(s, Result{Trial: store.Trial{Status: store.Error, Outcome: OutcomeLost, Signature: lost.why}})
}

func (r *Runner) converse(ctx context.Context, s *stretch, request wire.Block) error {
	s.session.send(wire.Request{Block: &request})
	toldToStop := false
	for {
		event, err := s.session.receive(ctx, request.Timeout)
		switch {
		case err != nil:
			return err
		case event.Done != nil:
			s.spent = event.Spent
			return r.writer.Block(store.Block{Number: s.number, Cell: s.Cell.ID, Container: s.session.number, Usage: *event.Done})
		case event.Trial != nil:
			result, err := s.judge.trial(*event.Trial)
			if err != nil {
				return err
			}
			if err := r.report(s, result); err != nil {
				return err
			}
		}
		if s.sink.stopped.Load() && !toldToStop {
			s.session.send(wire.Request{Stop: true})
			toldToStop = true
		}
	}
}

// report stores a trial before anyone hears of it.
func (r *Runner) report(s *stretch, result Result) error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	if s.sink.stopped.Load() {
		return nil
	}
	result.Cell, result.Number, result.Round = s.Cell.ID, s.next, s.Round
	result.Block, result.Container = s.number, s.session.number
	result.AtMS = store.Milliseconds(time.Since(r.started).Round(time.Millisecond))
	s.next++
	if result.Outcome != OutcomeLost {
		r.mu.Lock()
		s.state.lostInRow = 0
		r.mu.Unlock()
	}
	if result.Status != store.Pass && len(result.Text) > 0 && s.state.examples.want(result.Signature) {
		var err error
		if result.Output, err = r.writer.Output(excerpt(result.Text)); err != nil {
			return err
		}
	}
	if err := r.writer.Trial(result.Trial); err != nil {
		return err
	}
	if s.sink.each != nil && !s.sink.each(s.Cell, result) {
		s.sink.stopped.Store(true)
	}
	return nil
}
