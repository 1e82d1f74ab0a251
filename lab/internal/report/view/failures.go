package view

import (
	"fmt"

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

// Failures gives the signatures of cells, and then the tests that failed.
func Failures(run *store.Run, cells []summary.Cell) []page.Part {
	return append(Signatures(run, cells), testParts(cells)...)
}

// Signatures gives each signature once, with its count and a real output.
func Signatures(run *store.Run, cells []summary.Cell) []page.Part {
	failures := summary.Failures(cells)
	if len(failures) == 0 {
		return nil
	}
	nameArms := LayoutOf(cells).arms
	ended := endedSentence(summary.EndedOver(cells))

	first, rest := page.First(failures, TerminalSignatures, "signature")
	list := lo.Map(first, func(f summary.Failure, _ int) string { return caption(f, nameArms) + ": " + f.Text })
	terminal := []page.Part{page.List(lo.Compact(append(list, string(rest), ended)))}

	first, rest = page.First(failures, documentSignatures, "signature")
	examples := lo.Map(first, func(f summary.Failure, _ int) page.Part { return Example(run, caption(f, nameArms), f.Signature) })
	return []page.Part{page.Either{Terminal: terminal, Document: append(examples, rest, page.Paragraph(ended))}}
}

func caption(f summary.Failure, nameArms bool) string {
	count := page.Quantity(f.Count, "failure")
	if f.Other {
		count += " that --match does not match"
	}
	if nameArms {
		count += " in " + page.Some(f.Arms, 4, ", ")
	}
	return count
}

func endedSentence(e summary.Ended) string {
	within := fmt.Sprintf("within %s of the %s allowed", page.Millis(lo.FromPtr(e.SlowestEarlyMS)), page.Millis(e.LimitMS))
	switch {
	case e.Early+e.AtLimit == 0:
		return ""
	case e.Early == 0:
		return "Every failure ended at a time limit, which points to starvation or a hang. A longer limit tells which."
	case e.AtLimit > 0:
		return fmt.Sprintf("Of the failures, %d ended early, %s, and %d at a time limit (starvation or a hang).", e.Early, within, e.AtLimit)
	case !e.SuggestsOrdering:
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
