package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
	ended := endedSentence(cells)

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
	if names := outcomeNames(f); len(names) > 0 {
		count += " (" + page.Some(names, 4, ", ") + ")"
	}
	return count
}

// outcomeNames gives the scenario's names for a failure, unless the signature says the only one already.
func outcomeNames(f summary.Failure) []string {
	return lo.FilterMap(slices.Sorted(maps.Keys(f.Named)), func(name string, _ int) (string, bool) {
		if f.Named[name] < f.Count {
			return fmt.Sprintf("%d %s", f.Named[name], name), true
		}
		return name, !strings.Contains(" "+f.Text+" ", " "+name+" ")
	})
}

// endedSentence sets the failures against the time limit. One quick failure, or a broken environment, tells nothing.
func endedSentence(cells []summary.Cell) string {
	const starved = "which points to starvation or a hang. A longer limit tells which."
	e := summary.EndedOver(cells)
	slowest, limit := page.Millis(lo.FromPtr(e.SlowestEarlyMS)), page.Millis(e.LimitMS)
	switch {
	case e.Stuck > 0:
		return fmt.Sprintf("In %d of %s a test was stuck; the signature says where.", e.Stuck, page.Quantity(e.Early+e.AtLimit, "failure"))
	case e.AtLimit == 1 && e.Early == 0:
		return "The failure ended at a time limit, " + starved
	case e.AtLimit > 1 && e.Early == 0:
		return "Every failure ended at a time limit, " + starved
	case e.AtLimit > 0:
		return fmt.Sprintf("Of the failures, %d ended at a time limit (starvation or a hang), and %d after at most %s.", e.AtLimit, e.Early, slowest)
	case e.Early < 2 || summary.BrokenEnvironment(cells) != "":
		return ""
	case e.SuggestsOrdering:
		return fmt.Sprintf("No failure came near the time limit of %s: the slowest took %s. That suggests ordering, not starvation.", limit, slowest)
	}
	return fmt.Sprintf("No failure reached the time limit of %s: the slowest took %s.", limit, slowest)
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
