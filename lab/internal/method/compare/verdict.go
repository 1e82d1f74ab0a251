package compare

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Change is what the head did to the base's failure rate, or to the median that was asked about.
type Change string

// The verdicts of compare.
const (
	Fixed        Change = "fixed"
	Improved     Change = "improved"
	Unchanged    Change = "unchanged"
	Regressed    Change = "regressed"
	Inconclusive Change = "inconclusive"
)

// Comparison is the verdict of compare. Its fields stand at the top of the JSON document.
type Comparison struct {
	// Verdict is empty where only breaks were tried.
	Verdict       Change         `json:"verdict,omitempty"`
	Measure       string         `json:"measure,omitempty"`
	Contrasts     []Contrast     `json:"comparisons,omitempty"`
	NewSignatures []NewSignature `json:"new_signatures,omitempty"`
	// MissingTests failed in the base, and were skipped or absent in the head.
	MissingTests []string      `json:"missing_tests,omitempty"`
	Breaks       []BreakResult `json:"breaks,omitempty"`
	Asked        Question      `json:"-"`

	hunted hunt.Hunt
}

// NewSignature is a failure of the head that the base never showed.
type NewSignature struct {
	Text    string          `json:"text"`
	Count   int             `json:"count"`
	Failure failure.Failure `json:"failure"`
}

// Contrast is base against head under one condition.
type Contrast struct {
	Condition condition.Condition `json:"condition"`
	Verdict   Change              `json:"verdict"`
	Base      store.Score         `json:"base"`
	Head      store.Score         `json:"head"`
	Votes     paired.Votes        `json:"votes"`
	// For fixed, HeadHigh must be under FixedBelow: the lower of --below and a quarter of BaseLow.
	BaseLow    float64 `json:"base_rate_low"`
	HeadHigh   float64 `json:"head_rate_high"`
	FixedBelow float64 `json:"fixed_below"`
	// For unchanged, the head's rate minus the base's must lie within Margin.
	DifferenceLow  float64 `json:"difference_low"`
	DifferenceHigh float64 `json:"difference_high"`
	Margin         float64 `json:"margin"`
	// Latencies has the head's median against the base's, for each latency.
	Latencies []paired.Ratio `json:"latencies,omitempty"`
	// FailsMore says that the failures made it regressed, though the question was a latency.
	FailsMore bool `json:"fails_more,omitempty"`
	// TestDropped says that the head fails less, but no longer runs a test that failed in the base.
	TestDropped bool `json:"test_dropped,omitempty"`
	// HoldLost says that a hold which fired in the base did not in the head, and BaseHoldLost the reverse.
	HoldLost     bool     `json:"hold_lost,omitempty"`
	BaseHoldLost bool     `json:"base_hold_lost,omitempty"`
	Recheck      *Recheck `json:"recheck,omitempty"`
	// ByCounts is the verdict that a lost hold or the recheck overruled, if it did.
	ByCounts Change `json:"verdict_by_counts,omitempty"`

	// RegressedTest fails more in the head, though the command as a whole does not.
	RegressedTest string `json:"regressed_test,omitempty"`

	// Gaps keep the verdict from being good news. With Open, more trials may close them.
	Gaps     []verdict.Gap `json:"-"`
	Open     bool          `json:"-"`
	BaseCell string        `json:"-"`
	HeadCell string        `json:"-"`
	// Settled says that the run's verdict needs no more trials under this condition.
	Settled bool `json:"-"`
}

// Better reports whether the head was shown to fail less than the base.
func (c Contrast) Better() bool { return c.Verdict == Fixed || c.Verdict == Improved }

// HeadClean reports whether every trial of the head passed.
func (c Contrast) HeadClean() bool { return c.Head.NotPassed() == 0 }

// FixedBound is what the head's upper bound must be under, given the base's lower bound.
func FixedBound(below, baseLow float64) float64 { return min(below, baseLow/4) }

// Rule judges a comparison from counts alone.
type Rule struct {
	Question
	// Sequential says that results could decide when to stop, so every method must be valid at every look.
	Sequential bool
}

// Interval is the 95% interval of a rate, by the method that fits how the run stops.
func (r Rule) Interval(s store.Score) stats.Interval {
	if r.Sequential {
		return stats.Robbins(s.Failures, s.Trials)
	}
	return stats.ClopperPearson(s.Failures, s.Trials)
}

// cellPair is two arms under one condition.
type cellPair struct{ first, second store.Cell }

func pairCells(cells []store.Cell, first, second string) []cellPair {
	seconds := map[string]store.Cell{}
	cells = lo.Filter(cells, func(cell store.Cell, _ int) bool { return cell.Stage == "" })
	for _, cell := range cells {
		if cell.Arm == second {
			seconds[cell.Condition.String()] = cell
		}
	}
	var pairs []cellPair
	for _, cell := range cells {
		if cell.Arm != first {
			continue
		}
		if other, ok := seconds[cell.Condition.String()]; ok {
			pairs = append(pairs, cellPair{cell, other})
		}
	}
	return pairs
}

