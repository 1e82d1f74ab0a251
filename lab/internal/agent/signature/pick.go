package signature

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

// pickers each know one kind of output, and give "" for any other. Line numbers are left out where
// they can be, so that a failure keeps its signature in the next revision.
var pickers = []func(lines []string) string{dataRace, goGaveUp, goPanic, goFailure, pytestError, pythonTraceback, rustPanic, tapError, scriptError, lastComplaint, lastLine}

// dataRace names the two functions that met, in an order that does not depend on which came first.
func dataRace(lines []string) string {
	start := slices.Index(lines, testresult.GoRaceHeading)
	if start < 0 {
		return ""
	}
	var functions []string
	wanted := false
	for _, line := range lines[start+1:] {
		if strings.HasPrefix(line, "Goroutine ") || strings.HasPrefix(line, "=====") {
			break
		}
		if !strings.HasPrefix(line, " ") {
			wanted = true
		} else if name := ownFunction(strings.TrimPrefix(line, "  ")); wanted && name != "" {
			functions, wanted = append(functions, name), false
		}
	}
	slices.Sort(functions)
	return strings.TrimSuffix("data race: "+strings.Join(slices.Compact(functions), " and "), ": ")
}

var (
	stackFrame   = lazy.Regexp(`^(?:\S*/)?([\w-]+\.\S+)\([^()]*\)$`)
	libraryFrame = lazy.Regexp(`^(runtime|testing|sync|internal|reflect)[./]`)
	recovered    = lazy.Regexp(` \[recovered.*\]$`)
)

// ownFunction reads a stack's line, and gives "" unless it is a function of the program itself.
func ownFunction(line string) string {
	if m := stackFrame().FindStringSubmatch(line); m != nil && !libraryFrame().MatchString(line) {
		return m[1]
	}
	return ""
}

func beginsCrash(line string) bool {
	return line == testresult.GoRaceHeading || testresult.BeginsGoCrash(line)
}

func goPanic(lines []string) string {
	start := slices.IndexFunc(lines, testresult.BeginsGoCrash)
	if start < 0 || !slices.ContainsFunc(lines[start:], func(line string) bool { return strings.HasPrefix(line, "goroutine ") }) {
		return ""
	}
	message := recovered().ReplaceAllString(lines[start], "")
	if strings.HasPrefix(message, "panic: test timed out") {
		if rest := lines[start+1:]; len(rest) > 1 && strings.TrimSpace(rest[0]) == "running tests:" {
			return message + " in " + strings.Fields(rest[1])[0]
		}
		return message
	}
	for _, line := range lines[start+1:] {
		if name := ownFunction(line); name != "" {
			return message + " in " + name
		}
	}
	return message
}

var goLog = lazy.Regexp(`^\s+(\S+\.go):\d+:(.*)`)

// goFailure gives the last thing that a test logged. Go does not mark which lines are errors, and the
// last is one more often than the first. A testify error is marked, so it outranks what follows it.
func goFailure(lines []string) string {
	found := ""
	for i, line := range lines {
		if strings.Contains(line, ".go:") && goLog().MatchString(line) {
			if found = goLogEntry(lines, i); isTestify(lines, i) {
				break
			}
		}
	}
	return found
}

func isTestify(lines []string, at int) bool {
	return at+1 < len(lines) && strings.HasPrefix(strings.TrimSpace(lines[at+1]), "Error Trace:")
}

func goLogEntry(lines []string, at int) string {
	m := goLog().FindStringSubmatch(lines[at])
	parts := []string{m[1] + ":", m[2]}
	indent := lines[at][:len(lines[at])-len(strings.TrimLeft(lines[at], " \t"))]
	inTrace := isTestify(lines, at)
	for _, line := range lines[at+1:] {
		text := strings.TrimSpace(line)
		deeper := strings.HasPrefix(line, indent+" ") || strings.HasPrefix(line, indent+"\t")
		if !deeper || len(parts) > 6 || text == "Diff:" || strings.HasPrefix(text, "Test:") || strings.HasPrefix(text, "--- ") {
			break
		}
		if inTrace {
			var found bool
			if text, found = strings.CutPrefix(text, "Error:"); !found {
				continue
			}
			inTrace = false
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " ")
}

// pytestError gives the first line of the last exception of the first failure.
func pytestError(lines []string) string {
	found, inBlock := "", false
	for _, line := range lines {
		text, isError := strings.CutPrefix(line, "E   ")
		if isError && !inBlock {
			found = text
		} else if found != "" && (strings.HasPrefix(line, "___") || strings.HasPrefix(line, "===")) {
			break
		}
		inBlock = isError || line == "E"
	}
	return found
}

func pythonTraceback(lines []string) string {
	found, inTraceback := "", false
	for _, line := range lines {
		if line == "Traceback (most recent call last):" {
			inTraceback = true
		} else if inTraceback && line[0] != ' ' {
			found, inTraceback = line, false
		}
	}
	return found
}

var (
	complaint = lazy.Regexp(`(?i)(error|exception)\b|\b(fail(s|ed|ure)?|fatal|panic(ked)?|assert(ion)?|not ok|not found|no such|cannot|can't|unable|denied|refused|timed out|broken pipe|expected|want)\b`)
	// tally is a line that any failure ends with.
	tally     = lazy.Regexp(`^(FAIL(ED)?($|\t| \()|PASS$|exit status \d+$|make(\[\d+\])?: |npm (ERR!|error)|=+ .* in \d|\W*\d+ (passed|failed|failing|tests?)\b|(Tests|Test Suites|test result):|error: test failed|note: run with|[#ℹ] (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) +[\d.]+$|1\.\.\d+$|Ran \d+ tests? in |--- (PASS|SKIP)|\s+at \S)`)
	shellLine = lazy.Regexp(`^(\S+: )(line )?\d+: (\D)`)
)

// searchedLines is how far from the end a complaint is still likely to be the cause.
const searchedLines = 40

// lastComplaint adds the last line where that is another, since the complaint may be only noise.
func lastComplaint(lines []string) string {
	i := complaintAt(lines)
	if i < 0 {
		return ""
	}
	line := lines[i]
	if strings.HasSuffix(line, ":") && i+1 < len(lines) {
		i++
		line += " " + lines[i]
	}
	if last := lastLine(lines[i+1:]); last != "" && !tally().MatchString(last) {
		line += " | " + last
	}
	return shellLine().ReplaceAllString(line, "$1$3")
}

func complaintAt(lines []string) int {
	for i := len(lines) - 1; i >= max(0, len(lines)-searchedLines); i-- {
		if complaint().MatchString(lines[i]) && !tally().MatchString(lines[i]) {
			return i
		}
	}
	return -1
}

func lastLine(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	for _, line := range slices.Backward(lines[max(0, len(lines)-searchedLines):]) {
		if !tally().MatchString(line) {
			return line
		}
	}
	return lines[len(lines)-1]
}
