package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats"
)

func comparisonAdvice(r judged) []page.Part {
	if len(r.Contrasts) == 0 {
		return nil
	}
	longer := "give it a longer --budget"
	if r.Asked.Trials > 0 {
		longer = "leave out -n, and it runs until it can tell"
	}
	c := tellingContrast(r.Comparison)
	var advice page.List
	_, ratio, moved := r.widestMove()
	if moved && r.Measure == "" {
		advice = append(advice, fmt.Sprintf("The verdict is about failures. To judge that latency, add --measure %s.", ratio.Name))
	}
	switch {
	case hasGaps(c) && r.Verdict == Inconclusive:
		advice = append(advice, gapAdvice(c, longer))
	case r.Asked.SameBuild:
		advice = append(advice, "Name two revisions that differ in what the command copies or compiles.")
	case r.Measure != "":
		advice = append(advice, latencyAdvice(r, c.latency(r.Measure), longer)...)
	case c.ByCounts != "":
		advice = append(advice, c.recipeAdvice(longer))
	case moved && c.Base.NotPassed()+c.Head.NotPassed() == 0:
	case r.Verdict == Inconclusive && c.Base.Failures == 0 && c.Base.Other > 0:
		advice = append(advice, "The base failed, but never in the way that --match asks for. Compare the pattern with its failures below.")
	case r.Verdict == Inconclusive && c.Base.Failures == 0 && c.HeadClean():
		advice = append(advice,
			"Make the base fail first: with the base checked out, `racelab hunt` searches for a condition and writes a recipe. Then compare with --under RECIPE.",
			"Or try conditions yourself, such as --load 4, --cpus 0.5 or --cores 1.",
			fmt.Sprintf("The base's rate can still be up to %s. For a failure rarer than that, %s.",
				page.Percent(Rule{Sequential: r.Stored.Manifest.Sequential}.Interval(c.Base).High), longer))
	case r.Verdict == Inconclusive && c.Base.NotPassed() > 0 && c.Head.Other > c.Head.Failures:
		advice = append(advice, "The head may only be failing in another way now; read those failures below.")
	case r.Verdict == Inconclusive && (c.DifferenceLow > 0 || c.DifferenceHigh < 0):
		advice = append(advice, fmt.Sprintf("The rates seem to differ, but too few pairs of containers agree on it to rule out chance. To settle it, %s.", longer))
	case r.Verdict == Inconclusive:
		width := math.Max(-c.DifferenceLow, c.DifferenceHigh)
		advice = append(advice, fmt.Sprintf("No change is shown yet, and unchanged needs the rates within %.3g points, where they could be %.3g apart. To settle it, %s.",
			100*c.Margin, 100*width, longer))
	case r.Verdict == Improved && !slices.ContainsFunc(r.Contrasts, func(c Contrast) bool { return !c.HeadClean() }):
		advice = append(advice, fmt.Sprintf("Up to about %d clean trials of the head would show fixed; %s.", stats.TrialsToBound(c.FixedBelow), longer))
	}
	if r.Verdict != Regressed && r.Measure == "" && slices.ContainsFunc(r.Contrasts, func(c Contrast) bool { return c.Head.Other > 0 }) {
		advice = append(advice, "Failures that miss --match are not passes, so the head cannot be called fixed. Mend them, or narrow the command to the test in question.")
	}
	if r.Asked.RequireFixed && r.Verdict != Fixed {
		advice = append(advice, "--require fixed is not met.")
	}
	if len(advice) == 0 {
		return nil
	}
	return []page.Part{advice}
}

func latencyAdvice(r judged, ratio paired.Ratio, longer string) []string {
	switch {
	case r.Verdict == Improved && r.Asked.RequireFixed:
		return []string{"For fixed, the head's median must be shown to be under a quarter of the base's."}
	case r.Verdict != Inconclusive:
		return nil
	case ratio.BothTimedOut():
		return []string{"Give the trial or its wait a longer time limit."}
	case !ratio.HasInterval():
		return []string{fmt.Sprintf("%s are too few for an interval. To settle it, %s.", page.Quantity(ratio.Rounds, "round"), longer)}
	}
	return []string{fmt.Sprintf("No move is shown yet, and unchanged needs the medians within %s. To settle it, %s, or widen --margin.",
		exactPercent(r.Asked.Margin), longer)}
}

// recipeAdvice is for a verdict that the counts alone would have put higher.
func (c Contrast) recipeAdvice(longer string) string {
	switch check := c.Recheck; {
	case check.lengthened():
		return "A stall as long as the head's margin still fails it. Where you can, wait for the event itself and not for a time."
	case check.is(recheck.Found):
		return "Mend what the head's recipe shows, and compare again with that recipe."
	case check.is(recheck.Unsure):
		return "Check the head out and run `racelab hunt` on it, or " + longer + "."
	case c.ByCounts == Improved && !c.HeadClean():
		return "The head still fails without the hold. Check it out, and run `racelab hunt` on it for a recipe that fits."
	}
	return "The head is hunted for the same failure once it has passed enough trials; " + longer + "."
}

func gapAdvice(c Contrast, longer string) string {
	switch c.Gaps[0].Why {
	case verdict.NewFailure:
		if c.Open {
			return "The head may have a failure of its own. To settle it, " + longer + "."
		}
		return "The head fails in a new way. Mend that, or narrow the command to the test in question."
	case verdict.Unobserved:
		return "A latency is compared where its step, or the whole trial, passes. Choose a condition under which it does in both revisions."
	case verdict.Spoiled, verdict.NoTrials:
		return "Remove what spoils the head's trials, and compare again."
	case verdict.Unfired:
		return "A shim sees only programs found through PATH. If the head no longer makes that call, compare with --under RECIPE."
	}
	return "Skipping or removing a test fixes nothing. If it was renamed or meant to go, compare with a base that has that change too, " +
		"or leave it out of the command."
}
