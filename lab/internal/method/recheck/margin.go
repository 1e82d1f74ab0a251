package recheck

import (
	"context"
	"math"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// LongestWait is how far holds are stretched in search of a longer wait. It passes the common five seconds.
	LongestWait = 6 * time.Second
	// shortestHold is about as short as a sleep can be.
	shortestHold = 100 * time.Microsecond
	// precision is the ratio within which a margin is found.
	precision = 1.1
	stage     = "recheck"
)

// Longest is the length of a recipe, and 0 without holds.
func Longest(holds []wire.Hold) time.Duration {
	return lo.Max(lo.Map(holds, func(h wire.Hold, _ int) time.Duration { return h.For }))
}

// Margin scales a cell's holds, and gives the shortest length up to a limit at which most trials have
// the failure. It is nil where the limit is not enough, or the budget ends.
func Margin(ctx context.Context, e *experiment.Experiment, cell *plan.Cell, limit time.Duration, budget experiment.Budget, has func(store.Trial) bool) (ms *float64, err error) {
	fails := func(length time.Duration) (failed bool) {
		// Against a long hold the machine's own delays are small, and one trial tells.
		votes := lo.Ternary(length < time.Second, 3, 1)
		if err == nil {
			failed, err = Fails(ctx, e, cell, scaled(cell.Condition, length), votes, budget, has)
		}
		return failed
	}
	if !fails(limit) {
		return nil, err
	}
	passing, failing := limit/4, limit
	for passing >= shortestHold && fails(passing) {
		passing, failing = passing/4, passing
	}
	for passing >= shortestHold && float64(failing) > precision*float64(passing) {
		if middle := time.Duration(math.Sqrt(float64(passing) * float64(failing))).Round(time.Microsecond); fails(middle) {
			failing = middle
		} else {
			passing = middle
		}
	}
	if err != nil || budget.Spent() {
		return nil, err
	}
	return new(store.Milliseconds(failing)), nil
}

// scaled keeps the holds in proportion, with the longest at length.
func scaled(under condition.Condition, length time.Duration) condition.Condition {
	holds := under.Holds()
	factor := float64(length) / float64(Longest(holds))
	for i, hold := range holds {
		if hold.For > 0 {
			holds[i].For = max(time.Duration(factor*float64(hold.For)).Round(time.Microsecond), time.Microsecond)
			holds[i].Total = max(hold.Allowance(), length*time.Duration(len(holds)))
		}
	}
	return under.With(condition.Hold, wire.FormatHolds(holds))
}

// Fails runs a cell's revision under another condition, and reports whether so many trials had the failure before as many lacked it.
func Fails(ctx context.Context, e *experiment.Experiment, cell *plan.Cell, under condition.Condition, votes int, budget experiment.Budget, has func(store.Trial) bool) (bool, error) {
	probe := paired.Cell(cell.Subject, cell.Arm, under).InStage(stage)
	with, without := 0, 0
	for with < votes && without < votes && !budget.Spent() {
		err := e.Play(ctx, experiment.Round{
			Groups: []experiment.Group{{Cells: []*plan.Cell{probe}, Trials: votes - max(with, without)}}, Budget: budget, KeepContainers: true,
			Each: func(_ *plan.Cell, result experiment.Result) {
				if has(result.Trial) {
					with++
				} else if result.Status != store.Error {
					without++
				}
			},
		})
		if err != nil {
			return false, err
		}
	}
	return with >= votes, nil
}
