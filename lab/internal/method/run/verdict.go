package run

import (
	"errors"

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

// Judge ends a plain run by its cells' expectations alone.
func Judge(r *verdict.Result) (verdict.Answer, int, error) {
	r.RequireOfCells(verdict.OwnQuestion)
	exit := r.Exit
	if r.Stored.MissingShards() != "" {
		exit = verdict.Worst(exit, verdict.ExitInconclusive)
	}
	repeat, err := judgeRepeat(r)
	headlines, tourErr := judgeTour(r)
	findings := lo.Map(view.ByScenario(r.Cells), func(cells []summary.Cell, _ int) Finding { return findingOf(cells, r.Stored.Manifest.Sequential) })
	return Answer{Findings: findings, Repeat: repeat, Headlines: headlines}, exit, errors.Join(err, tourErr)
}

// Checks are the cells' expectations.
func (Answer) Checks(r *verdict.Result) []verdict.Check { return verdict.ExpectationChecks(r) }
