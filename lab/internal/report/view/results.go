package view

import (
	"fmt"
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// ExpectationsSentence sums up a run's expectations.
func ExpectationsSentence(r *verdict.Result) string {
	trials := 0
	for _, cell := range r.Cells {
		trials += cell.Trials
	}
	size := fmt.Sprintf("%s, %s", page.Quantity(len(r.Cells), "cell"), page.Quantity(trials, "trial"))
	broken, open := len(WithExpectation(r.Cells, verdict.ExpectationBroken)), len(WithExpectation(r.Cells, verdict.ExpectationInconclusive))
	switch {
	case len(r.Cells) == 0:
		return "No trial ran."
	case broken+open > 0:
		return fmt.Sprintf("Expectations: %d broken, %d inconclusive, %d held (%s).", broken, open, len(r.Cells)-broken-open, size)
	case r.Exit != verdict.ExitHeld:
		return fmt.Sprintf("Every expectation held in what was measured (%s), but the run is not complete.", size)
	}
	return fmt.Sprintf("Every expectation held (%s).", size)
}

// Results is a scenario's description and its tables.
func Results(r *verdict.Result, cells []summary.Cell) []page.Part {
	return append(About(r, cells), Tables(cells))
}

// About is a scenario's description, and what its cells share.
func About(r *verdict.Result, cells []summary.Cell) []page.Part {
	var about []string
	if subject, known := r.Stored.Subject(cells[0].Stored.Subject); known && subject.About != "" {
		about = append(about, strings.TrimSpace(subject.About))
	}
	l := LayoutOf(cells)
	if len(l.Constant) > 0 {
		var settings []string
		for _, axis := range l.Constant.Axes() {
			settings = append(settings, Setting(l.Constant, axis))
		}
		about = append(about, "Every cell has "+strings.Join(settings, ", ")+".")
	}
	if len(about) == 0 {
		return nil
	}
	return []page.Part{page.Paragraph(strings.Join(about, " "))}
}

// Tables gives a terminal one table, and a document every arm's latency too.
func Tables(cells []summary.Cell) page.Part {
	rates := rateGrid(cells)
	medians := medianGrid(cells)
	rates.Caption, medians.Caption = "Failures/trials and rate (95% interval):", "Median latency in ms (95% interval):"
	terminal := CellTable(cells)
	if both := withMedians(cells); LayoutOf(cells).arms && len(both.Rows) > 1 {
		both.Caption, both.Narrow = "Failures/trials and rate, then median latency in ms, with 95% intervals:", new(terminal)
		terminal = both
	}
	return page.Either{Terminal: []page.Part{terminal}, Document: []page.Part{rates, medians}}
}

// FitTerminal is how many cells a terminal shows without burying the verdict.
const FitTerminal = 40
