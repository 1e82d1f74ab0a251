package cause

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
)

const (
	jvmDumpHeading  = "Full thread dump "
	deadlockHeading = "Found one Java-level deadlock:"
	deadlockStacks  = "Java stack information for the threads listed above:"
)

// HasJVMDump reports whether a text has the stacks of a JVM.
func HasJVMDump(text string) bool { return strings.Contains(text, jvmDumpHeading) }

// A jvmThread is a stack of such a dump.
type jvmThread struct {
	name, state string
	lines       []string
}

func (t jvmThread) runsTests() bool {
	return t.name == "main" || slices.ContainsFunc(t.lines, func(line string) bool { return strings.Contains(line, "at org.junit.") })
}

// jvmThreads gives those of the last dump that have code other than the platform's, and what the JVM says of a deadlock.
func jvmThreads(lines []string) (threads []jvmThread, deadlock []string) {
	inDump, inDeadlock := false, false
	for _, line := range lines {
		switch last := len(threads) - 1; {
		case strings.Contains(line, jvmDumpHeading):
			threads, deadlock, inDump = nil, nil, true
		case line == deadlockHeading, line == deadlockStacks:
			inDump, inDeadlock = false, line == deadlockHeading
		case inDeadlock && strings.Trim(line, "=") != "":
			deadlock = append(deadlock, line)
		case inDump && strings.HasPrefix(line, `"`):
			name, _, _ := strings.Cut(line[1:], `"`)
			threads = append(threads, jvmThread{name: name})
		case inDump && last >= 0 && strings.Contains(line, "java.lang.Thread.State: "):
			threads[last].state = strings.ToLower(strings.Fields(line)[1])
		case inDump && last >= 0 && (line[0] == '\t' || line[0] == ' '):
			threads[last].lines = append(threads[last].lines, line)
		}
	}
	return slices.DeleteFunc(threads, func(t jvmThread) bool { return !slices.ContainsFunc(t.lines, isOwnJava) }), deadlock
}

func isOwnJava(line string) bool {
	m := javaFrame().FindStringSubmatch(line)
	return m != nil && m[2] != "" && !framework().MatchString(m[1])
}

// jvmHang says where the test waits, and then where the threads of a deadlock do.
func (r reading) jvmHang() *failure.Failure {
	threads, deadlock := jvmThreads(r.lines)
	if !r.timedOut || !slices.ContainsFunc(r.lines, HasJVMDump) {
		return nil
	}
	found := &failure.Failure{Kind: failure.Hang}
	var waits, locked []string
	for _, t := range threads {
		frames := r.raised("", "", r.javaPlaces(t.lines)).Frames
		if len(frames) == 0 {
			continue
		}
		at := fmt.Sprintf("at %s:%d (%s)", path.Base(frames[0].File), frames[0].Line, t.state)
		if t.state == "runnable" { // the next dump would find it at another line
			outermost := frames[len(frames)-1]
			at, frames = "busy in "+cmp.Or(outermost.Func, path.Base(outermost.File)), []failure.Frame{{File: outermost.File, Func: outermost.Func}}
		}
		if slices.Contains(deadlock, `"`+t.name+`":`) {
			locked = append(locked, at)
		}
		if t.runsTests() && found.Frames == nil {
			found.Frames, waits = frames, []string{at}
		}
	}
	if slices.Sort(locked); len(locked) > 0 {
		found.Variant, waits = failure.Deadlock, append(waits, "deadlock "+strings.Join(locked, " and "))
	}
	found.Message = "stuck " + cmp.Or(strings.Join(waits, "; "), "outside the project's code")
	found.Signature = found.Message
	return found
}

// jvmStacks ends each stack at the user's outermost line.
func jvmStacks(lines []string) string {
	threads, deadlock := jvmThreads(lines)
	var shown []string
	if len(deadlock) > 0 {
		shown = append(shown, deadlockHeading+"\n"+strings.Join(deadlock, "\n"))
	}
	for _, t := range threads {
		end := len(t.lines)
		for !isOwnJava(t.lines[end-1]) {
			end--
		}
		shown = append(shown, fmt.Sprintf("%q [%s]:\n%s", t.name, t.state, strings.Join(t.lines[:end], "\n")))
	}
	return strings.Join(shown, "\n\n")
}
