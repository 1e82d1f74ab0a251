package bisect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// markLostHolds marks the commits at which a hold that fires at the failing end did not fire.
func (b *Bisection) markLostHolds(tally *experiment.Tally) {
	failing := lo.MaxBy([]BisectedCommit{b.Commits[len(b.Commits)-1], b.Commits[0]}, func(a, b BisectedCommit) bool { return a.Rate() > b.Rate() })
	for i, commit := range b.Commits {
		b.Commits[i].HoldLost = commit.Trials > 0 && recheck.HoldLost(tally.Cell(commit.Cell), tally.Cell(failing.Cell))
	}
}

// sides gives the commits on either side of a change that was found, by their index.
func (b *Bisection) sides() (passing, failing int) {
	at := slices.IndexFunc(b.Commits, func(c BisectedCommit) bool { return c.SHA == b.Candidates[0] })
	if b.After.Rate() < b.Before.Rate() {
		return at, at - 1
	}
	return at - 1, at
}

// inDoubt reports whether the commit that was found may only be where the recipe begins or ceases to fit.
func (b *Bisection) inDoubt() bool {
	if b.Outcome != Found || b.Latency != nil {
		return false
	}
	passing, _ := b.sides()
	return b.Commits[passing].HoldLost
}

// recheck hunts the commit that passes next to the change, if its passes show nothing.
func (s *search) recheck(ctx context.Context, standing *Bisection) error {
	if standing.Outcome != Found || standing.Latency != nil {
		return nil
	}
	passing, failing := standing.sides()
	if !standing.inDoubt() && !recheck.MayMiss(s.cells[s.last()].Condition) {
		return nil
	}
	passes, err := s.cell(ctx, passing)
	if err != nil || passes == nil {
		return err
	}
	s.Note("the recipe may not fit " + s.commits[passing].Short() + "; hunting it for the same failure")
	result, err := recheck.Hunt(ctx, s.Experiment, recheck.Job{
		// A commit next to the change may have been placed without a visit of its own.
		Failing: cmp.Or(s.cells[failing], s.cells[lo.Ternary(failing > passing, s.last(), 0)]), Passing: passes,
		Scenario: s.job.Scenario, Source: plan.Source{Revision: s.commits[passing].SHA}, Prefix: s.commits[passing].Short() + "-", Budget: s.budget,
	})
	if err != nil {
		return err
	}
	s.rechecked = result
	return s.save()
}

// heed takes back a culprit that is in doubt, unless the hunt cleared the commit next to it.
func (b *Bisection) heed(result *recheck.Result) {
	if b.Recheck = result; result == nil && b.inDoubt() || result != nil && b.Outcome == Found && result.Outcome != recheck.Gone {
		b.Outcome, b.Commit = HoldLost, nil
	}
}

// recipeSentences says where passes show nothing, and what the hunt made of that.
func (b *Bisection) recipeSentences() (sentences []string) {
	if lost := lo.CountBy(b.Commits, func(c BisectedCommit) bool { return c.HoldLost }); lost > 0 {
		sentences = append(sentences, fmt.Sprintf("The recipe's hold did not fire at %s, so passes there show nothing.", page.Quantity(lost, "commit")))
	}
	if b.Recheck != nil && len(b.Candidates) > 0 {
		passing, _ := b.sides()
		sentences = append(sentences, b.Recheck.Sentence(b.Commits[passing].Short()))
	}
	return sentences
}
