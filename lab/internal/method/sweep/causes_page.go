package sweep

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store"
)

// causeSections tell each cause as an issue would: what broke, since when, why, and how to see it.
// Cells that have one commit and one measure are one issue, and so are those that were not searched.
func causeSections(r *verdict.Result) (sections []page.Section) {
	const shownCauses = 5
	g := Of(r)
	issues := lo.PartitionBy(g.Causes, func(c Cause) [3]string {
		own := lo.FromPtr(c.Commit).SHA
		if c.Commit == nil {
			own = lo.FromPtr(c.Bisect).Finding
		}
		return [3]string{own, g.moveOf(c).Measure(), lo.FromPtr(c.Tonight).Commit}
	})
	shown, rest := page.First(issues, shownCauses, "cause")
	for _, same := range shown {
		sections = append(sections, page.Section{Heading: g.moveOf(same[0]).title(same[0]), Parts: causeParts(r, same), Essential: true})
	}
	return append(sections, page.Section{Parts: []page.Part{rest}})
}

func (m Move) title(c Cause) string {
	title := "The " + m.Measure() + " rose"
	switch {
	case m.NewlyFlaky && m.Again.Failures == m.Again.N:
		title = m.Test + " fails"
	case m.NewlyFlaky:
		title = m.Test + " is flaky"
	}
	if c.Commit != nil {
		title += " since " + c.Commit.Short()
	}
	return title
}

func causeParts(r *verdict.Result, same []Cause) []page.Part {
	g, c := Of(r), same[0]
	move := g.moveOf(c)
	before := move.Beside
	if before.N == 0 {
		before = move.Stored
	}
	facts := page.List{
		"Where: " + page.Some(lo.Map(same, func(c Cause, _ int) string { return c.Cell }), shownCells, "; "),
		fmt.Sprintf("Baseline: %s at %s, which ran on %s", move.describe(before), stateOf(store.Subject{Revision: c.Baseline}), g.Baseline.Started.Format(time.DateOnly)),
		fmt.Sprintf("Tonight: %s at %s", move.describeAgain(), stateOf(store.Subject{Revision: c.Tonight})),
	}
	if move.Message != "" {
		facts = append(facts, "Failure: "+move.Message)
	}
	switch {
	case c.Commit != nil && c.Bisect != nil && c.Bisect.Run == "":
		facts = append(facts, "Cause: "+commitText(*c.Commit)+". "+c.Bisect.Finding)
	case c.Bisect != nil:
		facts = append(facts, "Bisection: "+c.Bisect.Finding)
	}
	if c.Hunt != nil {
		facts = append(facts, "Hunt: "+c.Hunt.Finding)
	}
	parts := []page.Part{facts}
	if c.Bisect.isOpen() && c.Baseline != nil && c.Tonight != nil {
		parts = append(parts, page.Code{Caption: "To look for the commit:", Text: cmdline.Line("bisect", r.Stored.Dir)})
	}
	parts = append(parts, page.Either{Document: append(exampleParts(r, move), repeatParts(c)...)})
	var reports []string
	for _, search := range lo.Compact([]*Search{c.Bisect, c.Hunt}) {
		if dir := filepath.Join(r.Stored.Dir, search.Run); search.Run != "" && store.IsRun(dir) {
			reports = append(reports, "`"+cmdline.Line("report", dir)+"`")
		}
	}
	if len(reports) > 0 {
		parts = append(parts, page.Paragraph("In full: "+strings.Join(reports, " and ")+"."))
	}
	return parts
}

// exampleParts has the output of a trial that failed as the move says.
func exampleParts(r *verdict.Result, m Move) []page.Part {
	cell, _ := lo.Find(r.Cells, func(c summary.Cell) bool { return c.ID == m.Cell })
	signatures := cell.Signatures
	if test, found := lo.Find(cell.Tests, func(t summary.Test) bool { return t.Name == m.Test }); found {
		signatures = test.Signatures
	}
	if m.Latency != "" || len(signatures) == 0 {
		return nil
	}
	return []page.Part{view.Example(r.Stored, page.Quantity(signatures[0].Count, "failure"), signatures[0])}
}

// repeatParts need nothing from the night's directory, which a reader of the issue does not have.
func repeatParts(c Cause) []page.Part {
	if c.Hunt != nil && c.Hunt.Recipe != "" {
		return []page.Part{page.Code{Caption: "To make it fail, save this as recipe.yaml and run `racelab run recipe.yaml`:", Text: c.Hunt.Recipe}}
	}
	if c.Commit == nil || c.Parent == nil {
		return nil
	}
	words := []string{"compare", c.Parent.Short(), c.Commit.Short(), "cell.yaml"}
	switch {
	case c.Tail:
		words = []string{"run", "cell.yaml", "--json"}
	case c.Latency != "":
		words = append(words, "--measure", c.Latency)
	}
	return []page.Part{page.Code{Caption: "To see it, save this as cell.yaml and run `" + cmdline.Line(words...) + "`:", Text: c.Scenario}}
}
