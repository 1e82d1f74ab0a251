// Package testresult reads the result of each test from what test runners print and write. It is the
// half of a runner that works inside the container; package testkind has the half on the host.
package testresult

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Test is one test's result within one trial.
type Test struct {
	Name   string
	Failed bool
	Masked bool   // it passed only after a rerun; Failed is set too
	Text   string // its failure's text; of a long one, the start and the end
	Crash  string // the panic or dump that ended its program
	// Errors are the lines of Text that begin an error and no mere log entry, as Go says from 1.27 on.
	Errors []string
	// PassedLater says that JUnit has it again, with no failure: a rerun, if the command exits 0.
	PassedLater bool
	// Matched says that the reader's pattern was found in what Text leaves out.
	Matched bool
	// Heading is the line that said that it failed, for those who search by what they saw.
	Heading string
	// Quiet is set where the output names a test only when it fails, as without go test -v.
	// Its rate is then over all trials, and not over those that name it.
	Quiet bool
}

// Report is what a trial's output says.
type Report struct {
	Tests []Test // that passed or failed
	// Skips are the others. Where pytest gives only a test's place, the name is FILE:LINE or FILE.
	Skips   []wire.Skip
	Unnamed wire.Unnamed
	// Crashes are the panics and data races of Go binaries in which no test failed. Each has the name of
	// the test in its stack, or none.
	Crashes []Test
	// Wordless are the Go packages that were "ok" and printed nothing. Without -v, all that pass are.
	Wordless []string
	// CutShort says how a runner that had begun did not reach its end.
	CutShort string
	// Of any run of any runner: it ran a test, it skipped one, or it said that it had none.
	Ran, Skipped, Idle bool
	// Failed says that a runner spoke of a failure, even of one that Tests lacks.
	Failed bool
	// BareFiles says that Node ran a file with no test in it: a plain script, or one whose tests were all filtered out.
	BareFiles bool
	// Reran says that pytest counted a rerun, and Reruns are the node ids that it gave.
	Reran  bool
	Reruns []string
}

// runner reads one test runner's output.
type runner interface {
	// marks are words of which the runner's output has at least one. Until one comes, it reads nothing.
	marks() []string
	read(line string)
	report() Report
}

// Reader takes a trial's output piece by piece, and keeps only what failed tests printed.
type Reader struct {
	asleep, awake []runner
	ofGo          *goReader
	keeper        keeper
}

// NewReader takes the pattern of --match, or nil.
func NewReader(match *regexp.Regexp) *Reader {
	r := &Reader{keeper: keeper{match: match}}
	r.ofGo = newGoReader(&r.keeper)
	r.asleep = []runner{
		r.ofGo,
		&pytestReader{tally: newTally(&r.keeper), named: map[string]*outcome{}},
		&unittestReader{tally: newTally(&r.keeper), named: map[string]*outcome{}},
		&rustReader{tally: newTally(&r.keeper)},
		&tapReader{tally: newTally(&r.keeper)},
	}
	return r
}

// Read takes whole lines.
func (r *Reader) Read(lines string) {
	r.keeper.seen += len(lines)
	r.asleep = slices.DeleteFunc(r.asleep, func(one runner) bool {
		wakes := slices.ContainsFunc(one.marks(), func(mark string) bool { return strings.Contains(lines, mark) })
		if wakes {
			r.awake = append(r.awake, one)
		}
		return wakes
	})
	if len(r.awake) == 0 {
		return
	}
	for line := range strings.Lines(lines) {
		// What another runner prints from within a Go test is that test's business.
		inGoTest := r.ofGo.inTest()
		for _, one := range r.awake {
			if !inGoTest || one == runner(r.ofGo) {
				one.read(strings.TrimRight(line, "\r\n"))
			}
		}
	}
}

// Report ends the reading.
func (r *Reader) Report() Report {
	var all Report
	for _, one := range r.awake {
		own := one.report()
		all.Tests, all.Reruns = append(all.Tests, own.Tests...), append(all.Reruns, own.Reruns...)
		all.Ran, all.Skipped, all.Idle = all.Ran || own.Ran, all.Skipped || own.Skipped, all.Idle || own.Idle
		all.Failed = all.Failed || own.Failed || slices.ContainsFunc(own.Tests, func(t Test) bool { return t.Failed })
		all.Skips, all.CutShort = append(all.Skips, own.Skips...), cmp.Or(all.CutShort, own.CutShort)
		all.Crashes, all.Wordless = append(all.Crashes, own.Crashes...), append(all.Wordless, own.Wordless...)
		all.Unnamed.Passed += own.Unnamed.Passed
		all.Unnamed.Skipped += own.Unnamed.Skipped
		all.BareFiles, all.Reran = all.BareFiles || own.BareFiles, all.Reran || own.Reran
	}
	all.Skips = neverRun(all.Skips, all.Tests)
	return all
}

// neverRun lists each skipped test once, unless it has a result from another run.
func neverRun(skips []wire.Skip, tests []Test) []wire.Skip {
	if len(skips) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for _, test := range tests {
		seen[test.Name] = true
	}
	var left []wire.Skip
	for _, skip := range skips {
		if !seen[skip.Name] {
			left, seen[skip.Name] = append(left, skip), true
		}
	}
	return left
}

// Read is a Reader for output that is all at hand.
func Read(output string) Report {
	r := NewReader(nil)
	r.Read(output)
	return r.Report()
}
