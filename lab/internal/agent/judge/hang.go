package judge

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// hang is a dump that has been read. It can be megabytes long, and all the running tests share it.
type hang struct{ dump, signature, stacks string }

// hangIn finds none where the program crashed for another cause: C's abort gives the dump that the agent's signal does.
func (h *Hearing) hangIn(dump string) hang {
	if dump != h.hang.dump {
		if h.hang = (hang{dump: dump}); h.timedOut || testresult.GoGaveUp(dump) {
			h.hang.signature, h.hang.stacks = signature.Hang(dump)
		}
	}
	return h.hang
}

func (h *Hearing) signatureOf(test testresult.Test) string {
	if test.Crash != "" && h.hangIn(test.Crash).signature != "" {
		return h.hang.signature
	}
	return signature.Of(test.Text + test.Crash)
}

// noteHang signs a trial by where it was stuck, whatever else had failed by then.
func (h *Hearing) noteHang(trial *wire.Trial, tests []testresult.Test) {
	var running []string
	var found hang
	for _, test := range tests {
		if test.Crash != "" && h.hangIn(test.Crash).signature != "" && (found.dump == "" || found.dump == test.Crash) {
			running, found = append(running, test.Name), h.hang
		}
	}
	// With no test to blame, it is a program or TestMain. Beside a failed test, it is a dump that the test printed.
	if len(running) == 0 && (trial.TimedOut || !slices.ContainsFunc(tests, isFailed)) {
		found = h.hangIn(string(trial.Output))
	}
	if found.signature == "" {
		return
	}
	slices.Sort(running)
	trial.Hang = &wire.Hang{Tests: running, Stacks: found.stacks}
	trial.Signature, trial.FailureText = found.signature, found.dump
	if len(running) > 0 {
		trial.Signature = running[0] + ": " + found.signature
	}
	// A run keeps only the ends of long output, and a report shows only its last lines.
	if found.stacks != "" {
		trial.Output = append(trial.Output, "\n[racelab: the goroutines in the project's code]\n"+found.stacks+"\n"...)
	}
}

func isFailed(test testresult.Test) bool { return test.Failed }
