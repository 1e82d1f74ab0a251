package sweep

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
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
	var confirmed, open, dismissed []Move
	for _, move := range g.Moves {
		switch {
		case move.Red:
		case move.Status == gate.Confirmed:
			confirmed = append(confirmed, move)
		case move.keepsFromGreen():
			open = append(open, move)
		default:
			dismissed = append(dismissed, move)
		}
	}
	red := redCells(r)
	doc := page.Page{Title: "racelab sweep " + g.Name, Finding: gateFinding(r), Sections: []page.Section{
		{Heading: "Confirmed moves", Parts: moveParts(slices.Concat(g.Regressions(), confirmed))},
		{Heading: "Moves that are not settled", Parts: moveParts(open)},
		{Heading: "Recipes", Parts: recipeParts(g.Recipes), Background: len(recipesThat(StillFixed, g.Recipes)) == len(g.Recipes)},
		{Heading: "Expectations that were not met", Parts: unmetParts(r)},
		{Heading: "Failures of the red cells", Parts: view.Failures(r.Stored, red)},
		{Heading: "Cells that never passed", Parts: view.Failures(r.Stored, neverPassed(r, red))},
		{Heading: "Notices", Parts: []page.Part{page.List(lo.Map(g.Notices, func(n Notice, _ int) string { return noticeText(n) }))}},
		{Heading: "Suspects that were not confirmed", Parts: moveParts(dismissed), Background: len(dismissed) > shownCells},
		{Heading: "Shards", Parts: shardParts(r.Stored.Manifest)},
	}}
	doc.Sections = slices.Concat(causeSections(r), doc.Sections)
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

// neverPassed are the other cells that failed every trial and need not have. Their rate has no room to rise.
func neverPassed(r *verdict.Result, red []summary.Cell) []summary.Cell {
	return lo.Filter(r.Cells, func(cell summary.Cell, _ int) bool {
		isRed := slices.ContainsFunc(red, func(other summary.Cell) bool { return other.ID == cell.ID })
		return cell.Trials > 0 && cell.Failures == cell.Trials && cell.Stored.Expect.Kind == condition.Any && !isRed
	})
}

func gateFinding(r *verdict.Result) string {
	g := Of(r)
	broken := view.WithExpectation(r.Cells, verdict.ExpectationBroken)
	regressions, back := g.Regressions(), recipesThat(CameBack, g.Recipes)
	open := slices.IndexFunc(g.Notices, func(n Notice) bool { return n.Inconclusive })
	switch {
	case r.Exit == verdict.ExitInconclusive && open >= 0 && g.Notices[open].Kind == FirstNight:
		return "Inconclusive: this is the first night. " + expectationsSentence(r)
	case r.Exit == verdict.ExitInconclusive && open >= 0:
		return "Inconclusive. " + g.Notices[open].Text
	case len(regressions) > 0:
		return red(regressions[0].String(), len(regressions), "more confirmed move") + g.culpritSentence(regressions[0])
	case len(back) > 0:
		return red(back[0].String(), len(back), "more race")
	case len(broken) > 0:
		return red(broken[0].ID+" was "+broken[0].Reason, len(broken), "more broken expectation")
	case r.Exit == verdict.ExitLabFault && len(r.Faults) > 0:
		first, _, _ := strings.Cut(r.Faults[0], "\n")
		return "Incomplete: the lab could not run all of the sweep: " + first
	case open >= 0:
		return "Inconclusive. " + g.Notices[open].Text
	case r.Exit != verdict.ExitOK:
		return "Inconclusive. " + view.ExpectationsSentence(r)
	}
	green := []string{"Green: every expectation was met."}
	if g.Baseline != nil {
		green[0] = fmt.Sprintf("Green: every expectation was met, and no move for the worse was confirmed in %s against the baseline of %s.",
			page.Quantity(g.Compared, "cell"), g.Baseline.Started.Format(time.DateOnly))
	}
	if fixed := recipesThat(StillFixed, g.Recipes); len(fixed) > 0 {
		green = append(green, page.Quantity(len(fixed), "recipe")+" fired and passed.")
	}
	if failed := recipesThat(Unproven, g.Recipes); len(failed) > 0 {
		green = append(green, page.Quantity(len(failed), "recipe")+" failed, which the sweep's `expect` allows.")
	}
	// Many read only this line, so it has what qualifies a green.
	for _, notice := range g.Notices {
		if slices.Contains([]NoticeKind{HostChanged, Banded, OneShard, SmallBaseline, OldBaseline, OtherValues}, notice.Kind) {
			green = append(green, notice.Text)
		}
	}
	return strings.Join(green, " ")
}

