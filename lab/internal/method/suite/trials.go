package suite

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// The stages of a suite's own cells. Those that confirm a failure have none.
const (
	stageSurvey   = "survey"
	stageScreen   = "screen"
	stageOrder    = "order"
	stageAccepted = "accepted"
	stageCaller   = "caller"
	stageConfirm  = ""
)

// holds apply together.
type holds []wire.Hold

func (hs holds) with(others []wire.Hold) string { return wire.FormatHolds(slices.Concat(hs, others)) }

// total is the longest that they can delay a trial.
func (hs holds) total() (total time.Duration) {
	for _, hold := range hs {
		total = max(total, hold.Allowance())
	}
	return total
}

// run gives a block's trials without the lab's errors. It gives fewer once the budget is spent, and
// none where the engine allows no holds.
func (h *hunter) run(ctx context.Context, block plan.Block) ([]experiment.Result, error) {
	limited, cancel := h.budget.Context(ctx)
	defer cancel()
	results, err := h.lab.Trials(limited, block)
	// Those that look for a caller are made to run out of time.
	if under := block.Cell.Condition; !strings.HasPrefix(block.Cell.Stage, stageCaller) {
		for _, result := range results {
			// A watched trial may have a hold of no length, which only makes calls show.
			h.witness(result.Trial, under.Tests(), block.Watch || len(under.Holds()) == len(h.Search.Base.Holds()))
		}
	}
	results = slices.DeleteFunc(results, func(r experiment.Result) bool { return r.Status == store.Error })
	h.trials.Add(int64(len(results)))
	if refusal, is := errors.AsType[*experiment.Fault](err); is && refusal.Kind == wire.CannotHold {
		h.noHolds.Store(&refusal.Message)
		return nil, nil
	}
	if limited.Err() != nil {
		return results, ctx.Err()
	}
	return results, err
}

// once gives nil for a trial that did not end.
func (h *hunter) once(ctx context.Context, block plan.Block) (*experiment.Result, error) {
	block.Count = 1
	results, err := h.run(ctx, block)
	if len(results) == 0 {
		return nil, err
	}
	return &results[0], err
}

// heldCell does not let a hang cost the whole time limit, but lets a test's own deadlines speak first.
func (h *hunter) heldCell(stage string, tests []string, hs holds, typicalMS float64) *plan.Cell {
	const patience = 5 * time.Second
	cell := h.cell(stage, tests, hs)
	return cell.WithTimeout((min(cell.Timeout(), 5*duration(typicalMS)+patience) + hs.total()).Round(time.Second))
}

func duration(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// sideBySide works on several items at once, on the same cores, for as long as a budget lasts. The
// trials are each other's load, so what fails in them is only a suspect.
func sideBySide[T any](ctx context.Context, h *hunter, within experiment.Budget, items []T, work func(context.Context, T) error) error {
	h.lab.ShareCores(true)
	defer h.lab.ShareCores(false)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(h.width())
	for i, item := range items {
		group.Go(func() error {
			if i > 0 && within.Spent() || ctx.Err() != nil {
				return ctx.Err()
			}
			return work(ctx, item)
		})
	}
	return group.Wait()
}

func (h *hunter) width() int { return hunt.Width(h.Search.Subject, h.Search.Base, h.lab.Host().CPUs) }

// failureIn gives the first wanted failure of a test or its subtests. In a trial of that test alone, any failure is its own.
func (h *hunter) failureIn(trial *experiment.Result, t *test, alone bool) (failure.Failure, bool) {
	if trial == nil || trial.Status != store.Fail {
		return failure.Failure{}, false
	}
	name, wanted := testkind.ResultName(t.Name), h.wanted(t)
	for _, f := range trial.Failures() {
		if f.Test == "" && alone {
			f.Test = name
		}
		if within(f.Test, name) && wanted(f) {
			return f, true
		}
	}
	return failure.Failure{}, false
}

// confirm runs fresh trials of a control and then of a cell, with the cores to themselves. It is for
// conditions that are known to work, so it takes few trials, and asks nearly all to fail.
func (h *hunter) confirm(ctx context.Context, t *test, cell, control *plan.Cell) (f Failure, err error) {
	const trials, significant = 8, 0.005
	count := min(cmp.Or(h.Search.Trials, trials), trials)
	measure := func(cell *plan.Cell) (score store.Score) {
		results, failed := h.run(ctx, plan.Block{Cell: cell, Count: count})
		err = errors.Join(err, failed)
		for _, result := range results {
			score.Trials++
			// Running out of time under a hold may be mere slowness, which only a search can tell from a hang.
			if seen, failed := h.failureIn(&result, t, false); failed && !result.TimedOut {
				score.Failures++
				f.SetFailure(seen)
			}
		}
		return score
	}
	f.Control, f.Under = measure(control), measure(cell)
	f.Cell, f.ControlCell, f.Condition, f.Holds = cell.ID, control.ID, cell.Condition.String(), cell.Condition.Holds()
	f.Confirmed = f.Under.Failures > 0 && f.Control.Trials > 0 &&
		stats.FisherGreater(f.Under.Failures, f.Under.Trials, f.Control.Failures, f.Control.Trials) <= significant
	return f, err
}
