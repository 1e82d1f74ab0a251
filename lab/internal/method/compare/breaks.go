package compare

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// BreakVerdict says whether the tests noticed a break.
type BreakVerdict string

// The verdicts of a break.
const (
	BreakCaught       BreakVerdict = "caught"
	BreakMissed       BreakVerdict = "missed"
	BreakInconclusive BreakVerdict = "inconclusive"
)

// worthFollowing is the p-value under which a break's extra failures keep it from being called missed.
const worthFollowing = 0.1

// BreakResult is one break against the unbroken head.
type BreakResult struct {
	Patch   string       `json:"patch"`
	Verdict BreakVerdict `json:"verdict"`
	// Broken and Unbroken are summed over the conditions.
	Broken   store.Score `json:"broken"`
	Unbroken store.Score `json:"unbroken"`
	CaughtBy []Catch     `json:"caught_by"`
	// AlsoFailed is the tests that failed only with the break, but too seldom to rule out chance.
	AlsoFailed []string `json:"also_failed,omitempty"`
	Arm        string   `json:"-"`
	// Gaps keep the break from being called caught or missed.
	Gaps []verdict.Gap `json:"-"`
	// Settled says that more trials would not change the verdict.
	Settled bool `json:"-"`
}

// FailsOtherwise reports whether the break brought on failures that miss --match. Those are no catch, and no passes either.
func (b BreakResult) FailsOtherwise() bool {
	return stats.FisherGreater(b.Broken.Other, b.Broken.Trials, b.Unbroken.Other, b.Unbroken.Trials) <= stats.Alpha
}

// Catch is a test that failed more often with the break than without. Test is nil for the command as a whole.
type Catch struct {
	Test      *string             `json:"test"`
	Condition condition.Condition `json:"condition"`
	Broken    store.Score         `json:"broken"`
	Unbroken  store.Score         `json:"unbroken"`
}

// TrialsToMiss is how many trials under each condition must show nothing before a break is called missed.
func (r Rule) TrialsToMiss() int {
	if r.Trials > 0 {
		return r.Trials
	}
	return stats.TrialsToExclude(r.Below)
}

// JudgeBreaks judges each break against the unbroken head.
func (r Rule) JudgeBreaks(tally *experiment.Tally, cells []store.Cell) []BreakResult {
	var results []BreakResult
	for _, b := range r.Breaks {
		results = append(results, r.judgeBreak(tally, b, pairCells(cells, b.Arm, UnbrokenArm)))
	}
	return results
}

func (r Rule) judgeBreak(tally *experiment.Tally, b Break, pairs []cellPair) BreakResult {
	result := BreakResult{Patch: b.Patch, Arm: b.Arm, Verdict: BreakInconclusive, CaughtBy: []Catch{}}
	// Only what fails without the break can seem to catch it by chance, so those share the error rate.
	chances := len(pairs)
	for _, pair := range pairs {
		chances += len(failedTests(tally.Cell(pair.second.ID)))
	}
	exhausted, unprovable, onlyBroken := len(pairs) > 0, false, map[string]bool{}
	for _, pair := range pairs {
		broken, unbroken := tally.Cell(pair.first.ID), tally.Cell(pair.second.ID)
		result.Broken.Add(broken.Score)
		result.Unbroken.Add(unbroken.Score)
		catches, suspect := r.catches(broken, unbroken, stats.Alpha/float64(chances))
		gaps := breakGaps(pair, broken, unbroken, catches)
		if result.Gaps = append(result.Gaps, gaps...); len(gaps) == 0 {
			for _, catch := range catches {
				catch.Condition = pair.first.Condition
				result.CaughtBy = append(result.CaughtBy, catch)
			}
		}
		unprovable = unprovable || len(gaps) > 0 && len(catches) > 0
		for _, name := range failedTests(broken) {
			if unbroken.Evidence.Test(name).Failures == 0 {
				onlyBroken[name] = true
			}
		}
		exhausted = exhausted && !suspect && broken.Trials >= r.TrialsToMiss()
	}
	for _, catch := range result.CaughtBy {
		if catch.Test != nil {
			delete(onlyBroken, *catch.Test)
		}
	}
	result.AlsoFailed = slices.Sorted(maps.Keys(onlyBroken))
	switch {
	case len(result.CaughtBy) > 0:
		result.Verdict, result.Gaps = BreakCaught, nil
	case len(result.Gaps) > 0:
	// A control that always fails would hide a catch.
	case exhausted && result.Unbroken.NotPassed() < result.Unbroken.Trials && !result.FailsOtherwise():
		result.Verdict = BreakMissed
	}
	result.Settled = exhausted || unprovable || result.Verdict == BreakCaught
	return result
}

// catches lists the tests that the break was shown to make fail, or else the command itself.
// It also says whether anything failed enough to be worth more trials.
func (r Rule) catches(broken, unbroken *experiment.CellTally, alpha float64) (found []Catch, suspect bool) {
	try := func(test *string, with, without store.Score, lost paired.Losses) {
		if r.losesMore(broken, unbroken, lost, alpha) {
			found = append(found, Catch{Test: test, Broken: with, Unbroken: without})
		}
		suspect = suspect || with.Failures > 0 && (without.Failures == 0 ||
			stats.FisherGreater(with.Failures, with.Trials, without.Failures, without.Trials) <= worthFollowing)
	}
	for _, name := range failedTests(broken) {
		with := store.Score{Trials: broken.Trials, Failures: broken.Evidence.Test(name).Failures}
		without := store.Score{Trials: unbroken.Trials, Failures: unbroken.Evidence.Test(name).Failures}
		try(&name, with, without, func(r experiment.RoundTally) int { return r.TestFailures[name] })
	}
	if len(found) == 0 {
		try(nil, broken.Score, unbroken.Score, paired.Failures)
	}
	return found, suspect
}

// losesMore reports whether the rounds show the first cell to be the worse.
func (r Rule) losesMore(first, second *experiment.CellTally, lost paired.Losses, alpha float64) bool {
	votes := paired.Vote(first, second, lost, alpha)
	if r.Sequential {
		return votes.Worse > 0
	}
	return stats.SignGreater(votes.FirstLost, votes.FirstLost+votes.SecondLost) <= alpha
}

func failedTests(cell *experiment.CellTally) []string {
	failed := lo.FilterKeys(cell.Evidence.Tests, func(_ string, test *summary.Sighting) bool { return test.Failures > 0 })
	slices.Sort(failed)
	return failed
}
