package sweep

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// shownCells is how many cells a line names. The JSON has them all.
const shownCells = 5

// Page leads with what moved.
func (a Answer) Page(r *verdict.Result) page.Page {
	g := a.Sweep
	var confirmed, dismissed []Move
	for _, move := range g.Moves {
		if move.Status == gate.Confirmed && !move.Red {
			confirmed = append(confirmed, move)
		} else if !move.Red {
			dismissed = append(dismissed, move)
		}
	}
	doc := page.Page{Title: "racelab sweep " + g.Name, Finding: gateFinding(r), Sections: []page.Section{
		{Heading: "Confirmed moves", Parts: moveParts(slices.Concat(g.Regressions(), confirmed))},
		{Heading: "Expectations that did not hold", Parts: unmetParts(r)},
		{Heading: "Failures of the red cells", Parts: view.Failures(r.Stored, redCells(r))},
		{Heading: "Notices", Parts: noticeParts(g)},
		{Heading: "Suspects that were not confirmed", Parts: moveParts(dismissed), Background: len(dismissed) > shownCells},
		{Heading: "Shards", Parts: shardParts(r.Stored.Manifest)},
	}}
	for _, cells := range view.ByScenario(r.Cells) {
		doc.Sections = append(doc.Sections, page.Section{Heading: cells[0].Scenario, Parts: view.Results(r, cells), Background: len(r.Cells) > view.FitTerminal})
	}
	doc.Sections = append(doc.Sections, view.FailureSections(r, true)...)
	return doc
}

// redCells are those whose failures turned the gate red.
func redCells(r *verdict.Result) []summary.Cell {
	regressions := Of(r).Regressions()
	return slices.DeleteFunc(slices.Clone(r.Cells), func(cell summary.Cell) bool {
		rose := slices.ContainsFunc(regressions, func(m Move) bool { return m.Cell == cell.ID && m.Latency == "" })
		return !rose && cell.Expectation != verdict.ExpectationBroken
	})
}

func gateFinding(r *verdict.Result) string {
	g := Of(r)
	broken := view.WithExpectation(r.Cells, verdict.ExpectationBroken)
	regressions := g.Regressions()
	open := slices.IndexFunc(g.Notices, func(n Notice) bool { return n.Inconclusive })
	switch {
	case len(regressions) > 1:
		return fmt.Sprintf("Red: %s (and %s).", regressions[0], page.Quantity(len(regressions)-1, "more confirmed move"))
	case len(regressions) == 1:
		return fmt.Sprintf("Red: %s.", regressions[0])
	case len(broken) > 1:
		return fmt.Sprintf("Red: %s was %s (and %s).", broken[0].ID, broken[0].Reason, page.Quantity(len(broken)-1, "more broken expectation"))
	case len(broken) == 1:
		return fmt.Sprintf("Red: %s was %s.", broken[0].ID, broken[0].Reason)
	case r.Exit == verdict.ExitLabFault && len(r.Faults) > 0:
		first, _, _ := strings.Cut(r.Faults[0], "\n")
		return "Incomplete: the lab could not run all of the sweep: " + first
	case open >= 0:
		return "Inconclusive. " + g.Notices[open].Text
	case r.Exit != verdict.ExitHeld:
		return "Inconclusive. " + view.ExpectationsSentence(r)
	}
	green := []string{fmt.Sprintf("Green: every expectation held, and no move for the worse was confirmed in %s against the baseline of %s.",
		page.Quantity(g.Compared, "cell"), g.Baseline.Started.Format(time.DateOnly))}
	// Many read only this line, so it has what qualifies a green.
	for _, notice := range g.Notices {
		if notice.Kind == HostChanged || notice.Kind == Banded || notice.Kind == OneShard {
			green = append(green, notice.Text)
		}
	}
	return strings.Join(green, " ")
}

