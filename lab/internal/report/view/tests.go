package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
)

const shownTests = 20

// testTotal is one test over several cells.
type testTotal struct {
	summary.Counts
	worst summary.Test
	where *summary.Cell
}

func testTotals(cells []summary.Cell) map[string]testTotal {
	totals := map[string]testTotal{}
	for i, cell := range cells {
		for _, test := range cell.Tests {
			total := totals[test.Name]
			total.Trials += test.Trials
			total.Failures += test.Failures
			total.Masked += test.Masked
			if test.Failures > 0 && (total.where == nil || *test.Rate > *total.worst.Rate) {
				total.worst, total.where = test, &cells[i]
			}
			totals[test.Name] = total
		}
	}
	return totals
}

// testParts names the tests that failed, each with the cell in which it failed most.
func testParts(cells []summary.Cell) []page.Part {
	totals := testTotals(cells)
	failed := slices.DeleteFunc(slices.Collect(maps.Values(totals)), func(t testTotal) bool { return t.Failures == 0 })
	// A comparison has its own table of tests, arm against arm.
	if len(failed) == 0 || slices.ContainsFunc(cells, isCompared) {
		return nil
	}
	// The table of cells has already said all about a single test.
	if len(totals) == 1 && len(cells) > 1 && failed[0].Masked == 0 {
		return nil
	}
	slices.SortFunc(failed, func(a, b testTotal) int {
		return cmp.Or(b.Failures-a.Failures, cmp.Compare(a.worst.Name, b.worst.Name))
	})

	l := LayoutOf(cells)
	table := page.Table{Caption: testsCaption(cells, failed, len(totals)), Header: []string{"test", "failures", "rate (95% interval)"}}
	if len(cells) > 1 {
		table.Header = []string{"test", "failures", "most often in", "there"}
	}
	for _, test := range failed[:min(len(failed), shownTests)] {
		row := []string{test.worst.Name, page.Fraction(test.Counts)}
		if test.Masked > 0 {
			row[1] += fmt.Sprintf(" (%d masked)", test.Masked)
		}
		if len(cells) > 1 {
			row = append(row, l.Label(*test.where), page.Rate(test.worst.Counts))
		} else {
			row = append(row, fmt.Sprintf("%s (%s)", page.Percent(*test.worst.Rate), page.RateInterval(test.worst.Counts)))
		}
		table.Rows = append(table.Rows, row)
	}
	if len(failed) > shownTests {
		return []page.Part{table, page.Paragraph(page.Quantity(len(failed)-shownTests, "more test") + " failed; --format json has them all.")}
	}
	return []page.Part{table}
}

func isCompared(cell summary.Cell) bool {
	return cell.Arm != cell.Stored.StepsFrom && (cell.Arm == "base" || cell.Arm == "unbroken")
}

func testsCaption(cells []summary.Cell, failed []testTotal, named int) string {
	unexplained := slices.ContainsFunc(cells, func(cell summary.Cell) bool {
		explained := 0
		for _, test := range cell.Tests {
			explained += test.Failures
		}
		return explained < cell.Failures || cell.OtherFailures > 0
	})
	// Output that names only the tests that failed does not tell how many there are.
	counted := !slices.ContainsFunc(failed, func(t testTotal) bool { return t.worst.Quiet })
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
