package report

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
)

const shownGaps, shownSkips = 10, 5

// gapSections say what keeps a run from being good news, and list the other tests that were skipped.
func gapSections(r *verdict.Result) []page.Section {
	var gaps, skips []string
	told := map[string]bool{}
	for _, same := range lo.PartitionBy(r.Gaps, func(gap verdict.Gap) string { return gap.Text }) {
		told[same[0].Test] = true
		where := ""
		switch {
		case len(same) > 1:
			where = fmt.Sprintf("In %d cells, such as %s: ", len(same), same[0].Cell)
		case same[0].Cell != "" && len(r.Cells)+len(r.Staged) > 1:
			where = "In " + same[0].Cell + ": "
		}
		gaps = append(gaps, where+same[0].Text+".")
	}
	for _, skip := range lo.FlatMap(r.Cells, func(cell summary.Cell, _ int) []summary.Skip { return cell.Skipped }) {
		if told[skip.Name] {
			continue
		}
		told[skip.Name] = true
		if skip.Reason != "" {
			skip.Name += ": " + skip.Reason
		}
		skips = append(skips, skip.Name)
	}
	return []page.Section{
		{Heading: "No evidence", Parts: []page.Part{page.Capped(gaps, shownGaps)}, Essential: true},
		{Heading: "Skipped tests", Parts: []page.Part{page.Capped(skips, shownSkips)}},
	}
}
