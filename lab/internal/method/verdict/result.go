// Package verdict judges a stored run: each cell against its expectation, and the run as a whole.
package verdict

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/store"
)

// Exit codes.
const (
	ExitHeld         = 0
	ExitBroken       = 1
	ExitBadInput     = 2
	ExitInconclusive = 3
	ExitLabFault     = 4
	ExitInterrupted  = 130
)

// Worst picks the exit code that wins where several apply.
func Worst(codes ...int) int {
	for _, code := range []int{ExitInterrupted, ExitBadInput, ExitBroken, ExitLabFault, ExitInconclusive} {
		if slices.Contains(codes, code) {
			return code
		}
	}
	return ExitHeld
}

// Result is a judged run, and the document that --json prints.
type Result struct {
	*summary.Summary
	*Comparison
	Hunt   *store.Hunt `json:"hunt,omitempty"`
	Bisect *Bisection  `json:"bisect,omitempty"`
	Sweep  *Gate       `json:"sweep,omitempty"`
	Repeat *Agreement  `json:"repeat,omitempty"`
	Faults []string    `json:"faults,omitempty"`
	Exit   int         `json:"exit_code"`
	Stored *store.Run  `json:"-"`
}

// Of judges a run from its summary.
func Of(run *store.Run, sum *summary.Summary) (*Result, error) {
	result := &Result{Summary: sum, Stored: run, Faults: run.Manifest.Faults}
	// Every cell gets its Expectation, but only a plain run ends by them alone.
	exit := judgeExpectations(result)
	var err error
	switch run.Manifest.Kind {
	case store.KindRun:
		err = judgeRepeat(result)
	case store.KindCompare:
		exit, err = judgeComparison(result)
	case store.KindHunt:
		exit, err = judgeHunt(result)
	case store.KindBisect:
		exit, err = judgeBisection(result)
	case store.KindSweep:
		exit, err = judgeSweep(result, exit)
	}
	if run.Manifest.Kind == store.KindRun && MissingShards(run) != "" {
		exit = Worst(exit, ExitInconclusive)
	}
	if len(result.Faults) > 0 {
		exit = Worst(exit, ExitLabFault)
	}
	if run.Manifest.Ending == store.Interrupted {
		exit = ExitInterrupted
	}
	result.Exit = exit
	return result, err
}
