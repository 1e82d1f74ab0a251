// Package recheck asks whether a revision that passes under a recipe is rid of the failure, or only of
// the recipe. A hold delays one place, and an edit can move the race away from it.
package recheck

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// LeastTime is how long a hunt must have had for its finding nothing to count, unless it tried everything.
const LeastTime = 30 * time.Second

// HoldLost reports whether a hold fired in one cell less than half as often as in a cell that it made fail.
// The first cell's passes then show nothing.
func HoldLost(passing, failing *experiment.CellTally) bool {
	for hold, fired := range failing.Evidence.Held {
		if passing.Trials > 0 && 2*lo.NthOrEmpty(passing.Evidence.Held, hold)*failing.Trials < fired*passing.Trials {
			return true
		}
	}
	return false
}

// Outcome is what a hunt made of a revision that passes under the recipe.
type Outcome string

// The outcomes.
const (
	Gone   Outcome = "gone"
	Found  Outcome = "found"
	Unsure Outcome = "unsure"
)

// Result is one revision's hunt for the failure of another.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Why     string  `json:"why,omitempty"` // it is unsure
	// SameSignature is false where what was found is only in the same test.
	SameSignature bool       `json:"same_signature,omitempty"`
	Hunt          *hunt.Hunt `json:"hunt"`
}

// Job names two cells that have run under one recipe.
type Job struct {
	Failing, Passing *plan.Cell
	// Scenario and Source are what Passing was made from.
	Scenario *scenario.Scenario
	Source   plan.Source
	Prefix   string // of the files that the hunt writes
	Budget   experiment.Budget
}

// Hunt searches the passing revision for the failure of the other.
func Hunt(ctx context.Context, e *experiment.Experiment, job Job) (*Result, error) {
	failure := FailureOf(e.Tally.Cell(job.Failing.ID))
	base, err := job.start(ctx, e, failure)
	if err != nil {
		return nil, err
	}
	subject, err := job.holdable(ctx, e)
	if err != nil {
		return nil, err
	}
	// A plain sleep that was lengthened is no longer than the trial.
	trial := wire.Duration(e.Tally.TrialMS(job.Passing.ID))
	longest := max(hunt.DefaultMaxHold, Longest(job.Failing.Condition.Holds()))
	if HoldLost(e.Tally.Cell(job.Passing.ID), e.Tally.Cell(job.Failing.ID)) {
		longest = max(longest, min(2*trial, LongestWait))
	}
	found, err := hunt.Search(ctx, e, hunt.Options{
		Subject: subject, Arm: job.Passing.StepsFrom, Base: base, MaxHold: longest,
		Budget: job.Budget.Part(max(hunt.DefaultBudget, 100*trial)).Limit,
		Want:   failure.Is, StatementsFirst: isOfStatements(job.Failing.Condition),
		First: job.Failing.Condition.Holds(), NoPatch: true, OneRace: true, Prefix: job.Prefix, Stage: stage + "-confirm",
	})
	if err != nil {
		return nil, err
	}
	return judge(found, failure, job.Failing.Condition), nil
}

// isOfStatements is true of a recipe that needs nothing but late statements. An edit moves such a race to other statements.
func isOfStatements(recipe condition.Condition) bool {
	return len(recipe.Holds()) > 0 && !slices.ContainsFunc(recipe.Holds(), wire.Hold.OnCall) &&
		len(recipe.Pins()) == 0 && recipe.CPUs() == 0 && recipe.Load() == 0
}

// holdable gives the passing revision with its statements, which a recipe without a statement does not ask for.
func (job Job) holdable(ctx context.Context, e *experiment.Experiment) (*plan.Subject, error) {
	made := job.Passing.Subject
	if made.Statements != nil || made.Stored.Files == "" {
		return made, nil
	}
	job.Source.Rewrite, job.Source.Edited = true, true
	hooked, err := e.Make(ctx, job.Scenario, job.Source)
	if err == nil && !hooked.Stored.SameCode(made.Stored) {
		return nil, fault.Inputf("the files changed while they were being measured; run it again")
	}
	return hooked, err
}

