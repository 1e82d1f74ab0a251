package cause

import (
	"cmp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// checkPlace is how Bats and Perl's Test::More say where a check failed.
var checkPlace = lazy.Regexp(`\bin (?:test )?file (\S+), line (\d+)|^\s+at (\S+\.t) line (\d+)\.$`)

// lastWords is for output of no known form.
func (r reading) lastWords() *failure.Failure {
	lines := slices.Concat(r.lines, r.crash)
	said := cmp.Or(lastComplaint(lines), lastLine(lines))
	if said == "" {
		return nil
	}
	var frames []place
	for _, line := range lines {
		if r.test == "" || !strings.Contains(line, " line ") {
			continue
		}
		if m := checkPlace().FindStringSubmatch(line); m != nil {
			if frames = append(frames, place{m[1] + m[3], number(m[2] + m[4])}); m[3] != "" {
				break // Perl goes on to further checks
			}
		}
	}
	if len(frames) > 0 {
		return r.raised(said, "Assertion", frames)
	}
	return &failure.Failure{Message: said, Signature: said}
}

var (
	complaint = lazy.Regexp(`(?i)(error|exception)\b|\b(fail(s|ed|ure)?|fatal|panic(ked)?|assert(ion)?|not ok|not found|no such|cannot|can't|unable|denied|refused|timed out|broken pipe|(un)?expected|want)\b`)
	// tally is a line that any failure ends with, or the bracket that closes a list.
	tally     = lazy.Regexp(`^([\])}]+[,;]?$|FAIL(ED)?($|\t| \()|PASS$|exit status \d+$|make(\[\d+\])?: |npm (ERR!|error)|=+ .* in \d|\W*\d+ (passed|failed|failing|tests?)\b|(Tests|Test Suites|test result):|error: test failed|note: run with|[#ℹ] (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) +[\d.]+$|1\.\.\d+$|Ran \d+ tests? in |--- (PASS|SKIP)|\s+at \S)`)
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
