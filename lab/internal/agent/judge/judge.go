// Package judge says how a trial counts, from how it ended and what it printed: per-test results,
// reruns, --match and the signature. It is the only judge, for racelab and for evidence bundles alike.
package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Judge judges the trials of one block.
type Judge struct {
	block  *wire.Block
	match  *regexp.Regexp // nil counts every failure
	script func() string
}

// New refuses a bad pattern.
func New(block *wire.Block) (*Judge, error) {
	j := &Judge{block: block, script: sync.OnceValue(func() string { return scriptOf(block.Steps) })}
	if block.Match != "" {
		var err error
		// Output has many lines, and people write ^ and $ as they would for grep.
		if j.match, err = regexp.Compile("(?m)" + block.Match); err != nil {
			return nil, fmt.Errorf("match: %w", err)
		}
	}
	return j, nil
}

// Hearing takes in one trial.
type Hearing struct {
	*Judge
	JUnit      [][]byte // the files that the trial wrote
	JUnitPaths []string // theirs, as they read in every trial
	// Broken is set by Decide where no test could start: the error, and what usually mends it.
	Broken string

	reader *testresult.Reader
	unread []byte
	read   int // bytes at the start of unread that are there only for a match across two pieces
	// The pattern was found in the output, and found outside the lines that announce a test.
	inOutput, inRest bool
	timedOut         bool
	hang             hang
}

// Open begins a trial.
func (j *Judge) Open() *Hearing { return &Hearing{Judge: j, reader: testresult.NewReader(j.match)} }

// Write takes the trial's output. Reading takes CPU time from the trial, so it waits for the trial's
// end unless there is too much to keep.
func (h *Hearing) Write(text []byte) {
	if h.unread = append(h.unread, text...); len(h.unread) <= wire.OutputLimit {
		return
	}
	const overlap = 4 << 10
	end := bytes.LastIndexByte(h.unread, '\n') + 1
	if end < len(h.unread)/2 {
		end = len(h.unread) // a line with no end in sight
	}
	h.reader.Read(string(h.unread[h.read:end]))
	h.search(h.unread[:end])
	start := end - overlap + bytes.IndexByte(h.unread[end-overlap:end], '\n') + 1
	h.unread, h.read = append(h.unread[:0], h.unread[start:]...), end-start
}

// announcement is a line that names a test without saying that it failed.
var announcement = lazy.Regexp(`(?m)^.*(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|SKIP): |\b(PASSED|SKIPPED)\b|^ *(ok |# Subtest|✔|﹣|▶)|^test .* \.\.\. (ok|ignored)).*$`)

func (h *Hearing) search(output []byte) {
	if h.match != nil && !h.inRest && h.match.Match(output) {
		h.inOutput, h.inRest = true, h.match.Match(announcement().ReplaceAll(output, nil))
	}
}

// Decide completes a trial that has its ending and its output. An error says that no trial of the block can mean anything.
func (h *Hearing) Decide(trial *wire.Trial) error {
	if trial.Status == wire.Error {
		trial.Signature = cmp.Or(signature.Of(trial.Message), trial.Outcome)
		return nil
	}
	h.timedOut = trial.TimedOut
	h.reader.Read(string(h.unread[h.read:]))
	report := h.reader.Report()
	tests := h.testsOf(report, trial)
	if trial.Status == wire.Fail {
		h.Broken = h.brokenEnvironment(report, trial)
	}
	if err := h.checkIdle(report, trial); err != nil && h.Broken == "" {
		return err
	}
	if trial.Status == wire.Pass {
		doubtPass(report, tests, trial)
	}
	matching := slices.DeleteFunc(slices.Clone(tests), func(t testresult.Test) bool { return !h.matches(t) })
	if trial.Status == wire.Fail {
		h.sign(trial, matching, tests)
		h.noteHang(trial, report.Tests)
		if h.match != nil && len(matching) == 0 && !h.matchesRest(trial, tests) {
			trial.Status, trial.Masked = wire.Other, false
		}
	}
	for _, test := range tests {
		judged := wire.Test{Name: test.Name, Quiet: test.Quiet}
		if test.Failed {
			// A pattern that fits the output but no test's own text cannot tell the tests apart.
			judged.Failed = h.matches(test) || trial.Status == wire.Fail && len(matching) == 0
			judged.Other, judged.Masked = !judged.Failed, judged.Failed && test.Masked
			judged.Signature = h.signatureOf(test)
		}
		trial.Tests = append(trial.Tests, judged)
	}
	return nil
}