// Compare judges base against head under each condition, and over all of them.
func (r Rule) Compare(tally *experiment.Tally, cells []store.Cell) (Change, []Contrast) {
	pairs := pairCells(cells, BaseArm, HeadArm)
	contrasts := make([]Contrast, len(pairs))
	for i, pair := range pairs {
		// The conditions share one error rate.
		contrasts[i] = r.contrast(tally, pair, stats.Alpha/float64(len(pairs)))
	}
	overall := r.overall(contrasts)
	anyBetter := slices.ContainsFunc(contrasts, Contrast.Better)
	unprovable := slices.ContainsFunc(contrasts, func(c Contrast) bool { return len(c.Gaps) > 0 && !c.Open })
	anyUnchanged := anyContrast(contrasts, Unchanged)
	for i, c := range contrasts {
		// A condition that does not bring the failure out only has to show that the head is no worse there.
		quiet := c.HeadClean() && c.HeadHigh < r.Below && (anyBetter || anyUnchanged && c.Base.NotPassed() == 0)
		switch {
		case overall == Regressed || overall == Fixed || unprovable:
			contrasts[i].Settled = true
		case r.Measure != "":
			contrasts[i].Settled = r.latencySettled(c)
		case c.Verdict == Improved:
			contrasts[i].Settled = !c.HeadClean()
		default:
			contrasts[i].Settled = c.Verdict != Inconclusive || quiet
		}
	}
	return overall, contrasts
}

func (r Rule) contrast(tally *experiment.Tally, pair cellPair, alpha float64) Contrast {
	base, head := tally.Cell(pair.first.ID), tally.Cell(pair.second.ID)
	latencies := r.latencies(base, head, alpha)
	if r.Measure != "" {
		alpha *= testsShare
	}
	// Votes count failures of both kinds, so that a head which only fails differently wins none.
	votes := paired.Vote(base, head, paired.NotPassed, alpha)
	difference := paired.RateDifference(base, head, paired.Failures, r.Sequential)
	c := Contrast{
		Condition: pair.first.Condition, BaseCell: pair.first.ID, HeadCell: pair.second.ID,
		Verdict: Inconclusive, Base: base.Score, Head: head.Score, Votes: votes,
		BaseLow: r.Interval(base.Score).Low, HeadHigh: r.Interval(head.Score).High,
		DifferenceLow: difference.Low, DifferenceHigh: difference.High,
		Margin: paired.MarginFor(r.Margin, base.Score, head.Score), Latencies: latencies,
	}
	c.HoldLost, c.BaseHoldLost = recheck.HoldLost(head, base), recheck.HoldLost(base, head)
	c.FixedBelow = FixedBound(r.Below, c.BaseLow)
	worse := votes.Worse
	if !r.Sequential {
		worse = worseAtFixedSize(c, alpha)
	}
	switch {
	case r.SameBuild && worse != 0:
		c.Verdict = Unchanged
	case worse < 0:
		c.Verdict = Regressed
	case worse > 0 && votes.Worse > 0 && c.HeadClean() && c.HeadHigh < c.FixedBelow:
		c.Verdict = Fixed
	case worse > 0 && c.Base.Rate() > c.Head.Rate():
		c.Verdict = Improved
	case c.Base.Failures > 0 && c.Head.Failures > 0 && paired.WithinMargin(difference, c.Margin) &&
		paired.WithinMargin(paired.RateDifference(base, head, paired.NotPassed, r.Sequential), c.Margin):
		c.Verdict = Unchanged
	}
	if r.Measure != "" {
		if c.FailsMore = c.Verdict == Regressed; !c.FailsMore {
			c.Verdict = r.latencyChange(c.latency(r.Measure))
		}
	}
	r.prove(&c, base, head, alpha)
	return c
}

// worseAtFixedSize is 1 if the base is the worse and -1 if the head is. Fisher's test takes trials to be
// independent, so the containers' votes must agree with it.
func worseAtFixedSize(c Contrast, alpha float64) int {
	disagreed := c.Votes.FirstLost + c.Votes.SecondLost
	switch {
	case stats.Fisher(c.Base.NotPassed(), c.Base.Trials, c.Head.NotPassed(), c.Head.Trials) > alpha:
		return 0
	case stats.SignGreater(c.Votes.FirstLost, disagreed) <= alpha/2:
		return 1
	case stats.SignGreater(c.Votes.SecondLost, disagreed) <= alpha/2:
		return -1
	}
	return 0
}

func anyContrast(contrasts []Contrast, change Change) bool {
	return slices.ContainsFunc(contrasts, func(c Contrast) bool { return c.Verdict == change })
}

func hasGaps(c Contrast) bool { return len(c.Gaps) > 0 }

