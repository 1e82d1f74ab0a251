// Package cause finds, in what a failed test printed, the assertion, panic or hang that failed it, and its
// lines in the user's source.
package cause

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

const (
	// What is stored of a failure, in every trial that has it.
	longestMessage = 500
	mostFrames     = 8
	mostFurther    = 4
)

// reading is the work on one test's output.
type reading struct {
	*Source
	test     string
	lines    []string
	errors   []string // those of them that Go marked as the start of an error
	crash    []string // what ended its program
	timedOut bool     // so a dump is of a hang: C's abort gives the dump that the agent's signal does
	logged   bool     // the output may be that of another revision
}

// Of gives the failure of a test in a trial. A test with no name stands for a whole command.
func (s *Source) Of(test testresult.Test, timedOut bool) failure.Failure {
	return reading{Source: s, timedOut: timedOut}.of(test)
}

// Logged gives the failure of a test in a log, which may come from a slightly different revision.
func (s *Source) Logged(test testresult.Test) failure.Failure {
	return reading{Source: s, timedOut: true, logged: true}.of(test)
}

func (r reading) of(test testresult.Test) failure.Failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	if test.Crash != r.last.text {
		lines := signature.Lines(test.Crash)
		r.last = dump{test.Crash, lines, goroutinesOfHang(lines)}
	}
	r.test, r.lines, r.crash = test.Name, signature.Lines(test.Text), r.last.lines
	r.errors = signature.Lines(strings.Join(test.Errors, "\n"))
	found := r.find()
	further := found.Further
	found.Test, found.Further = test.Name, nil
	found = r.finish(found)
	// A check that fails in a loop is one failure.
	places := map[string]bool{found.Entry(): true}
	for _, other := range further {
		if other = r.finish(other); !places[other.Entry()] && len(other.Frames) > 0 && len(found.Further) < mostFurther {
			found.Further, places[other.Entry()] = append(found.Further, other), true
		}
	}
	return found
}

// Said is a failure that is known only by a message.
func (s *Source) Said(message string) failure.Failure {
	if message == "" {
		return failure.Failure{}
	}
	return s.finish(failure.Failure{Message: message, Signature: message})
}

// finish hides private values first, since a text that is masked or cut may have only part of one.
func (s *Source) finish(found failure.Failure) failure.Failure {
	short := func(text string) string { return signature.Shorten(s.private.Hide(text)) }
	if found.Kind == failure.Hang { // its line numbers are no pids
		found.Signature = short(found.Signature)
	} else {
		found.Signature = signature.Of(s.private.Hide(found.Signature))
	}
	found.Message, found.Variant = s.private.Hide(found.Message), short(found.Variant)
	if message := []rune(found.Message); len(message) > longestMessage {
		found.Message = string(message[:longestMessage]) + "..."
	}
	for i := range found.Frames {
		frame := &found.Frames[i]
		frame.Text, frame.Guard = short(frame.Text), short(frame.Guard)
	}
	if last := len(found.Frames) - 1; last >= mostFrames {
		found.Frames = append(found.Frames[:mostFrames-1], found.Frames[last])
	}
	return found
}

// find takes what failed the test first, and else the most telling words.
func (r reading) find() failure.Failure {
	entries := r.goEntries()
	race := slices.Index(r.lines, testresult.GoRaceHeading)
	sure := slices.IndexFunc(entries, func(e goEntry) bool { return e.role == fails })
	if sure >= 0 && (race < 0 || entries[sure].at < race) {
		found := r.assertion(entries[sure])
		for _, e := range entries[sure+1:] {
			if e.role == fails {
				found.Further = append(found.Further, r.assertion(e))
			}
		}
		return found
	}
	r.lines = withoutEntries(r.lines, entries)
	unsure := func() *failure.Failure { return r.likeliest(entries) }
	for _, read := range []func() *failure.Failure{
		r.dataRace, r.ginkgo, r.goHang, r.jvmHang, r.goPanic, unsure, r.silentFail, r.python, r.rust, r.java, r.script, r.lastWords,
	} {
		if found := read(); found != nil {
			found.Rough = found.Rough || r.logged && !r.confirmed(found)
			return *found
		}
	}
	return failure.Failure{Rough: r.logged}
}

// confirmed is true where a log quotes the very lines that the source has at its frames, as Python does.
func (r reading) confirmed(found *failure.Failure) bool {
	for _, frame := range found.Frames {
		quotes := func(line string) bool { return strings.HasSuffix(oneLine(line), frame.Text) }
		if frame.Text == "" || !strings.HasSuffix(frame.File, ".py") || !slices.ContainsFunc(r.lines, quotes) {
			return false
		}
	}
	return len(found.Frames) > 0 && slices.ContainsFunc(r.lines, func(line string) bool {
		return strings.HasPrefix(line, ">") && oneLine(line[1:]) == found.Frames[0].Text
	})
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Excerpt gives the few lines of a failure's text that say most: from the start of a crash, or
// else around its last complaint. They have nothing that a terminal would act on.
func Excerpt(text string) []string {
	const shown, following = 12, 4
	if stacks := Stacks(text); stacks != "" {
		lines := signature.Lines(stacks)
		return lines[:min(len(lines), shown)]
	}
	lines := signature.Lines(text)
	end := len(lines)
	beginsCrash := func(line string) bool { return line == testresult.GoRaceHeading || testresult.BeginsGoCrash(line) }
	if start := slices.IndexFunc(lines, beginsCrash); start >= 0 {
		end = start + shown
	} else if at := complaintAt(lines); at >= 0 {
		end = at + 1 + following
	}
	return lines[max(0, min(end, len(lines))-shown):min(end, len(lines))]
}
