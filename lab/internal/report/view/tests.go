package view

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
)

const shownTests = 20

// testParts names the tests that failed, each with the cell in which it failed most.
func testParts(cells []summary.Cell) []page.Part {
	failed, named := summary.FailedTests(cells)
	// The table of cells has already said all about a single test.
	if len(failed) == 0 || named == 1 && len(cells) > 1 && failed[0].Masked == 0 {
		return nil
	}
	l := LayoutOf(cells)
	table := page.Table{Caption: testsCaption(cells, failed, named), Header: []string{"test", "failures", "rate (95% interval)"}}
	if len(cells) > 1 {
		table.Header = []string{"test", "failures", "most often in", "there"}
	}
	first, rest := page.First(failed, shownTests, "failed test")
	for _, test := range first {
		row := []string{test.Worst.Name, page.Fraction(test.Counts)}
		if test.Masked > 0 {
			row[1] += fmt.Sprintf(" (%d masked)", test.Masked)
		}
		if len(cells) > 1 {
			row = append(row, l.Label(*test.Where), page.Rate(test.Worst.Counts))
		} else {
			row = append(row, fmt.Sprintf("%s (%s)", page.Percent(*test.Worst.Rate), page.RateInterval(test.Worst.Counts)))
		}
		table.Rows = append(table.Rows, row)
	}
	return []page.Part{table, rest}
}

func testsCaption(cells []summary.Cell, failed []*summary.TestTotal, named int) string {
	unexplained := slices.ContainsFunc(cells, func(cell summary.Cell) bool {
		explained := lo.SumBy(cell.Tests, func(test summary.Test) int { return test.Failures })
		return explained < cell.Failures || cell.OtherFailures > 0
	})
	// Output that names only the tests that failed does not tell how many there are.
	counted := !slices.ContainsFunc(failed, func(t *summary.TestTotal) bool { return t.Worst.Quiet })
	caption := page.Quantity(len(failed), "test") + " failed"
	if counted {
		caption = fmt.Sprintf("%d of %s failed", len(failed), page.Quantity(named, "test"))
	}
	switch {
	case unexplained:
		return caption + ", and some trials failed in other ways:"
	case len(failed) == 1 && !counted:
		return "Of the tests that ran, only this test failed:"
	case len(failed) == 1 && named > 1:
		return fmt.Sprintf("Of %d tests, only this test failed:", named)
	}
	return caption + ":"
}
