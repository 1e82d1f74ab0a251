package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// How much of a scenario's failures a report shows. The JSON has all.
const (
	// TerminalSignatures is also how many a JUnit case lists.
	TerminalSignatures = 5
	documentSignatures = 20
)

// failure is a signature over several cells.
type failure struct {
	summary.Signature
	arms  []string
	other bool // it missed --match
}

func failuresOf(cells []summary.Cell) []failure {
	var all []failure
	for _, cell := range cells {
		for i, signature := range slices.Concat(cell.Signatures, cell.OtherSignatures) {
			all = append(all, failure{signature, []string{cell.Arm}, i >= len(cell.Signatures)})
		}
	}
	var merged []failure
	for _, same := range lo.PartitionBy(all, func(f failure) string { return strconv.FormatBool(f.other) + f.Text }) {
		sum := same[0]
		for _, f := range same[1:] {
			sum.Count += f.Count
			sum.Output = cmp.Or(sum.Output, f.Output)
			if !slices.Contains(sum.arms, f.arms[0]) {
				sum.arms = append(sum.arms, f.arms[0])
			}
		}
		merged = append(merged, sum)
	}
	rank := func(f failure) int {
		switch {
		case f.Text == summary.Overflow:
			return 2
		case f.other:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(merged, func(a, b failure) int { return cmp.Or(rank(a)-rank(b), b.Count-a.Count) })
	return merged
}

func (f failure) caption(nameArms bool) string {
	count := page.Quantity(f.Count, "failure")
	if f.other {
		count += " that --match does not match"
	}
	if nameArms {
		count += " in " + page.Some(f.arms, 4, ", ")
	}
	return count
}

// Failures gives each signature once, with its count and a real output.
func Failures(run *store.Run, cells []summary.Cell) []page.Part {
	failures := failuresOf(cells)
	if len(failures) == 0 {
		return nil
	}
	nameArms := LayoutOf(cells).arms
	more := func(shown int) string {
		return fmt.Sprintf("%s; --format json has them all.", page.Quantity(len(failures)-shown, "more signature"))
	}
	var list page.List
	for _, f := range failures[:min(len(failures), TerminalSignatures)] {
		list = append(list, f.caption(nameArms)+": "+f.Text)
	}
	if len(failures) > TerminalSignatures {
		list = append(list, more(TerminalSignatures))
	}
	var document []page.Part
	for _, f := range failures[:min(len(failures), documentSignatures)] {
		document = append(document, Example(run, f.caption(nameArms), f.Signature))
	}
	if len(failures) > documentSignatures {
		document = append(document, page.Paragraph(more(documentSignatures)))
	}
	if ended := endedSentence(cells); ended != "" {
		list, document = append(list, ended), append(document, page.Paragraph(ended))
	}
	return append([]page.Part{page.Either{Terminal: []page.Part{list}, Document: document}}, testParts(cells)...)
}

func endedSentence(cells []summary.Cell) string {
	var early, atLimit int
	var slowest, limit float64
	for _, cell := range cells {
		if cell.Ended == nil {
			continue
		}
		early, atLimit = early+cell.Ended.Early, atLimit+cell.Ended.AtLimit
		if ms := cell.Ended.SlowestEarlyMS; ms != nil && *ms >= slowest {
			slowest, limit = *ms, cell.Ended.LimitMS
		}
	}
	within := fmt.Sprintf("within %s of the %s allowed", page.Millis(slowest), page.Millis(limit))
	switch {
	case early+atLimit == 0:
		return ""
	case early == 0:
		return "Every failure ended at a time limit, which points to starvation or a hang. A longer limit tells which."
	case atLimit > 0:
		return fmt.Sprintf("Of the failures, %d ended early, %s, and %d at a time limit (starvation or a hang).", early, within, atLimit)
	case slowest > limit/2:
		return fmt.Sprintf("Every failure ended before the time limit, %s.", within)
	}
	return fmt.Sprintf("Every failure ended early, %s, which suggests ordering, not starvation.", within)
}

// FailureSections gives each scenario's failures a section, for a page that leads with a verdict.
func FailureSections(r *verdict.Result, background bool) (sections []page.Section) {
	scenarios := ByScenario(r.Cells)
	for _, cells := range scenarios {
		section := page.Section{Heading: "Failures", Parts: Failures(r.Stored, cells), Background: background}
		if len(scenarios) > 1 {
			section.Heading += " of " + cells[0].Scenario
		}
		sections = append(sections, section)
	}
	return sections
}

// Example is a signature with a real output, under a count in words.
func Example(run *store.Run, count string, signature summary.Signature) page.Output {
	return page.Output{Caption: count, Signature: signature.Text, Read: func() []byte {
		// Old output can have been pruned; the signature then stands alone.
		output, _ := run.Output(signature.Output)
		return output
	}}
}
