package compare

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/testkind"
)

const (
	// testsShare is how much of the error rate the single tests get, beside the command as a whole.
	testsShare = 0.1
	// beyondChance is the p-value from which a difference in one test or failure stands in the way of good news.
	beyondChance = 0.001
)

// prove puts a verdict from the counts through the rule for good news. Equal counts can hide a test
// that got worse, and fewer failures a test that no longer runs.
func (r Rule) prove(c *Contrast, base, head *experiment.CellTally, alpha float64) {
	if c.Verdict == Regressed || base.Trials == 0 || head.Trials+head.Evidence.Spoiled == 0 {
		return
	}
	var rises []verdict.Gap
	lasting := false
	if !r.SameBuild {
		if c.RegressedTest, rises = r.risenTests(base, head, alpha); c.RegressedTest != "" {
			c.Verdict = Regressed
			return
		}
		if len(rises) == 0 && (base.NotPassed() > 0 || len(r.Breaks) > 0 || r.Measure != "") {
			rises, lasting = r.newFailures(base, head)
		}
	}
	gaps := questionFor(base, head, c.Better()).Gaps(&head.Evidence)
	c.TestDropped = c.Better() && len(missingFrom(base, head)) > 0
	// Under a recipe the head is hunted, which tells a call that is gone from one that the shim misses.
	if c.Better() && !r.Recipe && base.Evidence.Shimmed > 0 && head.Evidence.Shimmed == 0 {
		gaps = append(gaps, verdict.NeverFired("the shim "+c.Condition.Shim()))
	}
	var more []verdict.Gap
	if r.Measure != "" {
		gaps, more = append(gaps, r.latencyGaps(*c, base, head)...), r.moreFailures(*c)
	}
	if c.Gaps = slices.Concat(gaps, rises, more); len(c.Gaps) > 0 {
		// Until the counts say something, they may yet show a regression.
		c.Open = len(more) > 0 || (c.Verdict == Inconclusive || len(gaps) == 0 && !lasting) && !r.neverMeasured(*c)
		c.Verdict = Inconclusive
	}
}

// questionFor asks the head for what ran in the base. A test that failed there may skip just where it
// would have failed, so a head that looks better must run it every time. Others must only run about as often.
func questionFor(base, head *experiment.CellTally, better bool) verdict.Question {
	q := verdict.AsBefore(&base.Evidence)
	q.OthersCounted, q.Strict = true, better
	for i, need := range q.Tests {
		switch failed := need.Least > 0; {
		case failed && better:
			q.Tests[i].Sometimes = false
		case !failed && !need.Sometimes && !need.Quiet:
			// A failure of the head can end its trial before a test's turn.
			q.Tests[i].Sometimes, q.Tests[i].Least = true, min(head.Evidence.Passes(), 1)
		}
	}
	// Both run the same steps, and a trial that passed has reached them all.
	if head.Evidence.Passes() > 0 {
		q.Latencies = nil
	}
	return q
}

// missingFrom lists the tests that failed in the base, and that the head skips or lacks.
func missingFrom(base, head *experiment.CellTally) (missing []string) {
	q := questionFor(base, head, false)
	q.Tests = slices.DeleteFunc(q.Tests, func(need verdict.Need) bool { return base.Evidence.Tests[need.Name].Failures == 0 })
	for _, gap := range q.Gaps(&head.Evidence) {
		if gap.Test != "" && len(q.Tests) > 0 {
			missing = append(missing, gap.Test)
		}
	}
	return missing
}

