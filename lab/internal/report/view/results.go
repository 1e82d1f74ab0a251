package view

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// ExpectationsSentence sums up a run's expectations.
func ExpectationsSentence(r *verdict.Result) string {
	size := fmt.Sprintf("%s, %s", page.Quantity(len(r.Cells), "cell"), page.Quantity(summary.Total(r.Cells).Trials, "trial"))
	broken, open := len(WithExpectation(r.Cells, verdict.ExpectationBroken)), len(WithExpectation(r.Cells, verdict.ExpectationInconclusive))
	switch {
	case len(r.Cells) == 0:
		return "No trial ran."
	case broken+open > 0:
		return fmt.Sprintf("Expectations: %d broken, %d inconclusive, %d met (%s).", broken, open, len(r.Cells)-broken-open, size)
	case r.Exit != verdict.ExitOK:
		return fmt.Sprintf("Every expectation was met in what was measured (%s), but the run is not complete.", size)
	}
	return fmt.Sprintf("Every expectation was met (%s).", size)
}

// Results is a scenario's description and its tables.
func Results(r *verdict.Result, cells []summary.Cell) []page.Part {
	return append(About(r, cells), Tables(cells))
}

// About is a scenario's description, and what its cells share.
func About(r *verdict.Result, cells []summary.Cell) []page.Part {
	subject, _ := r.Stored.Subject(cells[0].Stored.Subject)
	about := strings.TrimSpace(subject.About)
	if shared := LayoutOf(cells).Constant; len(shared) > 0 {
		about += " Every cell has " + strings.Join(settings(shared, shared.Axes()), ", ") + "."
	}
	return []page.Part{page.Paragraph(about), DefaultGOMAXPROCS(cells)}
}

// DefaultGOMAXPROCS gives the value that was in force in the cells that set none, since a quota can lower it.
func DefaultGOMAXPROCS(cells []summary.Cell) page.Paragraph {
	unset := where(cells, func(c summary.Cell) bool {
		return c.Observed.GOMAXPROCS != nil && IsPlain(c.Condition, condition.GOMAXPROCS) && IsPlain(c.Condition, condition.Variable("GOMAXPROCS"))
	})
	groups := lo.PartitionBy(unset, func(c summary.Cell) int { return *c.Observed.GOMAXPROCS })
	if len(groups) == 0 {
		return ""
	}
	l := LayoutOf(unset)
	values := lo.Map(groups, func(same []summary.Cell, _ int) string {
		if len(groups) == 1 {
			return strconv.Itoa(*same[0].Observed.GOMAXPROCS)
		}
		labels := lo.Map(same, func(c summary.Cell, _ int) string { return l.Label(c) })
		return fmt.Sprintf("%d (%s)", *same[0].Observed.GOMAXPROCS, page.Some(labels, 3, "; "))
	})
	return page.Paragraph("The default GOMAXPROCS was " + strings.Join(values, " and ") + ".")
}

// FitTerminal is how many cells a terminal shows without burying the verdict.
const FitTerminal = 40

// WithExpectation picks cells by what became of their expectation.
func WithExpectation(cells []summary.Cell, expectation string) []summary.Cell {
	return where(cells, func(c summary.Cell) bool { return c.Expectation == expectation })
}

// Unmet is the cells whose expectation is broken, and then the inconclusive ones.
func Unmet(cells []summary.Cell) []summary.Cell {
	return append(WithExpectation(cells, verdict.ExpectationBroken), WithExpectation(cells, verdict.ExpectationInconclusive)...)
}
