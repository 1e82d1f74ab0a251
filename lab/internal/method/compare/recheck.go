package compare

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// RecheckFile contains the Rechecks, in the run's directory.
const RecheckFile = "recheck.json"

// ampleMS is a margin that no ordinary stall reaches, as that of a poll with a generous limit is.
const ampleMS = 2000

// Rechecks is what was measured beyond the counts, for the conditions that are recipes.
type Rechecks struct {
	Format int        `json:"format"`
	Checks []*Recheck `json:"checks"`
}

// Recheck is one condition's margins, and the hunt of the head for the base's failure.
type Recheck struct {
	HeadCell string `json:"head_cell"`
	*recheck.Result
	BaseMarginMS *float64 `json:"base_margin_ms"`
	HeadMarginMS *float64 `json:"head_margin_ms"`
}

// recheck keeps a head from passing for fixed just because the recipe no longer fits it.
func (s *strategy) recheck(ctx context.Context, written *scenario.Scenario) error {
	stored := Rechecks{Format: store.Format}
	for _, c := range s.standing().Contrasts {
		if !c.Better() && c.Verdict != Unchanged {
			continue
		}
		check := &Recheck{HeadCell: c.HeadCell}
		if c.Verdict == Fixed || c.Better() && recheck.MayMiss(c.Condition) {
			s.Note("the head passes under the recipe; hunting it for the same failure")
			var err error
			if check.Result, err = recheck.Hunt(ctx, s.Experiment, recheck.Job{
				Failing: s.cell(c.BaseCell), Passing: s.cell(c.HeadCell), Scenario: written, Source: plan.Source{Revision: s.Head},
				Prefix: "head-" + lo.Ternary(len(stored.Checks) > 0, fmt.Sprint(len(stored.Checks)+1, "-"), ""), Budget: s.budget,
			}); err != nil {
				return err
			}
		}
		if err := s.measureMargins(ctx, c, check); err != nil {
			return err
		}
		stored.Checks = append(stored.Checks, check)
		if err := s.Save(RecheckFile, stored); err != nil {
			return err
		}
	}
	return nil
}

// measureMargins takes the head's from the hunt, or else stretches the recipe's holds until the head fails too.
func (s *strategy) measureMargins(ctx context.Context, c Contrast, check *Recheck) (err error) {
	base, head, failure := s.cell(c.BaseCell), s.cell(c.HeadCell), recheck.FailureOf(s.Tally.Cell(c.BaseCell))
	length := recheck.Longest(c.Condition.Holds())
	switch {
	// Each trial of a hang takes the whole time limit.
	case length == 0 || s.Tally.Cell(c.BaseCell).TimedOut > 0:
		return nil
	case check.is(recheck.Found):
		check.HeadMarginMS = check.Finding().MarginMS
	case !c.HoldLost:
		s.Note("measuring the margins")
		limit := length
		if 2*c.Head.Failures <= c.Head.Trials {
			trial := wire.Duration(s.Tally.TrialMS(c.HeadCell))
			limit = max(length, min(max(recheck.LongestWait, 2*trial), head.Timeout()/3))
		}
		// So long a hold can break any test in some other way.
		check.HeadMarginMS, err = recheck.Margin(ctx, s.Experiment, head, limit, s.budget, failure.ExactlyIn)
	}
	if check.HeadMarginMS != nil {
		check.BaseMarginMS, err = recheck.Margin(ctx, s.Experiment, base, length, s.budget, failure.In)
	}
	return err
}

func (r *Recheck) is(outcome recheck.Outcome) bool {
	return r != nil && r.Result != nil && r.Outcome == outcome
}

// lengthened reports whether the head has the failure, but only under a clearly longer hold.
func (r *Recheck) lengthened() bool {
	if r == nil || r.HeadMarginMS == nil || r.BaseMarginMS == nil {
		return false
	}
	// A race of order has a margin as short as the scheduler makes it, and two of those differ by chance.
	const leastGainMS = 5
	return *r.HeadMarginMS >= max(1.5**r.BaseMarginMS, *r.BaseMarginMS+leastGainMS)
}

