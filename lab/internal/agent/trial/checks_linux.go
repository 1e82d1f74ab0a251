package trial

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func readsStdout(run *wire.Run) bool { return run.Want != nil || run.Matches != "" || run.Keep != "" }

// checkRun looks at how a program ended, then at its stdout, then at its stderr. The first that is wrong is the failure.
func (a *actor) checkRun(run *wire.Run, name string, e *execution) (finding, error) {
	found := finding{at: e.at, outcome: badEnding(run, e.status)}
	if found.passed = found.outcome == ""; found.passed && !readsStdout(run) && run.Stderr == nil {
		return found, nil
	}
	stdout, stderr := strings.TrimSpace(string(e.stdout.bytes())), strings.TrimSpace(string(e.stderr.bytes()))
	check := cmp.Or(run.Stderr, &wire.Stderr{})
	a.keep(run.Keep, stdout)
	a.keep(check.Keep, stderr)
	if found.read = stderr; readsStdout(run) {
		found.read = stdout
	}
	part := longestPart(stderr, check.Outcomes)
	if !found.passed {
		found.ownOutcome = check.Outcomes[part]
		// Where any failing code was unwanted, the output says more than a message could.
		if run.Exit != 0 && e.status.Exited() {
			found.message = fmt.Sprintf("%s exited with %d, want %d", name, e.status.ExitStatus(), run.Exit) + lastWords(stderr)
		}
		return found, nil
	}

	complaint, err := a.checkText(stdout, "", run.Want, run.Matches)
	if complaint != "" || err != nil {
		return wrongOutput(found, complaint+lastWords(stderr), cmp.Or(run.Outcomes[stdout], check.Outcomes[part])), err
	}
	complaint, err = a.checkText(stderr, " on stderr", check.Want, check.Matches)
	if part != "" && check.Want == nil && check.Matches == "" {
		complaint = fmt.Sprintf("printed %q on stderr", shorten(stderr))
	}
	if complaint != "" {
		found.read = stderr
		found = wrongOutput(found, complaint, check.Outcomes[part])
	}
	return found, err
}

func wrongOutput(found finding, message, ownOutcome string) finding {
	found.passed, found.outcome, found.message, found.ownOutcome = false, wire.OutcomeWrongOutput, message, ownOutcome
	return found
}

// badEnding is the outcome of an unwanted ending. AnyExit accepts any code, and no signal.
func badEnding(run *wire.Run, status syscall.WaitStatus) string {
	switch {
	case status.Signaled():
		return "signal " + process.SignalName(status.Signal())
	case !run.AnyExit && status.ExitStatus() != run.Exit:
		return "exit " + strconv.Itoa(status.ExitStatus())
	}
	return ""
}

func (a *actor) checkText(text, where string, wanted *wire.Template, pattern string) (complaint string, err error) {
	if wanted != nil {
		want, err := a.expand(*wanted)
		if want = strings.TrimSpace(want); err != nil || text != want {
			return fmt.Sprintf("printed %q%s, want %q", shorten(text), where, shorten(want)), err
		}
	}
	if matched, err := a.memo.matches(pattern, text); !matched {
		return fmt.Sprintf("printed %q%s, which does not match %s", shorten(text), where, pattern), err
	}
	return "", nil
}

// lastWords ends a message with the last line of stderr, which is where most programs say what went wrong.
func lastWords(stderr string) string {
	if stderr == "" {
		return ""
	}
	return fmt.Sprintf("; it said %q", shorten(stderr[strings.LastIndexByte(stderr, '\n')+1:]))
}

// longestPart gives the longest key of outcomes that text contains, or "".
func longestPart(text string, outcomes map[string]string) (longest string) {
	for _, part := range slices.Sorted(maps.Keys(outcomes)) {
		if len(part) > len(longest) && strings.Contains(text, part) {
			longest = part
		}
	}
	return longest
}
