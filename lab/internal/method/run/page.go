package run

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
)

// Page gives each scenario its finding, tables, failures and plots.
func (a Answer) Page(r *verdict.Result) page.Page {
	doc := page.Page{Title: "racelab run " + filepath.Base(r.Run)}
	doc.Sections = tourSections(r, a.Headlines)
	scenarios, isTour := view.ByScenario(r.Cells), len(a.Headlines) > 0
	for i, cells := range scenarios {
		sentence, brief := a.Findings[i].Text, a.Findings[i].brief
		parts := view.About(r, cells)
		if len(scenarios) == 1 {
			doc.Finding = sentence
		} else {
			parts = append(parts, page.Either{Terminal: []page.Part{page.Paragraph(brief)}, Document: []page.Part{page.Paragraph(sentence)}})
		}
		parts = append(parts, view.Tables(cells))
		doc.Sections = append(doc.Sections, page.Section{Heading: cells[0].Scenario, Background: isTour, Parts: slices.Concat(parts, view.Failures(r.Stored, cells), view.Figures(cells))})
	}
	var reasons page.List
	l := view.LayoutOf(r.Cells)
	for _, same := range lo.PartitionBy(view.Unmet(r.Cells), func(c summary.Cell) string { return c.Expectation + c.Reason }) {
		if slices.ContainsFunc(r.Gaps, func(gap verdict.Gap) bool { return gap.Text == same[0].Reason }) {
			continue // it has a section of its own
		}
		labels := lo.Map(same, func(c summary.Cell, _ int) string { return l.Label(c) })
		reasons = append(reasons, fmt.Sprintf("%s (%s): %s.", same[0].Expectation, page.Some(labels, 3, "; "), same[0].Reason))
	}
	expectations := page.Section{Heading: "Expectations", Essential: true, Parts: []page.Part{reasons}}
	if len(scenarios) != 1 {
		doc.Finding = view.ExpectationsSentence(r)
	} else if len(reasons) == 0 {
		expectations.Parts = []page.Part{page.Paragraph(view.ExpectationsSentence(r))}
	}
	doc.Sections = append(doc.Sections, expectations)
	if len(r.Gaps) > 0 && r.Exit == verdict.ExitInconclusive {
		doc.Finding += " That is no proof: " + r.Gaps[0].Text + "."
	}
	if isTour {
		doc.Finding += tourEnding(r, a.Headlines[0].Scenario)
	}
	if a.Repeat != nil {
		doc.Sections = append(doc.Sections, repeatSection(a.Repeat))
		doc.Finding += " " + repeatSentence(a.Repeat)
	}
	if slices.ContainsFunc(r.Cells, func(c summary.Cell) bool { return c.Failures > 0 }) {
		doc.NotShown = []string{"The cause. The run shows when the failure happens and what it says; equal signatures can have different causes."}
	}
	return doc
}

// repeatSection compares a repeated run with the stored one.
func repeatSection(repeat *Agreement) page.Section {
	table := page.Table{Header: []string{"cell", "stored", "now", "rates"}}
	for _, cell := range repeat.Cells {
		word := "agree"
		switch {
		case cell.Now.Trials == 0:
			word = "not run"
		case cell.Agrees == nil:
			word = "unclear"
		case !*cell.Agrees:
			word = "DIFFER"
		}
		table.Rows = append(table.Rows, []string{cell.ID, page.Fraction(cell.Stored), page.Fraction(cell.Now), word})
	}
	parts := []page.Part{table}
	if there := repeat.OtherHost; there != nil {
		parts = append(parts, page.Paragraph(fmt.Sprintf("The stored run is from another kind of host (%s, %s, Linux %s), and rates move with the machine.",
			page.Quantity(there.CPUs, "CPU"), there.Arch, there.Kernel)))
	}
	return page.Section{Heading: "Against the stored run", Parts: parts, Essential: true}
}

func repeatSentence(repeat *Agreement) string {
	differing := lo.CountBy(repeat.Cells, func(c CellAgreement) bool { return c.Agrees != nil && !*c.Agrees })
	open := lo.CountBy(repeat.Cells, func(c CellAgreement) bool { return c.Agrees == nil })
	all := page.Quantity(len(repeat.Cells), "cell")
	switch {
	case differing > 0:
		return fmt.Sprintf("The new rates differ from the stored ones in %d of %s.", differing, all)
	case slices.ContainsFunc(repeat.Cells, func(c CellAgreement) bool { return c.Unlike }):
		return "The new rates cannot be set against the stored ones: they are not of the same tests, or not of the same failures."
	case open > 0:
		return fmt.Sprintf("In %d of %s there are too few trials to tell whether the new rate matches the stored one; a larger -n can settle it.", open, all)
	}
	return "The new rates agree with the stored ones: no cell differs by more than chance allows."
}
