package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// comparedNames is how many tests or signatures a comparison lists.
const comparedNames = 10

func comparePage(r *verdict.Result) Page {
	page := Page{Title: "racelab compare " + strings.TrimSpace(r.Asked.Base+" "+r.Asked.Head)}
	var findings []string
	if r.Asked.Base != "" {
		findings = append(findings, comparisonFinding(r))
		page.Sections = append(page.Sections,
			Section{Heading: "Base against head", Parts: contrastParts(r), essential: true},
			Section{Heading: "New in the head", Parts: newSignatureParts(r.Comparison)},
			Section{Heading: "What to try next", Parts: comparisonAdvice(r)})
	}
	if len(r.Breaks) > 0 {
		findings = append(findings, breaksFinding(r.Breaks))
		page.Sections = append(page.Sections, Section{Heading: "Breaks", Parts: breakParts(r), essential: true})
	}
	if len(r.Cells) > 0 {
		page.Sections = append(page.Sections, Section{Heading: "Plots", Parts: Figures(r.Cells), Background: true})
	}
	page.Finding = strings.Join(findings, " ")
	return page
}

// ComparisonSoFar is one line of progress.
func ComparisonSoFar(c *verdict.Comparison) string {
	var base, head verdict.Score
	for _, contrast := range c.Contrasts {
		base.Add(contrast.Base)
		head.Add(contrast.Head)
	}
	if head.Trials > 0 {
		return fmt.Sprintf("base %s, head %s, so far %s", scoreText(base), scoreText(head), c.Verdict)
	}
	var parts []string
	for _, b := range c.Breaks {
		parts = append(parts, b.Patch+" "+scoreText(b.Broken))
	}
	return strings.Join(parts, ", ")
}

func scoreText(s verdict.Score) string {
	text := fmt.Sprintf("%d/%d", s.Failures, s.Trials)
	if s.Other > 0 {
		text += fmt.Sprintf(" (and %s)", Quantity(s.Other, "other failure"))
	}
	return text
}

func scoreRate(s verdict.Score, sequential bool) string {
	text := Rate(summary.Count(s.Failures, s.Trials, sequential))
	if s.Other > 0 {
		text += fmt.Sprintf(", %d other", s.Other)
	}
	return text
}

// points writes a difference of two rates, in percentage points.
func points(difference float64) string { return fmt.Sprintf("%+.1f", 100*difference) }

func exactPercent(rate float64) string { return trimZeros(fmt.Sprintf("%.6f", 100*rate)) + "%" }

// headBound rounds the head's upper bound up. A run stops just under its limit, so it takes the digits that show that.
func headBound(c verdict.Contrast) string {
	scale := 1e3
	for c.HeadHigh < c.FixedBelow && math.Ceil(c.HeadHigh*scale)/scale >= c.FixedBelow && scale < 1e8 {
		scale *= 10
	}
	return exactPercent(math.Ceil(c.HeadHigh*scale) / scale)
}

// tellingContrast is the condition that shows the verdict best.
func tellingContrast(c *verdict.Comparison) verdict.Contrast {
	weight := func(x verdict.Contrast) float64 {
		w := x.Base.Rate() + x.Head.Rate()
		switch {
		case x.TestDropped && c.Verdict == verdict.ChangeInconclusive:
			w += 8
		case x.Verdict == c.Verdict:
			w += 4
		case x.Better() && c.Verdict == verdict.ChangeImproved:
			w += 2
		}
		return w
	}
	best := c.Contrasts[0]
	for _, x := range c.Contrasts {
		if weight(x) > weight(best) {
			best = x
		}
	}
	return best
}