// doubtPass fails a pass that hides a failure. One in the output alone only warns: a script may run a failing test on purpose.
func doubtPass(report testresult.Report, tests []testresult.Test, trial *wire.Trial) {
	switch {
	case report.Reran || slices.ContainsFunc(tests, func(t testresult.Test) bool { return t.Masked }):
		trial.Status, trial.Outcome, trial.Masked = wire.Fail, wire.OutcomeMasked, true
	case report.Failed:
		warn(trial, "a test failed, yet the trial counts as a pass, since the exit code decides; "+
			"unless that is meant, make the command exit with the test runner's code (for a pipe, use bash -o pipefail)")
	case report.Skipped && !report.Ran && len(tests) == 0:
		warn(trial, "every test was skipped, so these passes show nothing; the image may lack what the tests look for (see --tmux, --package and --env)")
	}
}

func warn(trial *wire.Trial, text string) { trial.Warnings = append(trial.Warnings, text) }

func (h *Hearing) matches(test testresult.Test) bool {
	return test.Failed && (h.match == nil || test.Matched ||
		slices.ContainsFunc([]string{test.Name, test.Heading, test.Text + test.Crash}, h.match.MatchString))
}

// matchesRest looks outside the failed tests' own text. Output that was read test by test needs no such
// look, since all of it belongs to some test, and what the passing ones logged is not the failure.
func (h *Hearing) matchesRest(trial *wire.Trial, tests []testresult.Test) bool {
	if h.match.MatchString(trial.Message) {
		return true
	}
	if slices.ContainsFunc(tests, func(t testresult.Test) bool { return t.Heading != "" }) {
		return false
	}
	h.search(h.unread)
	return h.inRest || h.inOutput && len(tests) == 0
}

func (h *Hearing) testsOf(report testresult.Report, trial *wire.Trial) []testresult.Test {
	if h.block.JUnit == "" {
		return report.Tests
	}
	if len(h.JUnit) == 0 {
		warn(trial, "no JUnit file was written at "+string(h.block.JUnit)+", so there are no per-test results; check the path given to --read-junit")
		return nil
	}
	trial.Charset = testresult.Charset(h.JUnit)
	tests, err := testresult.FromJUnit(h.JUnit, h.JUnitPaths...)
	if err != nil {
		warn(trial, "the JUnit file could not be read: "+err.Error())
	}
	// A command that exits 0 has run its failed tests again, or overlooked them.
	for i := range tests {
		if test := &tests[i]; test.Failed && !test.Masked && trial.Status == wire.Pass {
			test.Masked, test.Unheeded = true, true
		}
	}
	if !report.MarkReruns(tests) {
		warn(trial, "pytest ran a test again without naming it; add -rR to its arguments")
	}
	return tests
}

// sign takes the most specific text: a check's message, a failed test, the output, the outcome.
func (h *Hearing) sign(trial *wire.Trial, matching, tests []testresult.Test) {
	if len(matching) == 0 {
		matching = slices.DeleteFunc(slices.Clone(tests), func(t testresult.Test) bool { return !t.Failed })
	}
	trial.FailureText = string(trial.Output)
	switch trial.Signature = signature.Of(trial.Message); {
	case trial.Signature != "":
	case len(matching) > 0:
		// By name, since parallel tests end in any order.
		test := slices.MinFunc(matching, func(a, b testresult.Test) int { return cmp.Compare(a.Name, b.Name) })
		silent := "failed"
		if test.Masked && !test.Unheeded {
			silent = "passed only after a rerun"
		}
		trial.FailureText = test.Text + test.Crash + "\n" + cmp.Or(test.Heading, test.Name+" "+silent)
		trial.Signature = test.Name + ": " + cmp.Or(h.signatureOf(test), silent)
	case trial.Masked:
		trial.Signature = "a test passed only after a rerun"
	default:
		trial.Signature = cmp.Or(signature.Of(trial.FailureText), trial.Outcome)
	}
}
