package verdict

import (
	"fmt"
	"math"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

// What became of a cell's expectation.
const (
	ExpectationMet          = "held" // as the first release spelled it
	ExpectationBroken       = "broken"
	ExpectationInconclusive = "inconclusive"
)

const failedOtherwise = "failed in a way that --match does not match, and those are not passes; fix them or widen --match"

// judgeExpectations sets every cell's Expectation, and returns the exit code of those that the run leads with.
func judgeExpectations(r *Result) int {
	sequential := r.Stored.Manifest.Sequential
	for i := range r.Staged {
		judgeCell(&r.Staged[i], sequential)
	}
	for i := range r.Cells {
		judgeCell(&r.Cells[i], sequential)
	}
	return exitOfCells(r)
}

func exitOfCells(r *Result) int {
	exit := ExitOK
	// Cells are stored as they start, so a run without an ending can lack some altogether.
	if len(r.Cells) == 0 || r.Stored.Manifest.Ending == "" {
		exit = ExitInconclusive
	}
	for _, cell := range r.Cells {
		exit = Worst(exit, exitOf(cell))
	}
	return exit
}

func wantsFailures(expect condition.Expect) bool {
	return expect.Kind == condition.Fails || expect.Kind == condition.AtLeast
}

func judgeCell(cell *summary.Cell, sequential bool) {
	cell.Expectation, cell.Reason = judgeExpectation(cell, sequential)
	if exitOf(*cell) == ExitLabFault {
		cell.Expectation = ExpectationInconclusive
		cell.Reason = fmt.Sprintf("%d of %d attempts were errors of the lab; remove their cause and run it again", cell.Errors, cell.Errors+cell.Trials)
	}
}

func exitOf(cell summary.Cell) int {
	switch {
	case cell.Expectation == ExpectationBroken:
		return ExitBroken
	case cell.Errors > cell.Trials: // the rest are no fair sample
		return ExitLabFault
	case cell.Expectation == ExpectationInconclusive:
		return ExitInconclusive
	}
	return ExitOK
}

func judgeExpectation(cell *summary.Cell, sequential bool) (expectation, reason string) {
	if cell.Trials == 0 {
		return ExpectationInconclusive, "no trial ran; run it again and let it reach this cell"
	}
	if wantsFailures(cell.Stored.Expect) && cell.NeverStarted() {
		return ExpectationInconclusive, "expected to fail, but no test could start; mend the environment and run it again"
	}
	switch cell.Stored.Expect.Kind {
	case condition.Any:
		return ExpectationMet, ""
	case condition.Fails:
		return judgeFails(cell)
	case condition.AtMost, condition.AtLeast:
		return judgeBound(cell, sequential)
	}
	switch {
	case cell.Failures > 0:
		return ExpectationBroken, fmt.Sprintf("expected to pass, but %d of %d failed", cell.Failures, cell.Trials)
	case cell.OtherFailures > 0:
		return ExpectationInconclusive, fmt.Sprintf("expected to pass, but %d of %d %s", cell.OtherFailures, cell.Trials, failedOtherwise)
	}
	return ExpectationMet, ""
}

func judgeFails(cell *summary.Cell) (expectation, reason string) {
	if cell.Failures > 0 {
		return ExpectationMet, ""
	}
	reason = fmt.Sprintf("expected to fail, but none of %d did", cell.Trials)
	switch planned := cell.Stored.Planned; {
	case planned == 0:
		return ExpectationInconclusive, reason + "; a run with a fixed -n would settle it"
	case cell.Trials < planned:
		return ExpectationInconclusive, fmt.Sprintf("%s; all %d planned trials would settle it", reason, planned)
	}
	return ExpectationBroken, reason
}

// judgeBound calls a bound met when the measured rate meets it, as passes is met when nothing
// failed. A rate on the wrong side breaks it only once the whole interval is there too.
func judgeBound(cell *summary.Cell, sequential bool) (expectation, reason string) {
	expect := cell.Stored.Expect
	met := *cell.Rate <= expect.Rate
	excludes := func(c summary.Counts) bool { return *c.RateLow > expect.Rate }
	if expect.Kind == condition.AtLeast {
		met = *cell.Rate >= expect.Rate
		excludes = func(c summary.Counts) bool { return *c.RateHigh < expect.Rate }
	}
	if met && expect.Kind == condition.AtMost && float64(cell.Failures+cell.OtherFailures)/float64(cell.Trials) > expect.Rate {
		return ExpectationInconclusive, fmt.Sprintf("expected %s to fail, but %d of %d %s", expect, cell.OtherFailures, cell.Trials, failedOtherwise)
	}
	if met {
		return ExpectationMet, ""
	}
	reason = fmt.Sprintf("expected %s to fail, and %d of %d did", expect, cell.Failures, cell.Trials)
	if excludes(cell.Counts) {
		return ExpectationBroken, reason
	}
	reason += ", which can be chance"
	const mostTrials = 1_000_000
	for trials := 2 * cell.Trials; trials <= mostTrials; trials *= 2 {
		if excludes(summary.Count(int(math.Round(*cell.Rate*float64(trials))), trials, sequential)) {
			return ExpectationInconclusive, fmt.Sprintf("%s; at this rate -n %d would settle it", reason, trials)
		}
	}
	return ExpectationInconclusive, reason + "; the rate is too near the bound for more trials to settle it, so move the bound"
}
