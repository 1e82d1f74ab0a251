package recheck

import (
	"context"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// LongestWait is how far holds are stretched in search of a longer wait. It passes the common five seconds.
	LongestWait = 6 * time.Second
	stage       = "recheck"
)

// Longest is the length of a recipe, and 0 without holds.
func Longest(holds []wire.Hold) time.Duration {
	return lo.Max(lo.Map(holds, func(h wire.Hold, _ int) time.Duration { return h.For }))
}

// Margin scales a cell's holds, and gives the shortest length up to a limit at which most trials have
// the failure. It is nil where the limit is not enough, or the budget ends.
func Margin(ctx context.Context, e *experiment.Experiment, cell *plan.Cell, limit time.Duration, budget experiment.Budget, has func(store.Trial) bool) (ms *float64, err error) {
	probe := func(length time.Duration, trials int) (seen store.Score) {
		if err == nil {
			seen, err = Tally(ctx, e, cell, scaled(cell.Condition, length), trials, budget, has)
		}
		return seen
	}
	if seen, decided := measure.Vote(limit, probe); !decided || seen.Rate() < 0.5 {
		return nil, err
	}
	margin, _ := measure.Margin(limit, probe)
	if err != nil || margin == 0 {
		return nil, err
	}
	return new(wire.Milliseconds(margin)), nil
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

// Tally runs a cell's revision under another condition, and counts the trials that have the failure.
func Tally(ctx context.Context, e *experiment.Experiment, cell *plan.Cell, under condition.Condition, trials int, budget experiment.Budget, has func(store.Trial) bool) (seen store.Score, err error) {
	probe := paired.Cell(cell.Subject, cell.Arm, under).InStage(stage)
	for seen.Trials < trials && !budget.Spent() && err == nil {
		err = e.Play(ctx, experiment.Round{
			Groups: []experiment.Group{{Cells: []*plan.Cell{probe}, Trials: trials - seen.Trials}}, Budget: budget, KeepContainers: true,
			Each: func(_ *plan.Cell, result experiment.Result) {
				if has(result.Trial) {
					seen.Count(store.Fail)
				} else if result.Status != store.Error {
					seen.Count(store.Pass)
				}
			},
		})
	}
	return seen, err
}
