package suite

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/reduce"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/testorder"
)

// trialsTogether is how many trials of all tests there must be time for, to run them together.
const trialsTogether = 6

// together runs some tests in one trial, in a new container, since they may meet through its files.
// No tests means all.
func (h *hunter) together(ctx context.Context, tests []string, hs holds) (*experiment.Result, error) {
	cell := h.cell(stageOrder, tests)
	h.lab.Retire(cell)
	return h.once(ctx, single{stage: stageOrder, tests: tests, under: holding(hs), limit: h.limitTogether() + hs.total()})
}

func (h *hunter) limitTogether() time.Duration {
	return max(h.cell(stageOrder, nil).Timeout(), 2*h.suiteTime().Round(time.Second))
}

// suiteTime is about how long all tests take, those of other shards too.
func (h *hunter) suiteTime() time.Duration {
	timed := lo.Filter(h.tests, func(t *test, _ int) bool { return t.MS > 0 })
	return wire.Duration(lo.MeanBy(timed, func(t *test) float64 { return t.MS })) * time.Duration(len(h.listed))
}

// wholeTrial runs the command as it was given, once in a hunt.
func (h *hunter) wholeTrial(ctx context.Context) (trial *experiment.Result, err error) {
	if h.whole == nil {
		h.whole, err = h.together(ctx, nil, nil)
	}
	return h.whole, err
}

func passedIn(trial *experiment.Result, t *test) bool {
	if trial == nil {
		return false
	}
	own := lo.Filter(trial.Tests, func(result store.Test, _ int) bool { return t.has(result.Name) })
	return len(own) > 0 && !slices.ContainsFunc(own, func(result store.Test) bool { return result.Failed })
}

// huntTogether looks for tests that fail only after another: as they are, and with the goroutines
// that each leaves behind made late.
func (h *hunter) huntTogether(ctx context.Context) error {
	const late = 20 * time.Millisecond
	if h.answer.apart() == 0 || h.budget.Spent() || h.whole == nil && trialsTogether*h.suiteTime() > h.budget.Left() {
		return nil
	}
	h.notef("running the tests together")
	trial, err := h.wholeTrial(ctx)
	if err == nil {
		err = h.blameEarlierTests(ctx, trial, nil)
	}
	starts := wire.Hold{At: wire.Site{File: "*"}, Kind: wire.KindStart, For: min(late, h.Search.MaxHold), Total: 4 * h.Search.MaxHold}
	if table := h.Search.Subject.Statements; err == nil && table != nil && slices.ContainsFunc(table.Statements, func(s wire.Statement) bool { return s.Kind.Has(starts.Kind) }) {
		if trial, err = h.together(ctx, nil, holds{starts}); err == nil {
			err = h.blameEarlierTests(ctx, trial, holds{starts})
		}
	}
	if err == nil && trial != nil && !h.Search.Subject.HasLines() {
		err = h.glanceTogether(ctx)
	}
	if err != nil || trial == nil || h.budget.Spent() {
		return err
	}
	for _, t := range h.tests {
		if t.isApart() {
			t.Together = true
			err = errors.Join(err, h.remember(t))
		}
	}
	return errors.Join(err, h.save())
}

// blameEarlierTests explains the tests that failed in a trial of all, and that nothing is known to break.
func (h *hunter) blameEarlierTests(ctx context.Context, trial *experiment.Result, hs holds) error {
	for _, t := range h.tests {
		if !h.failedIn(trial, t, false) || slices.Contains([]State{Broken, Unfit, LeftOut}, t.State) || h.budget.Spent() {
			continue
		}
		h.notef("%s failed among the other tests; looking for the one that it follows", t.Name)
		after, repeats, err := h.fewestBefore(ctx, t, hs)
		switch {
		case err != nil:
		case t.State == Unchanged && !slices.ContainsFunc(h.tests, func(other *test) bool { return other.State != Unchanged && slices.Contains(after, other.Name) }):
			if repeats && len(hs) == 0 {
				err = h.compareWhole(ctx, t, trial)
			}
			if !h.budget.Spent() {
				t.forget()
			}
		case !repeats: // it stays on the test's record
		case len(hs) > 0 || len(after) == 0:
			t.suspicion = &suspicion{holds: hs, after: after}
			err = h.visit(ctx, t, 0)
		default:
			err = h.confirmOrder(ctx, t, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fewestBefore halves the tests that run before one, for as long as it still fails after them.
func (h *hunter) fewestBefore(ctx context.Context, t *test, hs holds) (before []string, repeats bool, err error) {
	failsAfter := func(tests []string) bool {
		if err != nil {
			return false
		}
		var trial *experiment.Result
		trial, err = h.together(ctx, append(slices.Clone(tests), t.selection), hs)
		return h.failedIn(trial, t, false)
	}
	if failsAfter(nil) {
		return nil, true, err
	}
	// A test that calls t.Parallel also runs after those that are listed later.
	before = lo.Without(h.listed, t.Name)
	if earlier := h.listed[:slices.Index(h.listed, t.Name)]; len(earlier) > 0 && failsAfter(earlier) {
		before = earlier
	} else if h.isPytest() || !failsAfter(before) {
		return nil, false, err
	}
	for len(before) > 1 {
		if half := len(before) / 2; failsAfter(before[half:]) {
			before = before[half:]
		} else if failsAfter(before[:half]) {
			before = before[:half]
		} else {
			break
		}
	}
	return before, true, err
}

func (h *hunter) confirmOrder(ctx context.Context, t *test, after []string) error {
	order := condition.Condition{condition.Test: condition.TestList(append(slices.Clone(after), t.selection)...)}
	f, err := h.confirm(ctx, t, given{axes: order, words: "when it runs after " + page.Some(after, 3, ", ")}.candidate())
	if err != nil {
		return err
	}
	if f == nil {
		t.suspicion = &suspicion{after: after}
		return h.visit(ctx, t, 0)
	}
	f.After, f.Kind, f.Tests = after, testorder.Kind, append(slices.Clone(after), t.selection)
	return h.adopt(ctx, t, *f)
}

// confirmNeed is for a test that fails alone. If it needs some to run before it, any other order is a recipe.
func (h *hunter) confirmNeed(ctx context.Context, t *test) (_ *Failure, err error) {
	const mostTried, mostNeeded, trials = 40, 6, 8
	passesAfter := func(tests []string) bool {
		trial, failed := h.together(ctx, append(slices.Clone(tests), t.selection), nil)
		err = errors.Join(err, failed)
		return passedIn(trial, t)
	}
	needed := reduce.Fewest(h.listed[:slices.Index(h.listed, t.Name)], 2, mostTried, func(lists [][]string) int {
		return slices.IndexFunc(lists, passesAfter)
	})
	if len(needed) == 0 || len(needed) > mostNeeded || !passesAfter(needed) || err != nil {
		return nil, err
	}
	options := h.optionsFor(append(slices.Clone(needed), t.selection))
	options.Listed, options.Observe, options.Trials, options.Prefix = []string{t.selection}, nil, trials, t.prefix()
	options.Want = func(f failure.Failure) bool { return t.has(f.Test) && h.wanted(t)(f) }
	c := search.Candidate{Changes: []search.Change{testorder.Before(t.selection, needed)}}
	answer, err := hunt.Confirm(ctx, h.lab, options, c, h.suiteTime())
	if h.count(answer); len(answer.Findings) == 0 {
		return nil, err
	}
	return &Failure{Finding: answer.Findings[0]}, err
}