func comparisonFinding(r *verdict.Result) string {
	if len(r.Contrasts) == 0 {
		return "inconclusive: no trial ran."
	}
	c := tellingContrast(r.Comparison)
	text := fmt.Sprintf("%s: the base failed %s and the head %s", r.Verdict, scoreText(c.Base), scoreText(c.Head))
	if len(c.Condition) > 0 {
		text += " under " + c.Condition.String()
	}
	switch {
	case c.TestDropped:
		return text + ", but the head does not run the test that failed."
	case r.Verdict == verdict.ChangeFixed:
		return fmt.Sprintf("%s, so the head's rate is at most %s.", text, headBound(c))
	case r.Verdict == verdict.ChangeUnchanged:
		return fmt.Sprintf("%s; the rates differ by less than %.3g points.", text, 100*c.Margin)
	case r.Verdict == verdict.ChangeImproved && slices.ContainsFunc(r.Contrasts, func(c verdict.Contrast) bool { return !c.HeadClean() }):
		return text + "; the head fails less often, but it still fails."
	case r.Verdict == verdict.ChangeImproved:
		return text + ", which is too few clean trials to call it fixed."
	case r.Verdict == verdict.ChangeInconclusive && c.Base.NotPassed() == 0:
		return text + "; a base that never failed cannot show a fix."
	}
	return text + "."
}

// armRevision names a revision as typed, and the commit that it stood for.
func armRevision(r *verdict.Result, typed, arm string) string {
	if typed == "." {
		typed = "the working tree"
	}
	for _, cell := range r.Stored.Cells {
		stored, _ := r.Stored.Subject(cell.Subject)
		if cell.Arm != arm || stored.Revision == nil {
			continue
		}
		commit := store.Commit{SHA: stored.Revision.Commit}.Short()
		if stored.Revision.Dirty {
			commit += " with changes"
		}
		return fmt.Sprintf("%s (%s)", typed, commit)
	}
	return typed
}

func contrastParts(r *verdict.Result) []Part {
	sequential := r.Stored.Manifest.Sequential
	table := Table{Header: []string{"condition", "base", "head", "verdict"}}
	var details List
	l := layoutOf(r.Cells)
	for _, c := range r.Contrasts {
		label, prefix := "", ""
		if len(r.Contrasts) > 1 {
			label = l.conditionLabel(c.Condition)
			prefix = label + ": "
		}
		table.Rows = append(table.Rows, []string{label, scoreRate(c.Base, sequential), scoreRate(c.Head, sequential), string(c.Verdict)})
		if c.Base.NotPassed()+c.Head.NotPassed() > 0 {
			details = append(details, prefix+contrastDetail(c, r.Asked.Below))
		}
	}
	arms := fmt.Sprintf("The base is %s and the head is %s", armRevision(r, r.Asked.Base, store.BaseArm), armRevision(r, r.Asked.Head, store.HeadArm))
	if len(r.Contrasts) == 1 {
		table.Header, table.Rows[0] = table.Header[1:], table.Rows[0][1:]
	}
	if len(l.constant) > 0 {
		arms += ", under " + l.constant.String()
	}
	parts := []Part{Paragraph(arms + ". Failures/trials and rate (95% interval):"), table}
	if len(details) > 0 {
		parts = append(parts, details)
	}
	if tests := comparedTests(r); len(tests.Rows) > 0 {
		parts = append(parts, tests)
	}
	if len(r.MissingTests) > 0 {
		text := "Failed in the base, and did not run in the head: " + some(r.MissingTests, comparedNames, ", ") + ". Skipping or removing a test fixes nothing"
		if !verdict.AnyTestDropped(r.Contrasts) {
			text += "; check that it was only renamed"
		}
		parts = append(parts, Warning(text+"."))
	}
	return parts
}

func contrastDetail(c verdict.Contrast, below float64) string {
	text := "No pair of containers disagreed."
	if disagreed := c.Votes.FirstLost + c.Votes.SecondLost; disagreed > 0 {
		worse, lost := store.BaseArm, c.Votes.FirstLost
		if c.Votes.SecondLost > lost {
			worse, lost = store.HeadArm, c.Votes.SecondLost
		}
		text = fmt.Sprintf("Of %s of containers that disagreed, the %s did worse in %d.", Quantity(disagreed, "pair"), worse, lost)
	}
	text += fmt.Sprintf(" Head minus base is %s to %s points.", points(c.DifferenceLow), points(c.DifferenceHigh))
	if c.Better() && c.HeadClean() {
		relation := "is"
		if c.HeadHigh >= c.FixedBelow {
			relation = "for fixed must be"
		}
		text += fmt.Sprintf(" The head's upper bound, %s, %s under both --below (%s) and a quarter of the base's lower bound of %s.",
			headBound(c), relation, exactPercent(below), Percent(c.BaseLow))
	}
	return text
}