// expectationsSentence goes by the cells alone, and not by what else keeps the night from being green.
func expectationsSentence(r *verdict.Result) string {
	alone := *r
	alone.Exit = verdict.ExitOK
	return view.ExpectationsSentence(&alone)
}

// red words the first of so many reasons.
func red(first string, count int, more string) string {
	if count > 1 {
		return fmt.Sprintf("Red: %s (and %s).", first, page.Quantity(count-1, more))
	}
	return fmt.Sprintf("Red: %s.", first)
}

func moveParts(moves []Move) []page.Part {
	if len(moves) == 0 {
		return nil
	}
	const shownMoves = 40
	shown, rest := page.First(moves, shownMoves, "row")
	table := page.Table{Header: []string{"cell", "measure", "baseline", "tonight", "again", "baseline's build", "rounds", "verdict"}}
	var messages page.List
	for _, m := range shown {
		if m.Message != "" && (m.Red || m.keepsFromGreen()) {
			messages = append(messages, m.Cell+" fails with: "+m.Message)
		}
		beside := m.describe(m.Beside)
		if m.Beside.N == 0 && m.Rebuilt.From == FromNowhere {
			beside = "band"
		}
		table.Rows = append(table.Rows, []string{
			m.Cell, m.Measure(), m.describe(m.Stored), m.describe(m.Tonight), m.describeAgain(), beside,
			fmt.Sprintf("%d/%d", m.Agreed, m.Rounds), moveVerdict(m),
		})
	}
	legend := "Again is tonight's build on fresh trials, beside the baseline's own build. Rounds counts those that showed the move."
	return []page.Part{table, lo.Uniq(messages), page.Paragraph(legend), rest}
}

func moveVerdict(m Move) string {
	switch {
	case m.NewlyFlaky:
		return fmt.Sprintf("newly flaky (p=%.1g)", m.P)
	case m.Red:
		return fmt.Sprintf("worse (p=%.1g)", m.P)
	case m.Status == gate.Confirmed && m.Worse:
		return fmt.Sprintf("new failure (p=%.1g)", m.P)
	case m.Status == gate.Confirmed:
		return fmt.Sprintf("better (p=%.1g)", m.P)
	}
	return strings.ReplaceAll(string(m.Status), "-", " ")
}

func unmetParts(r *verdict.Result) []page.Part {
	var reasons page.List
	for _, cell := range view.Unmet(r.Cells) {
		// Notices cover cells without trials, and those that are short of evidence.
		told := slices.ContainsFunc(r.Gaps, func(gap verdict.Gap) bool { return gap.Cell == cell.ID && gap.Text == cell.Reason })
		if cell.Trials+cell.Errors > 0 && !told {
			reasons = append(reasons, fmt.Sprintf("%s: %s: %s.", cell.Expectation, cell.ID, cell.Reason))
		}
	}
	const shownReasons = 20
	return []page.Part{page.Capped(reasons, shownReasons)}
}

func noticeText(notice Notice) string {
	text := notice.Text
	if len(notice.Cells) > 0 {
		text += " (" + page.Some(notice.Cells, shownCells, "; ") + ")"
	}
	return strings.TrimSpace(text + " " + notice.Next)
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
