package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store"
)

// comparedNames is how many tests or signatures a comparison lists.
const comparedNames = 10

// judged is a run together with its comparison.
type judged struct {
	*verdict.Result
	*Comparison
}

// Page sets the base against the head, and each break against its control.
func (c *Comparison) Page(result *verdict.Result) page.Page {
	r := judged{result, c}
	doc := page.Page{Title: "racelab compare " + strings.TrimSpace(r.Asked.Base+" "+r.Asked.Head)}
	var findings []string
	if r.Asked.Base != "" {
		findings = append(findings, comparisonFinding(r))
		if len(c.Contrasts) > 0 {
			findings = slices.Concat(findings, tellingContrast(c).recipeSentences(), c.unaskedMove())
		}
		doc.Paste = pasteParts(r)
		doc.Sections = append(doc.Sections,
			page.Section{Heading: "Base against head", Parts: contrastParts(r), Essential: true},
			page.Section{Heading: "Beyond the recipe", Parts: recipeParts(r), Essential: true},
			page.Section{Heading: "What fails in the base", Parts: raceParts(r), Background: true},
			page.Section{Heading: "New in the head", Parts: newSignatureParts(r.Comparison)},
			page.Section{Heading: "What to try next", Parts: comparisonAdvice(r)})
	}
	if len(r.Breaks) > 0 {
		findings = append(findings, breaksFinding(r.Breaks))
		doc.Sections = append(doc.Sections, page.Section{Heading: "Breaks", Parts: breakParts(r), Essential: true})
	}
	if len(r.Cells) > 0 {
		doc.Sections = append(doc.Sections, page.Section{Heading: "Plots", Parts: view.Figures(r.Cells), Background: true})
	}
	doc.Finding = strings.Join(findings, " ")
	doc.Sections = append(doc.Sections, page.Section{Heading: "Failures", Parts: view.Signatures(r.Stored, r.Cells)})
	doc.SubjectNames = map[string]string{}
	for _, cell := range slices.Backward(r.Stored.Cells) {
		doc.SubjectNames[cell.Subject] = cell.Arm
	}
	return doc
}

// SoFar is one line of progress.
func (c *Comparison) SoFar() string {
	var base, head store.Score
	for _, contrast := range c.Contrasts {
		base.Add(contrast.Base)
		head.Add(contrast.Head)
	}
	if head.Trials > 0 && c.Measure != "" {
		return fmt.Sprintf("%s, so far %s", tellingContrast(c).latency(c.Measure).Brief(), c.Verdict)
	} else if head.Trials > 0 {
		text := fmt.Sprintf("base %s, head %s, so far %s", paired.Text(base), paired.Text(head), c.Verdict)
		if _, ratio, moved := c.widestMove(); moved {
			text += "; " + ratio.Brief()
		}
		return text
	}
	var parts []string
	for _, b := range c.Breaks {
		parts = append(parts, b.Patch+" "+paired.Text(b.Broken))
	}
	return strings.Join(parts, ", ")
}

// points writes a difference of two rates, in percentage points.
func points(difference float64) string { return fmt.Sprintf("%+.1f", 100*difference) }

func exactPercent(rate float64) string { return page.TrimZeros(fmt.Sprintf("%.6f", 100*rate)) + "%" }

// headBound rounds the head's upper bound up. A run stops just under its limit, so it takes the digits that show that.
func headBound(c Contrast) string {
	scale := 1e3
	for c.HeadHigh < c.FixedBelow && math.Ceil(c.HeadHigh*scale)/scale >= c.FixedBelow && scale < 1e8 {
		scale *= 10
	}
	return exactPercent(math.Ceil(c.HeadHigh*scale) / scale)
}