// comparedTests lists the tests that failed in either arm, over all conditions.
func comparedTests(r *verdict.Result) Table {
	type testInArm struct{ test, arm string }
	scores, armTrials, quiet := map[testInArm]verdict.Score{}, map[string]int{}, map[string]bool{}
	var names []string
	for _, cell := range r.Cells {
		if cell.Arm != store.BaseArm && cell.Arm != store.HeadArm {
			continue
		}
		armTrials[cell.Arm] += cell.Trials
		for _, test := range cell.Tests {
			score := scores[testInArm{test.Name, cell.Arm}]
			score.Add(verdict.Score{Trials: test.Trials, Failures: test.Failures, Other: test.OtherFailures})
			scores[testInArm{test.Name, cell.Arm}] = score
			quiet[test.Name] = quiet[test.Name] || test.Quiet
			if score.NotPassed() > 0 {
				names = append(names, test.Name)
			}
		}
	}
	entry := func(name, arm string) string {
		score := scores[testInArm{name, arm}]
		if quiet[name] {
			score.Trials = armTrials[arm]
		}
		if score.Trials == 0 {
			return "no result"
		}
		return scoreText(score)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	table := Table{Header: []string{"test", "base", "head"}}
	for _, name := range names[:min(len(names), comparedNames)] {
		table.Rows = append(table.Rows, []string{name, entry(name, store.BaseArm), entry(name, store.HeadArm)})
	}
	if len(names) > comparedNames {
		table.Rows = append(table.Rows, []string{fmt.Sprintf("and %d more", len(names)-comparedNames), "", ""})
	}
	return table
}

func newSignatureParts(c *verdict.Comparison) []Part {
	if len(c.NewSignatures) == 0 {
		return nil
	}
	var list List
	for _, signature := range c.NewSignatures[:min(len(c.NewSignatures), comparedNames)] {
		list = append(list, fmt.Sprintf("%s: %s", Quantity(signature.Count, "time"), signature.Text))
	}
	if more := len(c.NewSignatures) - len(list); more > 0 {
		list = append(list, fmt.Sprintf("and %d more", more))
	}
	return []Part{Paragraph("The base never failed with these signatures:"), list}
}

func comparisonAdvice(r *verdict.Result) []Part {
	if len(r.Contrasts) == 0 {
		return nil
	}
	longer := "give it a longer --budget"
	if r.Asked.Trials > 0 {
		longer = "leave out -n, and it runs until it can tell"
	}
	c := tellingContrast(r.Comparison)
	var advice List
	switch {
	case c.TestDropped:
		advice = append(advice, "Make the head run that test. If it was meant to go, leave it out of the command, so that both revisions run the same tests.")
	case r.Verdict == verdict.ChangeInconclusive && c.Base.Failures == 0 && c.Base.Other > 0:
		advice = append(advice, "The base failed, but never in the way that --match asks for. Hold the pattern against its failures below.")
	case r.Verdict == verdict.ChangeInconclusive && c.Base.Failures == 0 && c.HeadClean():
		advice = append(advice,
			"Make the base fail first: with the base checked out, `racelab hunt` searches for a condition and writes a recipe. Then compare with --under RECIPE.",
			"Or try conditions yourself, such as --load 4, --cpus 0.5 or --cores 1.",
			fmt.Sprintf("The base's rate can still be up to %s. For a failure rarer than that, %s.",
				Percent(verdict.Rule{Sequential: r.Stored.Manifest.Sequential}.Interval(c.Base).High), longer))
	case r.Verdict == verdict.ChangeInconclusive && c.Base.NotPassed() > 0 && c.Head.Other > c.Head.Failures:
		advice = append(advice, "The head may only be failing in another way now; read those failures below.")
	case r.Verdict == verdict.ChangeInconclusive && (c.DifferenceLow > 0 || c.DifferenceHigh < 0):
		advice = append(advice, fmt.Sprintf("The rates seem to differ, but too few pairs of containers agree on it to rule out chance. To settle it, %s.", longer))
	case r.Verdict == verdict.ChangeInconclusive:
		width := math.Max(-c.DifferenceLow, c.DifferenceHigh)
		advice = append(advice, fmt.Sprintf("No change is shown yet, and unchanged needs the rates within %.3g points, where they could be %.3g apart. To settle it, %s.",
			100*c.Margin, 100*width, longer))
	case r.Verdict == verdict.ChangeImproved && !slices.ContainsFunc(r.Contrasts, func(c verdict.Contrast) bool { return !c.HeadClean() }):
		advice = append(advice, fmt.Sprintf("Up to about %d clean trials of the head would show fixed; %s.", stats.TrialsToBound(c.FixedBelow), longer))
	}
	if r.Verdict != verdict.ChangeRegressed && slices.ContainsFunc(r.Contrasts, func(c verdict.Contrast) bool { return c.Head.Other > 0 }) {
		advice = append(advice, "Failures that miss --match are not passes, so the head cannot be called fixed. Mend them, or narrow the command to the test in question.")
	}
	if r.Asked.RequireFixed && r.Verdict != verdict.ChangeFixed {
		advice = append(advice, "--require fixed is not met.")
	}
	if len(advice) == 0 {
		return nil
	}
	return []Part{advice}
}

func breaksFinding(breaks []verdict.BreakResult) string {
	names := map[verdict.BreakVerdict][]string{}
	for _, b := range breaks {
		names[b.Verdict] = append(names[b.Verdict], b.Patch)
	}
	text := fmt.Sprintf("The tests caught %d of %s", len(names[verdict.BreakCaught]), Quantity(len(breaks), "break"))
	if missed := names[verdict.BreakMissed]; len(missed) > 0 {
		text += "; nothing caught " + some(missed, 3, ", ")
	}
	if open := names[verdict.BreakInconclusive]; len(open) > 0 {
		text += "; inconclusive: " + some(open, 3, ", ")
	}
	return text + "."
}

func breakParts(r *verdict.Result) []Part {
	table := Table{Header: []string{"break", "failures", "verdict", "made these fail"}}
	var control verdict.Score
	var advice List
	for _, b := range r.Breaks {
		control = b.Unbroken
		table.Rows = append(table.Rows, []string{b.Patch, scoreText(b.Broken), string(b.Verdict), some(catchNames(r, b), comparedNames, ", ")})
		if len(b.AlsoFailed) > 0 {
			advice = append(advice, b.Patch+": these failed only with it, but too seldom to rule out chance: "+some(b.AlsoFailed, comparedNames, ", ")+".")
		}
		switch {
		case b.Verdict == verdict.BreakMissed:
			advice = append(advice, b.Patch+": no test noticed it. If it opens a race, add the condition that brings the race out (--under RECIPE); otherwise a test is missing.")
		case b.Verdict == verdict.BreakInconclusive && control.Trials > 0 && control.NotPassed() == control.Trials:
			advice = append(advice, b.Patch+": the unbroken head fails every trial, which would hide a catch. Make the head pass first.")
		case b.Verdict == verdict.BreakInconclusive && b.FailsOtherwise():
			advice = append(advice, b.Patch+": it made trials fail, but in a way that --match does not match. Read those failures below; if they are a catch, widen --match.")
		case b.Verdict == verdict.BreakInconclusive:
			advice = append(advice, b.Patch+": too few trials to tell it from the unbroken head. Leave out -n, or give it a longer --budget.")
		}
	}
	table.Rows = slices.Insert(table.Rows, 0, []string{store.UnbrokenArm, scoreText(control), "control", ""})
	parts := []Part{Paragraph("Each patch was applied alone to " + armRevision(r, r.Asked.Head, store.UnbrokenArm) + "."), table}
	if len(advice) > 0 {
		parts = append(parts, advice)
	}
	return parts
}

func catchNames(r *verdict.Result, b verdict.BreakResult) (names []string) {
	l := layoutOf(r.Cells)
	for _, catch := range b.CaughtBy {
		name := "the command"
		if catch.Test != nil {
			name = *catch.Test
		}
		name += " " + scoreText(catch.Broken)
		if len(l.header()) > 0 {
			name += " (" + l.conditionLabel(catch.Condition) + ")"
		}
		names = append(names, name)
	}
	return names
}
