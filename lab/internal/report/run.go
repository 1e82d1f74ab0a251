package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// PageOf lays out a judged run: what its kind of run leads with, and then what every run has.
func PageOf(r *verdict.Result) Page {
	var page Page
	switch r.Stored.Manifest.Kind {
	case store.KindCompare:
		page = comparePage(r)
	case store.KindHunt:
		page = huntPage(r)
	case store.KindBisect:
		page = bisectPage(r)
	case store.KindSweep:
		page = sweepPage(r)
	default:
		page = runPage(r)
	}
	if r.Stored.Manifest.Kind != store.KindRun {
		page.Sections = append(page.Sections, strategySections(r)...)
	}
	if page.Title == "" {
		page.Title = "racelab run " + filepath.Base(r.Run)
	}
	page.private = redactionOf(r.Stored.Manifest)
	if r.Repeat != nil {
		page.Sections = append(page.Sections, repeatSection(r))
		page.Finding += " " + repeatSentence(r.Repeat)
	}
	page.Sections = append(page.Sections, Section{Heading: "Warnings", Parts: warningParts(r), essential: true})
	page.Sections = append(page.Sections, backgroundSections(r, page.private)...)
	page.Sections = slices.DeleteFunc(page.Sections, func(s Section) bool { return len(s.Parts) == 0 })
	for _, section := range page.Sections {
		for i, part := range section.Parts {
			if figure, isFigure := part.(Figure); isFigure {
				figure.private = page.private
				section.Parts[i] = figure
			}
		}
	}
	return page
}

// EvidencePage is the page of a run in a folder that has a script to repeat it.
func EvidencePage(r *verdict.Result, script string) Page {
	page := PageOf(r)
	own := Section{Heading: "Run it yourself", essential: true, Parts: []Part{
		Code{Caption: "In the attached folder, with Docker and a shell:", Text: ShellWords("sh", script)},
		Code{Caption: "Or the whole experiment, with racelab:", Text: "racelab run ."},
	}}
	page.Sections = slices.Insert(page.Sections, slices.IndexFunc(page.Sections, func(s Section) bool { return s.Heading == observedHeading }), own)
	return page
}

func runPage(r *verdict.Result) Page {
	var page Page
	scenarios := byScenario(r.Cells)
	for _, cells := range scenarios {
		sentence, brief := finding(cells, r.Stored.Manifest.Sequential)
		parts := aboutParts(r, cells)
		if len(scenarios) == 1 {
			page.Finding = sentence
		} else {
			parts = append(parts, either{terminal: []Part{Paragraph(brief)}, document: []Part{Paragraph(sentence)}})
		}
		parts = append(parts, resultTables(cells))
		page.Sections = append(page.Sections, Section{Heading: cells[0].Scenario, Parts: slices.Concat(parts, failureParts(r.Stored, cells), Figures(cells))})
	}
	var reasons List
	l := layoutOf(r.Cells)
	for _, same := range groupBy(unmet(r.Cells), func(c summary.Cell) string { return c.Expectation + c.Reason }) {
		reasons = append(reasons, fmt.Sprintf("%s (%s): %s.", same[0].Expectation, some(labels(l, same), 3, "; "), same[0].Reason))
	}
	expectations := Section{Heading: "Expectations", essential: true}
	if len(reasons) > 0 {
		expectations.Parts = []Part{reasons}
	}
	if len(scenarios) != 1 {
		page.Finding = expectationsSentence(r)
	} else if len(reasons) == 0 {
		expectations.Parts = []Part{Paragraph(expectationsSentence(r))}
	}
	page.Sections = append(page.Sections, expectations)
	return page
}

func labels(l layout, cells []summary.Cell) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = l.label(cell)
	}
	return names
}

func expectationsSentence(r *verdict.Result) string {
	trials := 0
	for _, cell := range r.Cells {
		trials += cell.Trials
	}
	size := fmt.Sprintf("%s, %s", Quantity(len(r.Cells), "cell"), Quantity(trials, "trial"))
	broken, open := len(withExpectation(r.Cells, verdict.ExpectationBroken)), len(withExpectation(r.Cells, verdict.ExpectationInconclusive))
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

// resultParts is a scenario's description and its tables.
func resultParts(r *verdict.Result, cells []summary.Cell) []Part {
	return append(aboutParts(r, cells), resultTables(cells))
}

// aboutParts is a scenario's description, and what its cells share.
func aboutParts(r *verdict.Result, cells []summary.Cell) []Part {
	var about []string
	if subject, known := r.Stored.Subject(cells[0].Stored.Subject); known && subject.About != "" {
		about = append(about, strings.TrimSpace(subject.About))
	}
	l := layoutOf(cells)
	if len(l.constant) > 0 {
		var settings []string
		for _, axis := range l.constant.Axes() {
			settings = append(settings, setting(l.constant, axis))
		}
		about = append(about, "Every cell has "+strings.Join(settings, ", ")+".")
	}
	if len(about) == 0 {
		return nil
	}
	return []Part{Paragraph(strings.Join(about, " "))}
}

// resultTables gives a terminal one table, and a document every arm's latency too.
func resultTables(cells []summary.Cell) Part {
	rates := captioned{"Failures/trials and rate (95% interval):", rateGrid(cells)}
	medians := captioned{"Median latency in ms (95% interval):", medianGrid(cells)}
	tables := either{terminal: []Part{CellTable(cells)}, document: []Part{rates, medians}}
	if both := withMedians(cells); layoutOf(cells).arms && len(both.Rows) > 1 && tableWidth(both) <= widestGrid {
		tables.terminal = []Part{captioned{"Failures/trials and rate, then median latency in ms, with 95% intervals:", both}}
	}
	return tables
}

// strategySections are the failures of a run that leads with a verdict of its own.
func strategySections(r *verdict.Result) (sections []Section) {
	// A hunt's findings name their failures, and counts over several recipes would mean nothing.
	if r.Stored.Manifest.Kind == store.KindHunt {
		for i, cell := range r.Cells {
			sections = append(sections, Section{Heading: "Output under " + cell.Condition.String(), Parts: failureParts(r.Stored, r.Cells[i:i+1]), Background: true})
		}
		return sections
	}
	scenarios := byScenario(r.Cells)
	for _, cells := range scenarios {
		section := Section{Heading: "Failures", Parts: failureParts(r.Stored, cells), Background: r.Stored.Manifest.Kind == store.KindSweep}
		if len(scenarios) > 1 {
			section.Heading += " of " + cells[0].Scenario
		}
		sections = append(sections, section)
	}
	return sections
}

// warningParts gives each warning once, with the cells that it is about.
func warningParts(r *verdict.Result) (parts []Part) {
	for _, warning := range r.Warnings {
		parts = append(parts, Warning(warning))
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
	l := layoutOf(r.Cells)
	folded := groupBy(all, func(d located) [2]string { return [2]string{d.Seen, d.Advice} })
	for _, same := range folded[:min(len(folded), shownWarnings)] {
		doubt := same[0].Doubt
		where := l.label(*same[0].cell)
		if len(same) > 1 {
			where = fmt.Sprintf("in %d of %d cells, such as %s", len(same), len(r.Cells), where)
		}
		if len(r.Cells) > 1 {
			doubt.Detail = strings.TrimSuffix(where+": "+doubt.Detail, ": ")
		}
		parts = append(parts, Warning(doubt.String()))
	}
	if len(folded) > shownWarnings {
		parts = append(parts, Paragraph(Quantity(len(folded)-shownWarnings, "more warning")+"; --format json has them all."))
	}
	return parts
}
