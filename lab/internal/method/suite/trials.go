package suite

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/vary/pins"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// The stages of a suite's own cells.
const (
	stageSurvey   = "survey"
	stageOrder    = "order"
	stageAccepted = "accepted"
	stageCaller   = "caller"
	stageAgain    = "again"
	stageFormer   = "former" // all tests of the base
)

// holds apply together.
type holds []wire.Hold

// total is the longest that they can delay a trial.
func (hs holds) total() (total time.Duration) {
	for _, hold := range hs {
		total = max(total, hold.Allowance())
	}
	return total
}

// A single is one trial that the suite asks for itself.
type single struct {
	stage        string
	tests        []string // none for all
	under        search.Candidate
	watch, trace bool
	limit        time.Duration // zero for the command's own
	subject      *plan.Subject // nil for the hunt's
}

// holding is a candidate that has only holds.
func holding(hs holds) (c search.Candidate) {
	for _, hold := range hs {
		c = c.Plus(place.Delay{Place: &place.Place{Hold: hold}, For: hold.For})
	}
	return c
}

// once gives nil for a trial that did not end, or that ended in an error of the lab.
func (h *hunter) once(ctx context.Context, s single) (*experiment.Result, error) {
	options := h.optionsFor(s.tests)
	options.Stage, options.Subject = h.stage(s.stage), cmp.Or(s.subject, options.Subject)
	runner := hunt.NewRunner(ctx, h.lab, options)
	trial := runner.Stored(search.Request{Candidate: s.under, Watch: s.watch, Trace: s.trace}, s.limit)
	answer, err := runner.Close()
	if h.count(answer); trial == nil {
		return nil, err
	}
	// Those that look for a caller are made to run out of time. A watched trial's hold only makes calls show.
	if s.stage != stageCaller && s.stage != stageFormer {
		h.witness(trial.Trial, s.tests, s.watch || len(s.under.Changes) == 0)
	}
	return lo.Ternary(trial.Status == store.Error, nil, &trial.Result), err
}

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
		if _, isWanted := f.First(wanted); isWanted && within(f.Test, name) {
			return true
		}
	}
	return false
}

// optionsFor asks for a search of some tests, in the time that is left.
func (h *hunter) optionsFor(tests []string) hunt.Options {
	options := h.Search
	options.Base, options.Budget = h.conditionOf(tests), max(h.budget.Left(), time.Nanosecond)
	options.Listed = tests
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

// given is a change that the suite knows of itself: another test's holds, the tests that run before, or a recipe's axes.
type given struct {
	holds holds
	axes  condition.Condition
	words string
}

func (g given) Words() string { return g.words }

func (g given) Apply(s *search.Setting) {
	s.Holds, s.Delay = append(s.Holds, g.holds...), s.Delay+g.holds.total()
	maps.Copy(s.Axes, g.axes)
}

func (g given) candidate() search.Candidate { return search.Candidate{Changes: []search.Change{g}} }

// recipeOf is what a failure's recipe adds to the command, without its choice of tests.
func (h *hunter) recipeOf(f Failure) (search.Candidate, error) {
	c := holding(f.Holds)
	for _, p := range f.Pins {
		c = c.Plus(pins.Change{Pin: p})
	}
	if f.Unprovoked {
		return c, nil
	}
	text, err := bounded.ReadFile(filepath.Join(h.lab.Dir(), f.Recipe), bounded.Patch)
	if err != nil {
		return c, err
	}
	recipe, err := scenario.Parse(f.Recipe, text)
	if err != nil {
		return c, err
	}
	axes, err := hunt.StartingCondition(recipe.Matrix)
	axes = lo.OmitBy(axes.Without(condition.Hold, condition.Pin, condition.Test), func(axis condition.Axis, value string) bool { return h.Search.Base[axis] == value })
	if len(axes) > 0 {
		c = c.Plus(given{axes: axes})
	}
	return c, err
}

// confirm is for a change that is likely to fail a test, so it takes few trials. It gives nil unless it does.
func (h *hunter) confirm(ctx context.Context, t *test, c search.Candidate) (*Failure, error) {
	const trials = 8
	options := h.optionsFor([]string{t.selection})
	options.Trials, options.Prefix = min(cmp.Or(options.Trials, trials), trials), t.prefix()
	options.Want = func(f failure.Failure) bool { return t.has(f.Test) && h.wanted(t)(f) }
	typical := wire.Duration(t.MS)
	if len(c.Setting().Axes.Tests()) > 0 {
		typical = h.suiteTime()
	}
	answer, err := hunt.Confirm(ctx, h.lab, options, c, typical)
	if h.count(answer); len(answer.Findings) == 0 {
		return nil, err
	}
	return &Failure{Finding: answer.Findings[0]}, err
}
