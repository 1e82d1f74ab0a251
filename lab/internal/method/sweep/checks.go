package sweep

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// Checks are the cells' expectations, the moves, and what else keeps the gate from being green.
// JUnit has no word for inconclusive, so such a check has that in its name.
func (a Answer) Checks(r *verdict.Result) []verdict.Check {
	const suite, undecided = "gate", "inconclusive: "
	var own []verdict.Check
	for _, move := range a.Sweep.Regressions() {
		own = append(own, verdict.Check{Suite: suite, Name: move.Cell + ": " + move.Measure(), Exit: verdict.ExitBroken, Reason: move.String() + move.failsWith()})
	}
	for _, move := range a.Sweep.Moves {
		if move.keepsFromGreen() {
			reason := "Inconclusive (" + moveVerdict(move) + "): " + move.sinceBaseline() + move.failsWith()
			own = append(own, verdict.Check{Suite: suite, Name: undecided + move.Cell + ": " + move.Measure(), Exit: verdict.ExitInconclusive, Reason: reason})
		}
	}
	for _, notice := range a.Sweep.Notices {
		if notice.Inconclusive {
			own = append(own, verdict.Check{Suite: suite, Name: undecided + string(notice.Kind), Exit: verdict.ExitInconclusive, Reason: noticeText(notice)})
		}
	}
	isOpen := func(c verdict.Check) bool { return c.Exit == verdict.ExitInconclusive }
	if r.Exit == verdict.ExitInconclusive && !slices.ContainsFunc(own, isOpen) {
		own = append(own, verdict.Check{Suite: suite, Name: undecided + "expectations", Exit: r.Exit, Reason: gateFinding(r)})
	}
	if len(own) == 0 {
		own = []verdict.Check{{Suite: suite, Name: "no confirmed regression"}}
	}
	return append(verdict.ExpectationChecks(r), own...)
}

func (m Move) failsWith() string {
	if m.Message == "" {
		return ""
	}
	return ". It fails with: " + m.Message
}
