package verdict

import (
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

// Check is one of the things that decide a run's exit code. A CI page shows it as a test case.
type Check struct {
	Suite, Name string
	Exit        int
	Reason      string
	Cell        *summary.Cell // the measurements behind it, if any
}

// Checker is an Answer that is made of several checks. Any other counts as one.
type Checker interface{ Checks(*Result) []Check }

// ExpectationChecks has a check for each cell.
func ExpectationChecks(r *Result) []Check {
	checks := make([]Check, len(r.Cells))
	for i, cell := range r.Cells {
		checks[i] = Check{Suite: cell.Scenario, Name: strings.TrimPrefix(cell.ID, cell.Scenario+"/"), Exit: exitOf(cell), Reason: cell.Reason, Cell: &r.Cells[i]}
	}
	return checks
}