// tellingContrast is the condition that shows the verdict best.
func tellingContrast(c *Comparison) Contrast {
	weight := func(x Contrast) float64 {
		w := x.Base.Rate() + x.Head.Rate()
		if c.Measure != "" {
			w = 1 - 1/x.latency(c.Measure).Fold()
		}
		switch {
		case hasGaps(x) && c.Verdict == Inconclusive, x.ByCounts != "" && c.Verdict != Regressed:
			w += 8
		case x.Verdict == c.Verdict:
			w += 4
		case x.Better() && c.Verdict == Improved:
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

func comparisonFinding(r judged) string {
	if len(r.Contrasts) == 0 {
		return "inconclusive: no trial ran."
	}
	c := tellingContrast(r.Comparison)
	text := fmt.Sprintf("%s: the base failed %s and the head %s", r.Verdict, paired.Text(c.Base), paired.Text(c.Head))
	timed := r.Measure != "" && !c.FailsMore && c.RegressedTest == ""
	if timed {
		text = fmt.Sprintf("%s: %s", r.Verdict, c.latency(r.Measure).Between("in the base", "in the head"))
	}
	if len(r.hunted.Findings) > 0 && len(r.Contrasts) == 1 {
		text += " under the recipe"
	} else if len(c.Condition) > 0 {
		text += " under " + c.Condition.String()
	}
	switch {
	case hasGaps(c) && r.Verdict == Inconclusive && c.Gaps[0].Cell == c.BaseCell:
		return fmt.Sprintf("%s, but in the base %s.", text, c.Gaps[0].Text)
	case hasGaps(c) && r.Verdict == Inconclusive:
		return fmt.Sprintf("%s, but in the head %s.", text, c.Gaps[0].Text)
	case c.RegressedTest != "":
		return fmt.Sprintf("%s, and %s fails more often in the head.", text, c.RegressedTest)
	case r.Asked.SameBuild:
		return text + "; they are the same build."
	case timed && r.Verdict == Unchanged:
		return fmt.Sprintf("%s; the medians differ by less than %s.", text, exactPercent(r.Asked.Margin))
	case timed, c.ByCounts != "", c.HoldLost && c.Better():
		return text + "."
	case r.Verdict == Fixed:
		return fmt.Sprintf("%s, so the head's rate is at most %s.", text, headBound(c))
	case r.Verdict == Unchanged:
		return fmt.Sprintf("%s; the rates differ by less than %.3g points.", text, 100*c.Margin)
	case r.Verdict == Improved && slices.ContainsFunc(r.Contrasts, func(c Contrast) bool { return !c.HeadClean() }):
		return text + "; the head fails less often, but it still fails."
	case r.Verdict == Improved:
		return text + ", which is too few clean trials to call it fixed."
	case r.Verdict == Inconclusive && c.Base.NotPassed() == 0:
		return text + "; a base that never failed cannot show a fix."
	}
	return text + "."
}

// armRevision names a revision as typed, and the commit that it stood for.
func armRevision(r judged, typed, arm string) string {
	if typed == "." {
		typed = "the working tree"
	}
	for _, cell := range r.Stored.Cells {
		stored, _ := r.Stored.Subject(cell.Subject)
		if cell.Arm != arm || stored.Revision == nil {
			continue
		}
		commit := paired.Short(stored.Revision.Commit)
		if stored.Revision.Dirty {
			commit += " with changes"
		}
		return fmt.Sprintf("%s (%s)", typed, commit)
	}
	return typed
}

func contrastParts(r judged) []page.Part {
	sequential := r.Stored.Manifest.Sequential
	table := page.Table{Header: []string{"condition", "base", "head", "verdict"}}
	var details page.List
	l := view.LayoutOf(r.Cells)
	for _, c := range r.Contrasts {
		label, prefix := "", ""
		if len(r.Contrasts) > 1 {
			label = l.ConditionLabel(c.Condition)
			prefix = label + ": "
		}
		table.Rows = append(table.Rows, []string{label, paired.RateText(c.Base, sequential), paired.RateText(c.Head, sequential), string(c.Verdict)})
		if c.Base.NotPassed()+c.Head.NotPassed() > 0 && (r.Measure == "" || c.FailsMore) {
			details = append(details, prefix+contrastDetail(c, r.Asked.Below))
		}
	}
	arms := fmt.Sprintf("The base is %s and the head is %s", armRevision(r, r.Asked.Base, BaseArm), armRevision(r, r.Asked.Head, HeadArm))
	if len(r.Contrasts) == 1 {
		table.Header, table.Rows[0] = table.Header[1:], table.Rows[0][1:]
	}
	if len(l.Constant) > 0 {
		arms += ", under " + l.Constant.String()
	}
	const rates = "Failures/trials and rate (95% interval):"
	parts := slices.Concat([]page.Part{page.Paragraph(arms + ". " + rates), table}, latencyParts(r, l))
	if r.Measure != "" {
		table.Header = table.Header[:len(table.Header)-1]
		for i, row := range table.Rows {
			table.Rows[i] = row[:len(row)-1]
		}
		parts = slices.Concat([]page.Part{page.Paragraph(arms + ".")}, latencyParts(r, l), []page.Part{page.Paragraph(rates), table})
	}
	parts = append(parts, view.DefaultGOMAXPROCS(r.Cells))
	if len(details) > 0 {
		parts = append(parts, details)
	}
	if tests := comparedTests(r); len(tests.Rows) > 0 {
		parts = append(parts, tests)
	}
	return parts
}

func contrastDetail(c Contrast, below float64) string {
	text := "No pair of containers disagreed."
	if disagreed := c.Votes.FirstLost + c.Votes.SecondLost; disagreed > 0 {
		worse, lost := BaseArm, c.Votes.FirstLost
		if c.Votes.SecondLost > lost {
			worse, lost = HeadArm, c.Votes.SecondLost
		}
		text = fmt.Sprintf("Of %s of containers that disagreed, the %s did worse in %d.", page.Quantity(disagreed, "pair"), worse, lost)
	}
	text += fmt.Sprintf(" Head minus base is %s to %s points.", points(c.DifferenceLow), points(c.DifferenceHigh))
	if c.Better() && c.HeadClean() && c.ByCounts == "" && !c.HoldLost {
		relation := "is"
		if c.HeadHigh >= c.FixedBelow {
			relation = "for fixed must be"
		}
		text += fmt.Sprintf(" The head's upper bound, %s, %s under both --below (%s) and a quarter of the base's lower bound of %s.",
			headBound(c), relation, exactPercent(below), page.Percent(c.BaseLow))
	}
	return text
}

// comparedTests lists the tests that failed in either arm, over all conditions.
func comparedTests(r judged) page.Table {
	type testInArm struct{ test, arm string }
	scores, armTrials, quiet := map[testInArm]store.Score{}, map[string]int{}, map[string]bool{}
	var names []string
	for _, cell := range r.Cells {
		if cell.Arm != BaseArm && cell.Arm != HeadArm {
			continue
		}
		armTrials[cell.Arm] += cell.Trials
		for _, test := range cell.Tests {
			score := scores[testInArm{test.Name, cell.Arm}]
			score.Add(store.Score{Trials: test.Trials, Failures: test.Failures, Other: test.OtherFailures})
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
		return paired.Text(score)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	table := page.Table{Header: []string{"test", "base", "head"}}
	for _, name := range names[:min(len(names), comparedNames)] {
		table.Rows = append(table.Rows, []string{name, entry(name, BaseArm), entry(name, HeadArm)})
	}
	if len(names) > comparedNames {
		table.Rows = append(table.Rows, []string{fmt.Sprintf("and %d more", len(names)-comparedNames), "", ""})
	}
	return table
}

func newSignatureParts(c *Comparison) []page.Part {
	if len(c.NewSignatures) == 0 {
		return nil
	}
	var list page.List
	for _, signature := range c.NewSignatures[:min(len(c.NewSignatures), comparedNames)] {
		list = append(list, fmt.Sprintf("%s: %s", page.Quantity(signature.Count, "time"), signature.Text))
	}
	if more := len(c.NewSignatures) - len(list); more > 0 {
		list = append(list, fmt.Sprintf("and %d more", more))
	}
	return []page.Part{page.Paragraph("The base never failed with these signatures:"), list}
}
