// Package testresult reads the result of each test from what test runners print and write. It is the
// half of a runner that works inside the container; package testkind has the half on the host.
package testresult

import (
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// Test is one test's result within one trial. Skipped tests are left out.
type Test struct {
	Name   string
	Failed bool
	Masked bool   // it passed only after a rerun; Failed is set too
	Text   string // its failure's text; of a long one, the start and the end
	Crash  string // the panic or dump that ended its program
	// Unheeded says that Masked rests on the exit code alone, and no rerun was seen.
	Unheeded bool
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
	Tests []Test
	// Of any run of any runner: it ran a test, it skipped one, or it said that it had none.
	Ran, Skipped, Idle bool
	// IdleBeyondGo says that a runner other than Go's had no test.
	IdleBeyondGo bool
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
	keeper        keeper
}

// NewReader takes the pattern of --match, or nil.
func NewReader(match *regexp.Regexp) *Reader {
	r := &Reader{keeper: keeper{match: match}}
	r.asleep = []runner{
		newGoReader(&r.keeper), new(pytestReader), new(unittestReader),
		&rustReader{tally: newTally(&r.keeper)}, &tapReader{tally: newTally(&r.keeper)},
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
	for _, one := range r.awake {
		for line := range strings.Lines(lines) {
			one.read(strings.TrimRight(line, "\r\n"))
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
		_, isGo := one.(*goReader)
		all.IdleBeyondGo = all.IdleBeyondGo || own.Idle && !isGo
		all.BareFiles, all.Reran = all.BareFiles || own.BareFiles, all.Reran || own.Reran
	}
	return all
}

// Read is a Reader for output that is all at hand.
func Read(output string) Report {
	r := NewReader(nil)
	r.Read(output)
	return r.Report()
}

var colours = lazy.Regexp("\x1b\\[[0-9;]*m")

// WithoutColours drops a terminal's escapes for them.
func WithoutColours(line string) string {
	if !strings.Contains(line, "\x1b") {
		return line
	}
	return colours().ReplaceAllString(line, "")
}