func moveParts(moves []Move) []page.Part {
	if len(moves) == 0 {
		return nil
	}
	const shownMoves = 40
	table := page.Table{Header: []string{"cell", "measure", "baseline", "tonight", "again", "baseline's build", "rounds", "verdict"}}
	for _, m := range moves[:min(len(moves), shownMoves)] {
		again, beside := page.Unknown, page.Unknown
		if m.Again.N > 0 {
			again = m.describe(m.Again)
		}
		if m.Beside.N > 0 {
			beside = m.describe(m.Beside)
		} else if m.Rebuilt.From == FromNowhere {
			beside = "band"
		}
		table.Rows = append(table.Rows, []string{
			m.Cell, m.Measure(), m.describe(m.Stored), m.describe(m.Tonight), again, beside,
			fmt.Sprintf("%d/%d", m.Agreed, m.Rounds), moveVerdict(m),
		})
	}
	legend := "Again is tonight's build on fresh trials, beside the baseline's own build. Rounds counts those that showed the move."
	if len(moves) > shownMoves {
		legend += " --format json has " + page.Quantity(len(moves)-shownMoves, "more row") + "."
	}
	return []page.Part{table, page.Paragraph(legend)}
}

func moveVerdict(m Move) string {
	switch {
	case m.Red:
		return fmt.Sprintf("worse (p=%.1g)", m.P)
	case m.Status == gate.Confirmed:
		return fmt.Sprintf("better (p=%.1g)", m.P)
	}
	return strings.ReplaceAll(string(m.Status), "-", " ")
}

func unmetParts(r *verdict.Result) []page.Part {
	var reasons page.List
	for _, cell := range view.Unmet(r.Cells) {
		// The notice of what was left out covers cells without trials.
		if cell.Trials+cell.Errors > 0 {
			reasons = append(reasons, fmt.Sprintf("%s: %s: %s.", cell.Expectation, cell.ID, cell.Reason))
		}
	}
	const shownReasons = 20
	if more := len(reasons) - shownReasons; more > 0 {
		reasons = append(reasons[:shownReasons], fmt.Sprintf("and %d more", more))
	}
	if len(reasons) == 0 {
		return nil
	}
	return []page.Part{reasons}
}

func noticeText(notice Notice) string {
	text := notice.Text
	if len(notice.Cells) > 0 {
		text += " (" + page.Some(notice.Cells, shownCells, "; ") + ")"
	}
	return strings.TrimSpace(text + " " + notice.Next)
}

func noticeParts(g *Gate) []page.Part {
	var list page.List
	for _, notice := range g.Notices {
		list = append(list, noticeText(notice))
	}
	if len(list) == 0 {
		return nil
	}
	return []page.Part{list}
}

func shardParts(manifest store.Manifest) []page.Part {
	if manifest.Shards == nil || len(manifest.Shards.Parts) != len(manifest.Hosts) {
		return nil
	}
	table := page.Table{Header: []string{"shard", "architecture", "CPUs", "kernel", "engine"}}
	for i, host := range manifest.Hosts {
		table.Rows = append(table.Rows, []string{
			fmt.Sprintf("%d/%d", manifest.Shards.Parts[i], manifest.Shards.Of), host.Arch, fmt.Sprint(host.CPUs), host.Kernel, host.Engine,
		})
	}
	return []page.Part{table}
}

// Checks are the cells' expectations, the regressions, and what else keeps the gate from being green.
func (a Answer) Checks(r *verdict.Result) []verdict.Check {
	var own []verdict.Check
	for _, move := range a.Sweep.Regressions() {
		own = append(own, verdict.Check{Suite: "gate", Name: move.Cell + ": " + move.Measure(), Exit: verdict.ExitBroken, Reason: move.String()})
	}
	for _, notice := range a.Sweep.Notices {
		if notice.Inconclusive {
			own = append(own, verdict.Check{Suite: "gate", Name: string(notice.Kind), Exit: verdict.ExitInconclusive, Reason: noticeText(notice)})
		}
	}
	if len(own) == 0 {
		own = []verdict.Check{{Suite: "gate", Name: "no confirmed regression"}}
	}
	return append(verdict.ExpectationChecks(r), own...)
}
