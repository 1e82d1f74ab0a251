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

// PageOf lays out a judged run: what its method leads with, and then what every run has.
func PageOf(r *verdict.Result) page.Page {
	doc := r.Answer.Page(r)
	doc.Private = privacy.Of(r.Stored.Manifest)
	doc.Sections = append(doc.Sections, page.Section{Heading: "Warnings", Parts: warningParts(r), Essential: true})
	doc.Sections = append(doc.Sections, backgroundSections(r, doc)...)
	doc.Sections = slices.DeleteFunc(doc.Sections, func(s page.Section) bool { return len(s.Parts) == 0 })
	return doc
}

// EvidencePage is the page of a run in a folder that has a script to repeat it.
func EvidencePage(r *verdict.Result, script string) page.Page {
	doc := PageOf(r)
	own := page.Section{Heading: "Run it yourself", Essential: true, Parts: []page.Part{
		page.Code{Caption: "In the attached folder, with Docker and a shell:", Text: page.ShellWords("sh", script)},
		page.Code{Caption: "Or the whole experiment, with racelab:", Text: "racelab run ."},
	}}
	doc.Sections = slices.Insert(doc.Sections, slices.IndexFunc(doc.Sections, func(s page.Section) bool { return s.Heading == observedHeading }), own)
	return doc
}

// warningParts gives each warning once, with the cells that it is about.
func warningParts(r *verdict.Result) (parts []page.Part) {
	for _, warning := range r.Warnings {
		parts = append(parts, page.Warning(warning))
	}
	type located struct {
		summary.Doubt
		cell *summary.Cell
	}
	var all []located
	for i, cell := range r.Cells {
		for _, doubt := range cell.Doubts {
			all = append(all, located{doubt, &r.Cells[i]})
		}
	}
	const shownWarnings = 20
	l := view.LayoutOf(r.Cells)
	folded := lo.PartitionBy(all, func(d located) [2]string { return [2]string{d.Seen, d.Advice} })
	for _, same := range folded[:min(len(folded), shownWarnings)] {
		doubt := same[0].Doubt
		where := l.Label(*same[0].cell)
		if len(same) > 1 {
			where = fmt.Sprintf("in %d of %d cells, such as %s", len(same), len(r.Cells), where)
		}
		if len(r.Cells) > 1 {
			doubt.Detail = strings.TrimSuffix(where+": "+doubt.Detail, ": ")
		}
		parts = append(parts, page.Warning(doubt.String()))
	}
	if len(folded) > shownWarnings {
		parts = append(parts, page.Paragraph(page.Quantity(len(folded)-shownWarnings, "more warning")+"; --format json has them all."))
	}
	return parts
}
