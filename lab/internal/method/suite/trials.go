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
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// The stages of a suite's own cells.
const (
	stageSurvey   = "survey"
	stageOrder    = "order"
	stageAccepted = "accepted"
	stageCaller   = "caller"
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

func duration(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// sideBySide works on several items at once, on the same cores, for as long as a budget lasts. The
// trials are each other's load, so what fails in them is only a suspect.
func sideBySide[T any](ctx context.Context, h *hunter, within experiment.Budget, items []T, work func(context.Context, T) error) error {
	defer h.lab.ShareCores()()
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

// failedIn looks for a wanted failure of a test or its subtests. In a trial of that test alone, any failure is its own.
func (h *hunter) failedIn(trial *experiment.Result, t *test, alone bool) bool {
	if trial == nil || trial.Status != store.Fail {
		return false
	}
	name, wanted := testkind.ResultName(t.Name), h.wanted(t)
	for _, f := range trial.Failures() {
		if f.Test == "" && alone {
			f.Test = name
		}
		if within(f.Test, name) && wanted(f) {
			return true
		}
	}
	return false
}

// optionsFor asks for a search of some tests, in the time that is left.
func (h *hunter) optionsFor(tests []string) hunt.Options {
	options := h.Search
	options.Base, options.Budget = h.conditionOf(tests, nil), max(h.budget.Left(), time.Nanosecond)
	options.Observe = func(trial store.Trial, plain bool) { h.witness(trial, tests, plain) }
	return options
}

// count takes note of a search's effort.
func (h *hunter) count(answer *hunt.Hunt) {
	h.trials.Add(int64(answer.Coverage.Trials))
	if answer.Coverage.NoHolds != "" {
		h.noHolds.Store(&answer.Coverage.NoHolds)
	}
}

// given is a change that the suite knows of itself: another test's holds, or the tests that run before.
type given struct {
	holds holds
	tests []string
	words string
}

func (g given) Words() string { return g.words }

func (g given) Apply(s *search.Setting) {
	if s.Holds, s.Delay = append(s.Holds, g.holds...), g.holds.total(); len(g.tests) > 0 {
		s.Axes[condition.Test] = condition.TestList(g.tests...)
	}
}

// confirm is for a change that is likely to fail a test, so it takes few trials. It gives nil unless it does.
func (h *hunter) confirm(ctx context.Context, t *test, change given) (*Failure, error) {
	const trials = 8
	options := h.optionsFor([]string{t.selection})
	options.Trials, options.Prefix = min(cmp.Or(options.Trials, trials), trials), t.prefix()
	options.Want = func(f failure.Failure) bool { return t.has(f.Test) && h.wanted(t)(f) }
	typical := duration(t.MS)
	if len(change.tests) > 0 {
		typical = h.suiteTime()
	}
	answer, err := hunt.Confirm(ctx, h.lab, options, search.Candidate{Changes: []search.Change{change}}, typical)
	if h.count(answer); len(answer.Findings) == 0 {
		return nil, err
	}
	return &Failure{Finding: answer.Findings[0]}, err
}
