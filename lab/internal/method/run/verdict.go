package run

import (
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/view"
)

// Answer is what a plain run adds to its cells.
type Answer struct {
	Findings  []Finding  `json:"scenarios"`
	Repeat    *Agreement `json:"repeat,omitempty"`
	Headlines []Headline `json:"headlines,omitempty"`
}

// Judge ends a plain run by its cells' expectations, and by whether their tests ran.
func Judge(r *verdict.Result) (verdict.Answer, int, error) {
	earlier, err := readRepeat(r.Stored)
	if err != nil {
		return nil, 0, err
	}
	r.RequireOfCells(func(cell summary.Cell) verdict.Question {
		q := earlier.question(cell)
		subject, _ := r.Stored.Subject(cell.Stored.Subject)
		q.AddSubtest(subject.RecipeTest)
		return q
	})
	exit := r.Exit
	if r.Stored.MissingShards() != "" {
		exit = verdict.Worst(exit, verdict.ExitInconclusive)
	}
	headlines, err := judgeTour(r)
	findings := lo.Map(view.ByScenario(r.Cells), func(cells []summary.Cell, _ int) Finding { return findingOf(cells, r.Stored.Manifest.Sequential) })
	return Answer{Findings: findings, Repeat: judgeRepeat(r, earlier), Headlines: headlines}, exit, err
}

// Checks are the cells' expectations.
func (Answer) Checks(r *verdict.Result) []verdict.Check { return verdict.ExpectationChecks(r) }
