package judge

import (
	"cmp"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// failureOf blames a limit for a test that was cut off without a word.
func (h *Hearing) failureOf(test testresult.Test, trial *wire.Trial) failure.Failure {
	found := h.source.Of(test, trial.TimedOut)
	if wire.IsLimit(trial.Outcome) && found.Kind == "" {
		found = h.source.Said(trial.Message)
		found.Test = test.Name
	}
	return found
}

// sign names the trial by its most specific failure: a check's, a hang, a test's, the output's, the outcome.
func (h *Hearing) sign(trial *wire.Trial, report testresult.Report, tests []testresult.Test) {
	trial.FailureText = string(trial.Output)
	leading := leadingTest(trial.Tests)
	if leading < 0 {
		trial.Failure = new(h.ownFailure(trial, report))
		trial.Signature = trial.Failure.Signature
		return
	}
	test, judged := tests[leading], trial.Tests[leading]
	silent := "failed"
	if test.Masked {
		silent = "passed only after a rerun"
	}
	trial.FailureText = test.Text + test.Crash + "\n" + cmp.Or(test.Heading, test.Name+" "+silent)
	trial.Signature = test.Name + ": " + cmp.Or(judged.Signature, silent)
	ofCheck := h.source.Said(trial.Message)
	switch {
	case ofCheck.Signature != "" && judged.Failure.Kind != failure.Hang:
		// A time limit is the failed test's own doing, and no second failure.
		if trial.Signature = ofCheck.Signature; judged.Signature != ofCheck.Signature && !trial.TimedOut {
			trial.Failure = &ofCheck
		}
	case len(report.Crashes) > 0 && h.commandHas(wire.GoTestFlag): // of another package than the failed test's
		trial.Failure = new(h.source.Of(report.Crashes[0], trial.TimedOut))
	}
}

// leadingTest gives -1 if none failed. Among equals it goes by name, since parallel tests end in any order.
func leadingTest(tests []wire.Test) int {
	rank := func(test wire.Test) string {
		switch {
		case test.Failure.Kind == failure.Hang:
			return "0" + test.Name
		case test.Failed:
			return "1" + test.Name
		}
		return "2" + test.Name
	}
	leading := -1
	for i, test := range tests {
		if test.Failure != nil && (leading < 0 || rank(test) < rank(tests[leading])) {
			leading = i
		}
	}
	return leading
}

// ownFailure is that of a trial in which no listed test failed.
func (h *Hearing) ownFailure(trial *wire.Trial, report testresult.Report) failure.Failure {
	whole := testresult.Test{Text: string(trial.Output)}
	// The output may have a test that no JUnit file does.
	if all := slices.Concat(report.Tests, report.Crashes); slices.ContainsFunc(all, isFailed) {
		whole = all[slices.IndexFunc(all, isFailed)]
	}
	found := h.source.Of(whole, trial.TimedOut)
	switch {
	case found.Kind == failure.Hang:
	case trial.Message != "":
		return h.source.Said(trial.Message)
	case trial.Masked:
		return failure.Failure{Signature: "a test passed only after a rerun"}
	}
	found.Test, found.Signature = "", cmp.Or(found.Signature, trial.Outcome)
	return found
}

// noteHang keeps the stacks of a Go program or a JVM that was stuck, whatever else had failed by then.
func noteHang(trial *wire.Trial, tests []testresult.Test) {
	var running []string
	dump := ""
	for _, test := range tests {
		if test.Crash != "" && (trial.TimedOut || testresult.GoGaveUp(test.Crash)) && (dump == "" || dump == test.Crash) {
			running, dump = append(running, test.Name), test.Crash
		}
	}
	// With no test to blame, it is a program or TestMain. Beside a failed test, it is a dump that the test printed.
	if dump == "" && (trial.TimedOut || trial.Failure != nil && trial.Failure.Kind == failure.Hang) {
		dump = string(trial.Output)
	}
	if !testresult.HasGoHang(dump) && !cause.HasJVMDump(dump) {
		return
	}
	slices.Sort(running)
	trial.Hang, trial.FailureText = &wire.Hang{Tests: running, Stacks: cause.Stacks(dump)}, dump
	// A run keeps only the ends of long output, and a report shows only its last lines.
	if trial.Hang.Stacks != "" {
		trial.Output = append(trial.Output, "\n[racelab: the stacks in the project's code]\n"+trial.Hang.Stacks+"\n"...)
	}
}
