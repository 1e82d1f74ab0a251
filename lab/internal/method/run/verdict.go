package run

import "github.com/racelab/racelab/lab/internal/method/verdict"

// Answer is what a plain run adds to its cells.
type Answer struct {
	Repeat *Agreement `json:"repeat,omitempty"`
}

// Judge ends a plain run by its cells' expectations alone.
func Judge(r *verdict.Result) (verdict.Answer, int, error) {
	exit := r.Exit
	if r.Stored.MissingShards() != "" {
		exit = verdict.Worst(exit, verdict.ExitInconclusive)
	}
	repeat, err := judgeRepeat(r)
	return Answer{Repeat: repeat}, exit, err
}

// Checks are the cells' expectations.
func (Answer) Checks(r *verdict.Result) []verdict.Check { return verdict.ExpectationChecks(r) }
