package sweep

import (
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store/history"
)

// Marks tells a history which cells kept the night from being green.
func (a Answer) Marks(r *verdict.Result) map[string]history.Marks {
	all := map[string]history.Marks{}
	mark := func(cell string, ofLatency bool, v history.Verdict) {
		marks := all[cell]
		place := &marks.OfRate
		if ofLatency {
			place = &marks.OfLatency
		}
		if *place != history.Red {
			*place = v
		}
		all[cell] = marks
	}
	for _, move := range a.Sweep.Moves {
		if move.Red {
			mark(move.Cell, move.Latency != "", history.Red)
		} else if move.keepsFromGreen() {
			mark(move.Cell, move.Latency != "", history.Inconclusive)
		}
	}
	for _, gap := range r.Gaps {
		mark(gap.Cell, gap.Latency != "", history.Inconclusive)
	}
	for _, cell := range r.Cells {
		switch cell.Expectation {
		case verdict.ExpectationBroken:
			mark(cell.ID, false, history.Red)
		case verdict.ExpectationInconclusive:
			mark(cell.ID, false, history.Inconclusive)
		}
	}
	return all
}