// start is the condition that the hunt adds to. It selects the tests that failed, if they fail without the others too.
func (job Job) start(ctx context.Context, e *experiment.Experiment, failure Failure) (condition.Condition, error) {
	base := job.Passing.Condition.Without(condition.Hold, condition.Load, condition.CPUs, condition.Pin).WithPins(lasting(job.Passing.Condition.Pins())...)
	ran := &e.Tally.Cell(job.Passing.ID).Evidence
	if !job.Passing.SelectsResults() || base.Pinned(pin.Order) || len(failure.tests) == 0 || !lo.EveryBy(failure.tests, func(test string) bool { return ran.Test(test).Trials > 0 }) ||
		lo.EveryBy(lo.Keys(ran.Tests), failure.inTest) {
		return base, nil
	}
	tests := condition.TestList(failure.tests...)
	alone, err := Tally(ctx, e, job.Failing, job.Failing.Condition.With(condition.Test, tests), 1, job.Budget, failure.In)
	if alone.Always() {
		base = base.With(condition.Test, tests)
	}
	return base, err
}

func judge(found *hunt.Hunt, failure Failure, recipe condition.Condition) *Result {
	found.Findings = lo.Filter(found.Findings, func(f hunt.Finding, _ int) bool { return failure.Is(f.Failure) })
	seen := slices.ContainsFunc(slices.Concat(found.Unprovoked, found.WatchingBreaks, found.Unrepeated), func(b hunt.Broken) bool {
		return failure.Is(b.Failure)
	})
	r := &Result{Outcome: Unsure, Hunt: found}
	switch covered := found.Coverage; {
	case r.Finding() != nil:
		r.Outcome, r.SameSignature = Found, failure.same(r.Finding().Failure)
	case seen || len(found.Findings) > 0:
		r.Why = "saw the same failure, but could not repeat it"
	case len(found.Gaps) > 0:
		r.Why = "had no evidence: " + found.Gaps[0].Text
	case failure.isHang && len(found.Timeouts) > 0:
		r.Why = "saw trials run out of time, and could not tell whether that is the same hang"
	case covered.OutOfBudget && covered.BudgetMS < wire.Milliseconds(LeastTime):
		r.Why = "had too little of the --budget left"
	case slices.ContainsFunc(covered.PinsLeftOut, recipe.Pinned) && MayMiss(recipe):
		r.Why = "had too little time to vary what the recipe pins"
	case covered.NoHolds != "" && covered.PlacesHeld == 0:
		r.Why = "could hold nothing: " + covered.NoHolds
	default:
		r.Outcome = Gone
	}
	return r
}

// Finding is the confirmed one with the shortest margin, or nil.
func (r *Result) Finding() *hunt.Finding {
	var best *hunt.Finding
	for i, f := range r.Hunt.Findings {
		if f.Confirmed && (best == nil || lo.FromPtr(f.MarginMS) < lo.FromPtr(best.MarginMS)) {
			best = &r.Hunt.Findings[i]
		}
	}
	return best
}

// Sentence says what the hunt of a revision found.
func (r *Result) Sentence(revision string) string {
	switch covered := r.Hunt.Coverage; r.Outcome {
	case Found:
		f := r.Finding()
		return fmt.Sprintf("In %s, %s %s.", revision, cmp.Or(lo.FromPtr(f.Test), "the command"), f.Cause)
	case Gone:
		var causes string
		if len(covered.Causes) > 0 {
			causes = ", and varied " + strings.Join(covered.Causes, ", ")
		}
		return fmt.Sprintf("A hunt of %s did not find the failure again: it tried %d of %s, with holds of up to %s%s.",
			revision, covered.PlacesTried, page.Quantity(covered.Places, "place"), page.Millis(covered.MaxHoldMS), causes)
	}
	return fmt.Sprintf("A hunt of %s %s.", revision, r.Why)
}

// Parts gives the failure that the hunt found, and its recipe.
func (r *Result) Parts(revision string, run *verdict.Result) []page.Part {
	f := r.Finding()
	if f == nil {
		return nil
	}
	recipe := f.Recipe
	// A bundle's report names no directory, since readers have it somewhere else.
	if run.Run == run.Stored.Dir {
		recipe = filepath.Join(run.Run, recipe)
	}
	return []page.Part{page.List{revision + " fails with: " + f.Signature, "Its recipe, for --under: " + recipe}}
}

// lasting keeps the pins that mean the same in every revision. Any other is a seed or names a statement.
func lasting(pins []wire.Pin) []wire.Pin {
	return slices.DeleteFunc(pins, func(p wire.Pin) bool { return p.Kind != pin.Order && p.Kind != pin.DataRace })
}

// MayMiss reports whether a revision can pass under a condition only because its pins now draw other values, or
// fall elsewhere. Unlike a lost hold, that does not show in the trials.
func MayMiss(under condition.Condition) bool { return len(lasting(under.Pins())) < len(under.Pins()) }