// heed corrects a verdict from the counts by what is known of the recipe.
func (r Rule) heed(c *Comparison, tally *experiment.Tally, rechecks Rechecks) {
	corrected := false
	for i := range c.Contrasts {
		x := &c.Contrasts[i]
		x.Recheck, _ = lo.Find(rechecks.Checks, func(check *Recheck) bool { return check.HeadCell == x.HeadCell })
		if verdict := r.rechecked(*x, tally.TrialMS(x.HeadCell)); verdict != x.Verdict {
			x.ByCounts, x.Verdict, corrected = x.Verdict, verdict, true
		}
	}
	if corrected {
		if c.Verdict = r.overall(c.Contrasts); c.Verdict == Fixed {
			c.Verdict = Improved
		}
	}
}

func (r Rule) rechecked(c Contrast, headTrialMS float64) Change {
	check := c.Recheck
	switch {
	case !c.Better():
		return c.Verdict
	case check.is(recheck.Found) && check.lengthened():
		return Improved
	case check.is(recheck.Found):
		return Unchanged
	case (c.HoldLost || recheck.MayMiss(c.Condition)) && !check.is(recheck.Gone):
		return Inconclusive
	case r.Recipe && !check.is(recheck.Gone):
		return Improved
	// A wait that every trial sits out is a sleep, however long it is.
	case check != nil && check.HeadMarginMS != nil && *check.HeadMarginMS < max(ampleMS, 2*headTrialMS):
		return Improved
	}
	return c.Verdict
}

// recipeSentences says what the counts under a recipe do not.
func (c Contrast) recipeSentences() (sentences []string) {
	check := c.Recheck
	switch {
	case check.is(recheck.Found) && !check.SameSignature:
		sentences = append(sentences, "The same test can still be made to fail, with another message.")
	case check.is(recheck.Found) && check.lengthened(), check.lengthened() && c.Verdict != Fixed:
		sentences = append(sentences, "The wait was only lengthened.")
	case check.is(recheck.Found) && len(check.Finding().Holds) == 0 && len(check.Finding().Pins) > 0:
		sentences = append(sentences, "The failure is still there, and only needs another pin.")
	case check.is(recheck.Found):
		sentences = append(sentences, "The race only moved.")
	case c.HoldLost && c.Verdict != Regressed:
		sentences = append(sentences, "The recipe's hold did not fire in the head, so its passes show nothing.")
	case c.ByCounts != "" && c.Verdict == Inconclusive && recheck.MayMiss(c.Condition):
		sentences = append(sentences, "An edit can make the recipe's pin miss, so the head's passes alone show nothing.")
	case c.BaseHoldLost && c.Verdict == Regressed:
		sentences = append(sentences, "The recipe's hold did not fire in the base, so the race may be there too.")
	}
	if check != nil && check.Result != nil {
		sentences = append(sentences, check.Sentence("the head"))
	}
	if check != nil && check.HeadMarginMS != nil && check.BaseMarginMS != nil {
		sentences = append(sentences, fmt.Sprintf("The margin is %s in the base and %s in the head.", page.Millis(*check.BaseMarginMS), page.Millis(*check.HeadMarginMS)))
	}
	return sentences
}

func recipeParts(r judged) (parts []page.Part) {
	for _, c := range r.Contrasts {
		sentences := c.recipeSentences()
		if len(sentences) == 0 {
			continue
		}
		// The finding has the sentences of one condition.
		if len(r.Contrasts) > 1 {
			parts = append(parts, page.Paragraph(c.Condition.String()+": "+strings.Join(sentences, " ")))
		}
		if c.Recheck.is(recheck.Found) {
			parts = append(parts, c.Recheck.Parts("The head", r.Result)...)
		}
	}
	return parts
}
