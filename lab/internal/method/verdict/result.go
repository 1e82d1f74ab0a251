// Package verdict is what the verdicts of all methods share: exit codes, the one rule for good
// news, each cell against its expectation, and the result that carries a method's answer to a report.
package verdict

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// Exit codes.
const (
	ExitOK           = 0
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
	return ExitOK
}

// Result is a judged run, and with its Answer the document that --json prints.
type Result struct {
	*summary.Summary
	Answer Answer   `json:"-"`
	Faults []string `json:"faults,omitempty"`
	// Gaps are what good news would need. A method adds them with Require.
	Gaps   []Gap      `json:"gaps,omitempty"`
	Exit   int        `json:"exit_code"`
	Stored *store.Run `json:"-"`
	// Featured, if it has any, lists the only cells whose warnings a terminal shows.
	Featured []string `json:"-"`
}

// Answer is what a method makes of a run. Its JSON is an object, whose fields join those of the Result.
type Answer interface {
	// Page is what the run's report leads with.
	Page(*Result) page.Page
}

// Judge is a method's verdict on a stored run. It finds r.Exit set by the cells' expectations, which
// it may heed or not, and it may add to r.Warnings.
type Judge func(r *Result) (answer Answer, exit int, err error)

// Of summarises a stored run, and has its method judge it.
func Of(run *store.Run, judge Judge) (*Result, error) {
	sum, err := summary.Of(run)
	if err != nil {
		return nil, err
	}
	r := &Result{Summary: sum, Stored: run, Faults: run.Manifest.Faults}
	r.Exit = judgeExpectations(r)
	if r.Answer, r.Exit, err = judge(r); err != nil {
		return nil, err
	}
	if len(r.Gaps) > 0 {
		r.Exit = Worst(r.Exit, ExitInconclusive)
	}
	if len(r.Faults) > 0 {
		r.Exit = Worst(r.Exit, ExitLabFault)
	}
	if run.Manifest.Ending == store.Interrupted {
		r.Exit = ExitInterrupted
	}
	return r, nil
}
