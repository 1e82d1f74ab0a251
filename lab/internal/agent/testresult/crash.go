package testresult

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/stack"
)

// GoRaceHeading begins a report of the race detector.
const GoRaceHeading = "WARNING: DATA RACE"

// BeginsGoCrash tells the line with which Go's runtime begins to end a program.
func BeginsGoCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || BeginsGoHang(line)
}

// BeginsGoHang tells the first line of the dump of a program that was stuck: at the trial's time limit,
// when the agent signals it, at go test's own, or with every goroutine asleep.
func BeginsGoHang(line string) bool {
	// The signal may come in the middle of a line.
	return strings.HasSuffix(line, "SIGQUIT: quit") || strings.HasSuffix(line, "SIGABRT: abort") ||
		!strings.HasPrefix(line, " ") && GoGaveUp(line)
}

// GoGaveUp tells whether text has Go's own word that a program is stuck.
func GoGaveUp(text string) bool {
	return strings.Contains(text, "panic: test timed out after") || strings.Contains(text, "fatal error: all goroutines are asleep")
}

// blameUnfinished decides which tests a binary's panic, time limit or sudden end counts against.
// Tests that were only waiting, or running beside the culprit, get no result.
func (b *binaryRun) blameUnfinished() {
	crash := b.crash.String()
	for _, a := range b.culprits(crash) {
		a.setResult("FAIL")
		a.crash, a.text.matched = crash, a.text.matched || b.crash.matched
	}
}

// unclaimedCrash gives what ended a binary outside its tests, or without -v in a goroutine of theirs.
func (b *binaryRun) unclaimedCrash() []Test {
	crash, race := b.crash.String(), b.race.String()
	if b.ok || race == "" && !strings.Contains(crash, "\ngoroutine ") || b.anyFailed() {
		return nil
	}
	return []Test{{Name: testInStack(crash), Failed: true, Text: race, Crash: crash}}
}

func (b *binaryRun) culprits(crash string) []*attempt {
	if b.ended {
		return nil
	}
	if strings.HasPrefix(crash, "panic: test timed out") {
		if named := b.namedRunning(crash); len(named) > 0 {
			return named
		}
	}
	// A panic in a test's own goroutine is printed just after that test's result.
	firstLine, _, _ := strings.Cut(crash, "\n")
	if b.lastFailed != nil && strings.Contains(firstLine, "[recovered") {
		return []*attempt{b.lastFailed}
	}
	running := b.innermostRunning()
	if len(running) > 1 && !BeginsGoHang(firstLine) {
		if top := testInStack(crash); top != "" {
			owners := slices.DeleteFunc(slices.Clone(running), func(a *attempt) bool {
				return a.name != top && !strings.HasPrefix(a.name, top+"/")
			})
			if len(owners) > 0 {
				return owners
			}
		}
	}
	return running
}

// namedRunning reads the list that follows the panic of go test -timeout.
func (b *binaryRun) namedRunning(crash string) []*attempt {
	list, _, _ := strings.Cut(crash, "\n\n")
	var named []*attempt
	for line := range strings.SplitSeq(list, "\n") {
		if m := runningLine().FindStringSubmatch(line); m != nil {
			if !b.isRunning(m[1]) {
				b.begin(m[1])
			}
			named = append(named, b.latest[m[1]])
		}
	}
	return named
}

// innermostRunning gives the tests that may have been running. A subtest's result is printed only
// with its parent's, so one that a later sibling followed without a pause is over.
func (b *binaryRun) innermostRunning() []*attempt {
	lastChild := map[*attempt]*attempt{}
	for _, a := range b.attempts {
		lastChild[a.parent] = a
	}
	// Only a test that started last among its siblings, or resumed after a pause, can be running.
	live := map[*attempt]bool{nil: true}
	waiting := map[*attempt]bool{}
	for _, a := range b.attempts {
		live[a] = a.result == "" && !a.paused && live[a.parent] && (a.parallel || lastChild[a.parent] == a)
		waiting[a.parent] = waiting[a.parent] || live[a]
	}
	var running []*attempt
	for _, a := range b.attempts {
		if live[a] && !waiting[a] {
			running = append(running, a)
		}
	}
	return running
}

// testInStack names the test function in the stack of the goroutine that crashed, if there is one.
func testInStack(crash string) string {
	_, stacks, _ := strings.Cut(crash, "\ngoroutine ")
	first, _, _ := strings.Cut(stacks, "\n\n")
	if all := stack.Parse(strings.Split(first, "\n")); len(all) > 0 {
		return all[0].Test()
	}
	return ""
}

// HasGoHang tells whether text has the dump of a program that was stuck.
func HasGoHang(text string) bool {
	for line := range strings.Lines(text) {
		if BeginsGoHang(strings.TrimRight(line, "\r\n")) {
			return true
		}
	}
	return false
}
