// Package judge says how a trial counts, from how it ended and what it printed: per-test results,
// reruns, --match and the failures. It is the only judge, for racelab and for evidence bundles alike.
package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Judge judges the trials of one block.
type Judge struct {
	block  *wire.Block
	match  *regexp.Regexp // nil counts every failure
	source *cause.Source
}

// New refuses a bad pattern.
func New(block *wire.Block, source *cause.Source) (*Judge, error) {
	j := &Judge{block: block, source: source}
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
	if h.match == nil || h.inRest {
		return
	}
	if output = bytes.ReplaceAll(output, []byte(testresult.GoFrame), nil); h.match.Match(output) {
		h.inOutput, h.inRest = true, h.match.Match(announcement().ReplaceAll(output, nil))
	}
}

// Decide completes a trial that has its ending and its output. An error says that no trial of the block can mean anything.
func (h *Hearing) Decide(trial *wire.Trial) error {
	if trial.Status == wire.Error {
		trial.Signature = cmp.Or(h.source.Said(trial.Message).Signature, trial.Outcome)
		return nil
	}
	h.reader.Read(string(h.unread[h.read:]))
	report := h.reader.Report()
	tests := h.testsOf(&report, trial)
	if skippedEveryFile(report, tests, trial) {
		trial.Status, trial.Outcome = wire.Pass, wire.OutcomePass
	}
	if trial.Status == wire.Fail {
		h.Broken = h.brokenEnvironment(report, trial)
	}
	if h.ranNoTest(report, tests, trial) && h.Broken == "" {
		return errNoTest
	}
	if trial.Status == wire.Pass {
		tests = h.doubtPass(report, tests, trial)
	}
	h.noteSkips(report, tests, trial)
	anyMatches := slices.ContainsFunc(tests, h.matches)
	if trial.Status == wire.Fail && h.match != nil && !anyMatches && !h.matchesRest(trial, tests) {
		trial.Status, trial.Masked = wire.Other, false
	}
	for _, test := range tests {
		judged := wire.Test{Name: test.Name, Quiet: test.Quiet}
		if test.Failed {
			// A pattern that fits the output but no test's own text cannot tell the tests apart.
			judged.Failed = h.matches(test) || trial.Status == wire.Fail && !anyMatches
			judged.Other, judged.Masked = !judged.Failed, judged.Failed && test.Masked
			judged.Failure = new(h.failureOf(test, trial))
			judged.Signature = judged.Failure.Signature
		}
		trial.Tests = append(trial.Tests, judged)
	}
	if trial.Status != wire.Pass {
		h.sign(trial, report, tests)
		noteHang(trial, report.Tests)
	}
	return nil
}

func isFailed(test testresult.Test) bool { return test.Failed }

// doubtPass fails a trial whose command exited 0 although a test did not pass. It gives the tests that count.
func (h *Hearing) doubtPass(report testresult.Report, tests []testresult.Test, trial *wire.Trial) []testresult.Test {
	stayedFailed := func(test testresult.Test) bool { return test.Failed && !test.Masked }
	if h.block.TrustExitCode {
		tests = slices.DeleteFunc(slices.Clone(tests), stayedFailed)
	}
	switch {
	case slices.ContainsFunc(tests, stayedFailed):
		trial.Status, trial.Outcome = wire.Fail, wire.OutcomeTestFailed
	case report.Reran || slices.ContainsFunc(tests, isFailed):
		trial.Status, trial.Outcome, trial.Masked = wire.Fail, wire.OutcomeMasked, true
	case h.block.TrustExitCode:
	case report.Failed || report.CutShort != "":
		trial.Status, trial.Outcome, trial.Message = wire.Fail, wire.OutcomeTestFailed, report.CutShort
	}
	if trial.Outcome == wire.OutcomeTestFailed {
		warn(trial, "the command exited 0 although a test did not pass; if that is meant, use --trust-exit-code")
	}
	return tests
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

// testsOf prefers JUnit files to the output, for the report's skips and counts too.
func (h *Hearing) testsOf(report *testresult.Report, trial *wire.Trial) []testresult.Test {
	if h.block.JUnit == "" || h.block.MayLackJUnit && len(h.JUnit) == 0 {
		report.MarkReruns(report.Tests)
		return report.Tests
	}
	report.Skips, report.Unnamed = nil, wire.Unnamed{}
	if len(h.JUnit) == 0 {
		warn(trial, "no JUnit file was written at "+string(h.block.JUnit)+", so there are no per-test results; check the path given to --read-junit")
		report.Skips = []wire.Skip{{Name: string(h.block.JUnit), Reason: "this JUnit file was not written"}}
		return nil
	}
	trial.Charset = testresult.Charset(h.JUnit)
	written, err := testresult.FromJUnit(h.JUnit, h.JUnitPaths...)
	if err != nil {
		warn(trial, "the JUnit file could not be read: "+err.Error())
		written.Skips = append(written.Skips, wire.Skip{Name: string(h.block.JUnit), Reason: "this JUnit file could not be read"})
	} else if len(written.Tests)+len(written.Skips) == 0 && !h.block.TrustExitCode {
		written.Skips = []wire.Skip{{Name: string(h.block.JUnit), Reason: "this JUnit file has no test"}}
	}
	for i, test := range written.Tests {
		written.Tests[i].Masked = test.Masked || test.PassedLater && trial.Status == wire.Pass
	}
	if report.Skips = written.Skips; !report.MarkReruns(written.Tests) {
		warn(trial, "pytest ran a test again without naming it; add -rR to its arguments")
	}
	return written.Tests
}