func missingTests(tally *experiment.Tally, contrasts []Contrast) (missing []string) {
	for _, c := range contrasts {
		missing = append(missing, missingFrom(tally.Cell(c.BaseCell), tally.Cell(c.HeadCell))...)
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// risenTests finds a test that is shown to fail more in the head, or else those that seem to.
// A test that the base did not always reach may have been as bad there.
func (r Rule) risenTests(base, head *experiment.CellTally, alpha float64) (regressed string, suspects []verdict.Gap) {
	failed := failedTests(head)
	// Where passes have no names, a test that stops failing as another starts may be the same one.
	noneRenamed := lo.Every(failed, failedTests(base))
	for _, name := range failed {
		before, now := verdict.SeenAs(name, &base.Evidence), head.Evidence.Tests[name]
		reached := before.Trials == base.Trials || head.Evidence.Quiet(*now) && before.Skips == 0 && noneRenamed
		if !reached || stats.FisherGreater(now.Failures, head.Trials, before.Failures, base.Trials) > beyondChance {
			continue
		}
		lost := func(round experiment.RoundTally) (failures int) {
			for test, count := range round.TestFailures {
				if testkind.SameName(test, name) {
					failures += count
				}
			}
			return failures
		}
		if r.losesMore(head, base, lost, alpha*testsShare/float64(len(failed))) {
			return name, nil
		}
		text := fmt.Sprintf("%s failed %d of %d trials, against %d of %d in the base", name, now.Failures, head.Trials, before.Failures, base.Trials)
		suspects = append(suspects, verdict.Gap{Test: name, Why: verdict.NewFailure, Text: text})
	}
	return "", suspects
}

// newFailures lists the head's failures that the base never had, until the base has them too or they are shown
// to be rarer than --below. Lasting says that one is too frequent for either.
func (r Rule) newFailures(base, head *experiment.CellTally) (gaps []verdict.Gap, lasting bool) {
	// Where the base has failures that were seen once, it has more that were not seen yet.
	least := 1
	if slices.ContainsFunc(base.Ways.Sorted(), func(way *experiment.Way) bool { return way.Count() == 1 }) && len(base.Ways) > 1 {
		least = 2
	}
	for _, way := range head.Ways.Sorted() {
		if way.Count() < least || base.Ways.Has(way.Failure) || base.Ways.Scattered(way.Test) && len(way.Frames) == 0 ||
			stats.Robbins(way.Count(), head.Trials).High < r.Below {
			continue
		}
		text := fmt.Sprintf("%d of %d trials failed in a way that the base never did (%s)", way.Count(), head.Trials, way.Text())
		gaps = append(gaps, verdict.Gap{Test: way.Test, Why: verdict.NewFailure, Text: text})
		lasting = lasting || stats.FisherGreater(way.Count(), head.Trials, 0, base.Trials) <= beyondChance
	}
	return gaps, lasting
}

// breakGaps asks, of a catch, that its test ran without the break, or for the command that the break let some test run.
// Without a catch it asks that the tests ran at all.
func breakGaps(pair cellPair, broken, unbroken *experiment.CellTally, catches []Catch) (gaps []verdict.Gap) {
	if broken.Trials == 0 || unbroken.Trials == 0 {
		return nil
	}
	control := verdict.Question{OthersCounted: true}
	for _, catch := range catches {
		if catch.Test != nil && broken.Evidence.Tests[*catch.Test].Trials == broken.Trials {
			seen := unbroken.Evidence.Tests[*catch.Test]
			if seen != nil {
				control.Tests = append(control.Tests, verdict.Need{Name: *catch.Test, Quiet: unbroken.Evidence.Quiet(*seen), Sometimes: true, Least: 1})
			}
		}
	}
	for _, gap := range control.Gaps(&unbroken.Evidence) {
		gap.Cell, gaps = pair.second.ID, append(gaps, gap)
	}
	ranNoTest := broken.Evidence.Counted.Ran == 0 && len(broken.Evidence.Tests) == 0 && broken.TimedOut == 0
	if len(catches) == 0 || ranNoTest {
		for _, gap := range questionFor(unbroken, broken, false).Gaps(&broken.Evidence) {
			gap.Cell, gaps = pair.first.ID, append(gaps, gap)
		}
	}
	return gaps
}
