package judge

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

var errNoTest = errors.New("the command ran no test, so its results would mean nothing; check the pattern that " +
	"selects the tests, or use --trust-exit-code for a script that means to run none")

// notCollected is pytest's word for a path or node id that is not there.
var notCollected = lazy.Regexp(`(?m)^\S*ERROR: (file or directory )?not found: .*`)

// startWords are in every error that stops a runner before its first test. They spare most passes the search for one.
var startWords = []string{"rror", "ERROR", "No module", "cannot load", "Can't locate", "proxy", "PROXY"}

// ranNoTest tells that a runner said that it had no test, and that no other had one.
func (h *Hearing) ranNoTest(report testresult.Report, tests []testresult.Test, trial *wire.Trial) bool {
	switch {
	case report.Ran, report.Skipped, h.block.TrustExitCode:
		return false
	case trial.Outcome == "exit 4", trial.Outcome == "exit 5": // the codes of pytest and unittest
		// With -qq pytest says nothing.
		silent := trial.Outcome == "exit 5" && len(bytes.TrimSpace(trial.Output)) == 0 || notCollected().Match(trial.Output)
		return report.Idle || silent && h.commandHas("pytest")
	case trial.Status != wire.Pass:
		return false
	case report.BareFiles:
		return h.commandHas("--test-name-pattern", "--test-skip-pattern", "--test-only")
	}
	return report.Idle && (h.block.JUnit == "" || len(tests) == 0)
}

func (h *Hearing) commandHas(words ...string) bool {
	return slices.ContainsFunc(h.block.Steps, func(step wire.Step) bool {
		return step.Run != nil && slices.ContainsFunc(step.Run.Args, func(arg wire.Template) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(string(arg), word) })
		})
	})
}

// failedStart finds the error of a runner whose exit code a script dropped.
func failedStart(output []byte) string {
	if !slices.ContainsFunc(startWords, func(word string) bool { return bytes.Contains(output, []byte(word)) }) {
		return ""
	}
	said, _ := breakageIn(output)
	return cmp.Or(said, string(notCollected().Find(output)))
}

// skippedEveryFile tells the exit code with which Python's runners say that they skipped all, as after importorskip.
func skippedEveryFile(report testresult.Report, tests []testresult.Test, trial *wire.Trial) bool {
	return trial.Outcome == "exit 5" && trial.Message == "" && len(tests) == 0 && len(report.Skips) > 0 &&
		report.Skipped && !report.Ran && !report.Failed
}

var (
	onlyCollected = lazy.Regexp(`(?m)^(?:=+ )?[\d/]+ tests? collected.* in \d[\d.]*s`)
	// A runner that goes on ends its line of dots.
	openDots = lazy.Regexp(`(?:^|\n)[sxXFE]*\.[.sxXFE]*$`)
	// Any verbosity has one of these once a test has ended.
	pytestProgress = lazy.Regexp(`(?m)%\]|^[.sxXFE]+$|\bpytest \d`)
	pythonDied     = lazy.Regexp(`Fatal Python error|Segmentation fault|(?m:^Killed)`)
	gotestsumDone  = lazy.Regexp(`(?m)^\S*DONE \d`)
)

// whyNoResult says what became of a runner that exited 0 with no result, or gives "".
func (h *Hearing) whyNoResult(report testresult.Report, output []byte) string {
	if said := failedStart(output); said != "" {
		return "it did not start: " + said
	}
	for _, crash := range report.Crashes {
		ofTests := strings.Contains(crash.Crash, "_test.go:") || h.commandHas(".test")
		if ofTests && strings.Contains(crash.Crash, ".init") {
			first, _, _ := strings.Cut(crash.Crash, "\n")
			return "it did not start: " + first
		}
	}
	// racelab's own listing of tests has this verbosity.
	if bytes.Contains(output, []byte(" collected")) && onlyCollected().Match(output) && !h.commandHas("--verbosity=-1") {
		return "it only collected its tests"
	}
	if h.commandHas("pytest", "unittest") && !report.Skipped && openDots().Match(output) {
		return "it ended before its last test did"
	}
	// A script that sends the output elsewhere shows none.
	isBlank := len(bytes.TrimSpace(output)) == 0 && !h.commandHas(">", "grep")
	if h.commandHas("pytest") && !h.commandHas("--verbosity=-1") && !pytestProgress().Match(output) && (isBlank || pythonDied().Match(output)) {
		return "it ended before its first test did"
	}
	if h.commandHas("gotestsum") && !h.commandHas(">", "grep") && !gotestsumDone().Match(output) {
		return "it ended before its summary"
	}
	return ""
}

// noteSkips lists what did not run.
func (h *Hearing) noteSkips(report testresult.Report, tests []testresult.Test, trial *wire.Trial) {
	if h.commandHas("-test.list=") {
		return
	}
	if trial.Status == wire.Pass && !h.block.TrustExitCode && !h.commandHas("v=false") {
		// racelab asks go test for -v, with which a binary that runs its tests says PASS.
		for _, pkg := range report.Wordless {
			if h.source.MayEndEarly(pkg) {
				report.Skips = append(report.Skips, wire.Skip{Name: pkg + ".TestMain", Reason: testresult.EndedEarly})
				report.Unnamed.Passed = max(report.Unnamed.Passed-1, 0)
				report.Ran = report.Unnamed.Passed > 0
			}
		}
	}
	passed := trial.Status == wire.Pass && len(tests) == 0 && !report.Ran
	if passed && len(report.Skips) == 0 && h.commandHas(wire.GoTestFlag) {
		reason := testresult.EndedEarly
		if said := signature.Lines(string(trial.Output)); len(said) > 0 {
			reason += ": " + said[len(said)-1]
		}
		report.Skips = []wire.Skip{{Name: "TestMain", Reason: reason}}
	}
	if passed && len(report.Skips) == 0 && !h.block.TrustExitCode {
		if why := h.whyNoResult(report, trial.Output); why != "" {
			report.Skips = []wire.Skip{{Name: "the runner", Reason: why}}
		}
	}
	for _, skip := range report.Skips {
		trial.Skipped = append(trial.Skipped, wire.Skip{Name: h.source.TestAt(skip.Name), Reason: h.source.Said(skip.Reason).Signature})
	}
	trial.Unnamed = report.Unnamed
	if passed && (len(trial.Skipped) > 0 && len(trial.Warnings) == 0 || report.Skipped) {
		warn(trial, "every test was skipped, so these passes show nothing; "+
			"the image may lack what the tests look for (see --tmux, --package and --env)")
	}
}
