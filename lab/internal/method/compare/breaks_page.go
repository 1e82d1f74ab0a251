package compare

import (
	"fmt"
	"slices"

	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store"
)

func breaksFinding(breaks []BreakResult) string {
	names := map[BreakVerdict][]string{}
	for _, b := range breaks {
		names[b.Verdict] = append(names[b.Verdict], b.Patch)
	}
	text := fmt.Sprintf("The tests caught %d of %s", len(names[BreakCaught]), page.Quantity(len(breaks), "break"))
	if missed := names[BreakMissed]; len(missed) > 0 {
		text += "; nothing caught " + page.Some(missed, 3, ", ")
	}
	if open := names[BreakInconclusive]; len(open) > 0 {
		text += "; inconclusive: " + page.Some(open, 3, ", ")
	}
	return text + "."
}

func breakParts(r judged) []page.Part {
	table := page.Table{Header: []string{"break", "failures", "verdict", "made these fail"}}
	var control store.Score
	var advice page.List
	for _, b := range r.Breaks {
		control = b.Unbroken
		table.Rows = append(table.Rows, []string{b.Patch, paired.Text(b.Broken), string(b.Verdict), page.Some(catchNames(r, b), comparedNames, ", ")})
		if len(b.AlsoFailed) > 0 {
			advice = append(advice, b.Patch+": these failed only with it, but too seldom to rule out chance: "+page.Some(b.AlsoFailed, comparedNames, ", ")+".")
		}
		switch {
		case b.Verdict == BreakMissed:
			advice = append(advice, b.Patch+": no test noticed it. If it opens a race, add the condition that brings the race out (--under RECIPE); otherwise a test is missing.")
		case len(b.Gaps) > 0:
			advice = append(advice, b.Patch+": "+b.Gaps[0].Text+".")
		case b.Verdict == BreakInconclusive && control.Trials > 0 && control.NotPassed() == control.Trials:
			advice = append(advice, b.Patch+": the unbroken head fails every trial, which would hide a catch. Make the head pass first.")
		case b.Verdict == BreakInconclusive && b.FailsOtherwise():
			advice = append(advice, b.Patch+": it made trials fail, but in a way that --match does not match. Read those failures below; if they are a catch, widen --match.")
		case b.Verdict == BreakInconclusive:
			advice = append(advice, b.Patch+": too few trials to tell it from the unbroken head. Leave out -n, or give it a longer --budget.")
		}
	}
	table.Rows = slices.Insert(table.Rows, 0, []string{UnbrokenArm, paired.Text(control), "control", ""})
	parts := []page.Part{page.Paragraph("Each patch was applied alone to " + armRevision(r, r.Asked.Head, UnbrokenArm) + "."), table}
	if len(advice) > 0 {
		parts = append(parts, advice)
	}
	return parts
}

func catchNames(r judged, b BreakResult) (names []string) {
	l := view.LayoutOf(r.Cells)
	for _, catch := range b.CaughtBy {
		name := "the command"
		if catch.Test != nil {
			name = *catch.Test
		}
		name += " " + paired.Text(catch.Broken)
		if len(l.Header()) > 0 {
			name += " (" + l.ConditionLabel(catch.Condition) + ")"
		}
		names = append(names, name)
	}
	return names
}