func (r Rule) overall(contrasts []Contrast) Change {
	cleanEverywhere, looksWorse, undecided := true, false, false
	for _, c := range contrasts {
		cleanEverywhere = cleanEverywhere && c.HeadClean() && c.HeadHigh < r.Below
		if c.Verdict == Inconclusive {
			undecided = undecided || c.Base.NotPassed()+c.Head.NotPassed() > 0
			looksWorse = looksWorse || stats.FisherGreater(c.Head.NotPassed(), c.Head.Trials, c.Base.NotPassed(), c.Base.Trials) <= stats.Alpha
		}
	}
	switch {
	case anyContrast(contrasts, Regressed):
		return Regressed
	case slices.ContainsFunc(contrasts, hasGaps):
		return Inconclusive
	case r.Measure != "":
		return leastGain(contrasts)
	case anyContrast(contrasts, Fixed) && cleanEverywhere:
		return Fixed
	case slices.ContainsFunc(contrasts, Contrast.Better) && !looksWorse:
		return Improved
	case anyContrast(contrasts, Unchanged) && !undecided:
		return Unchanged
	}
	return Inconclusive
}

// Judge gives the whole verdict.
func (r Rule) Judge(tally *experiment.Tally, cells []store.Cell) *Comparison {
	result := &Comparison{Asked: r.Question, Measure: r.Measure, Breaks: r.JudgeBreaks(tally, cells)}
	if r.Base != "" {
		result.Verdict, result.Contrasts = r.Compare(tally, cells)
		result.NewSignatures = newSignatures(tally, result.Contrasts)
		result.MissingTests = missingTests(tally, result.Contrasts)
	}
	return result
}

func newSignatures(tally *experiment.Tally, contrasts []Contrast) []NewSignature {
	var found []NewSignature
	at := map[string]int{}
	for _, c := range contrasts {
		for _, way := range tally.Cell(c.HeadCell).Ways.Sorted() {
			if slices.ContainsFunc(contrasts, func(c Contrast) bool { return tally.Cell(c.BaseCell).Ways.Has(way.Failure) }) {
				continue
			}
			if _, seen := at[way.Key()]; !seen {
				at[way.Key()], found = len(found), append(found, NewSignature{Text: way.Text(), Failure: way.Failure})
			}
			found[at[way.Key()]].Count += way.Count()
		}
	}
	slices.SortStableFunc(found, func(a, b NewSignature) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Text, b.Text)) })
	return found
}

// ExitCode is the comparison's own exit code.
func (c *Comparison) ExitCode() int {
	measured := slices.ContainsFunc(c.Contrasts, func(c Contrast) bool { return c.Head.Trials > 0 })
	var codes []int
	switch {
	case c.Verdict == Regressed, c.Asked.RequireFixed && c.Verdict != Fixed && measured:
		codes = append(codes, verdict.ExitBroken)
	// A fix often brings its test with it, so the base need not fail for the breaks to have their answer.
	case c.Verdict == Inconclusive && (len(c.Breaks) == 0 || c.Asked.RequireFixed || slices.ContainsFunc(c.Contrasts, hasGaps)):
		codes = append(codes, verdict.ExitInconclusive)
	}
	for _, b := range c.Breaks {
		switch b.Verdict {
		case BreakMissed:
			codes = append(codes, verdict.ExitBroken)
		case BreakInconclusive:
			codes = append(codes, verdict.ExitInconclusive)
		}
	}
	return verdict.Worst(codes...)
}

// Judge gives a stored comparison its verdict.
func Judge(result *verdict.Result) (verdict.Answer, int, error) {
	run := result.Stored
	rule := Rule{Sequential: run.Manifest.Sequential}
	if err := run.ReadFile(File, &rule.Question); err != nil {
		return nil, 0, err
	}
	tally, err := experiment.TallyOf(run)
	if err != nil {
		return nil, 0, err
	}
	var rechecks Rechecks
	if err := run.ReadFile(RecheckFile, &rechecks); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	comparison := rule.Judge(tally, run.Cells)
	if err := run.ReadFile(HuntedFile, &comparison.hunted); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	rule.heed(comparison, tally, rechecks)
	for _, c := range comparison.Contrasts {
		ofBase, ofHead := lo.FilterReject(c.Gaps, func(gap verdict.Gap, _ int) bool { return gap.Cell == c.BaseCell })
		result.Require(c.BaseCell, ofBase...)
		result.Require(c.HeadCell, ofHead...)
	}
	for _, b := range comparison.Breaks {
		for _, gap := range b.Gaps {
			result.Require(gap.Cell, gap)
		}
	}
	if slices.ContainsFunc(comparison.Contrasts, func(c Contrast) bool {
		return paired.ContainersDisagree(tally.Cell(c.BaseCell)) || paired.ContainersDisagree(tally.Cell(c.HeadCell))
	}) {
		result.Warnings = append(result.Warnings, "An arm's containers disagree more than chance allows. The host changed during the run, or a trial "+
			"leaves state for the next. The votes allow for that, but the rates' intervals are too narrow. Try a quiet machine, or --fresh-copy.")
	}
	return comparison, comparison.ExitCode(), nil
}
