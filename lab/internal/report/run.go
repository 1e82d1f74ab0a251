package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

const shownWarnings = 20

// PageOf lays out a judged run: what its method leads with, and then what every run has.
func PageOf(r *verdict.Result) page.Page {
	doc := r.Answer.Page(r)
	doc.Private = privacy.Of(r.Stored.Manifest)
	featured := lo.Filter(r.Cells, func(c summary.Cell, _ int) bool { return len(r.Featured) == 0 || slices.Contains(r.Featured, c.ID) })
	warnings := page.Either{Terminal: warningParts(r, featured), Document: warningParts(r, r.Cells)}
	doc.Sections = append(doc.Sections, gapSections(r)...)
	doc.Sections = append(doc.Sections, page.Section{Heading: "Warnings", Parts: []page.Part{warnings}, Essential: true})
	doc.Sections = append(doc.Sections, backgroundSections(r, doc)...)
	return doc
}

// warningParts gives each warning once, with the cells that it is about.
func warningParts(r *verdict.Result, cells []summary.Cell) []page.Part {
	type located struct {
		summary.Doubt
		where string
	}
	var all []located
	l := view.LayoutOf(r.Cells)
	for _, cell := range cells {
		for _, doubt := range cell.Doubts {
			all = append(all, located{doubt, l.Label(cell)})
		}
	}
	parts := lo.Map(r.Warnings, func(text string, _ int) page.Part { return page.Warning(text) })
	folded, rest := page.First(lo.PartitionBy(all, func(d located) [2]string { return [2]string{d.Seen, d.Advice} }), shownWarnings, "warning")
	for _, same := range folded {
		doubt, where := same[0].Doubt, same[0].where
		if len(same) > 1 {
			where = fmt.Sprintf("in %d of %d cells, such as %s", len(same), len(cells), where)
		}
		if len(cells) > 1 {
			doubt.Detail = strings.TrimSuffix(where+": "+doubt.Detail, ": ")
		}
		parts = append(parts, page.Warning(doubt.String()))
	}
	return append(parts, rest)
}
