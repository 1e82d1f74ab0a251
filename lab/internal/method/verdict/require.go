package verdict

import (
	"fmt"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

// mostGaps is how many gaps of one cell a result keeps, since a whole suite can vanish at once.
const mostGaps = 20

// Require records a cell's gaps, with which the run cannot end in exit 0. The cell may be "".
func (r *Result) Require(cell string, gaps ...Gap) {
	if rest := len(gaps) - mostGaps; rest > 1 {
		more := Gap{Why: gaps[mostGaps].Why, Text: fmt.Sprintf("%d more tests or latencies are not shown to have run", rest)}
		gaps = append(slices.Clone(gaps[:mostGaps]), more)
	}
	for _, gap := range gaps {
		if gap.Cell = cell; !slices.Contains(r.Gaps, gap) {
			r.Gaps = append(r.Gaps, gap)
		}
	}
}

// RequireOfCells is for a method whose good news is that its cells met their expectations. It puts a question to
// each cell that ran and is not broken, and makes those with gaps inconclusive. r.Exit follows.
func (r *Result) RequireOfCells(ask func(summary.Cell) Question) {
	for i := range r.Cells {
		cell := &r.Cells[i]
		if cell.Expectation == ExpectationBroken || cell.Trials+cell.Errors == 0 {
			continue
		}
		gaps := ask(*cell).Gaps(&cell.Evidence)
		r.Require(cell.ID, gaps...)
		if len(gaps) > 0 && cell.Expectation == ExpectationMet {
			cell.Expectation, cell.Reason = ExpectationInconclusive, gaps[0].Text
			r.Exit = Worst(r.Exit, ExitInconclusive)
		}
	}
}

// OwnQuestion is what a cell must show with nothing to compare it with.
func OwnQuestion(cell summary.Cell) Question {
	// Every other expectation weighs the failures that miss --match itself.
	return Question{Named: cell.Condition.Tests(), OthersCounted: cell.Stored.Expect.Kind != condition.Any}
}
