package testresult

import (
	"bytes"
	"regexp"
)

// NoTestsRan tells whether every Go test binary in the output said that it had no tests to run.
func NoTestsRan(output []byte) bool {
	if !bytes.Contains(output, []byte("no tests to run")) {
		return false
	}
	warned, idle := false, 0
	for line := range bytes.Lines(PlainGo(output)) {
		line = bytes.Trim(line, "\x16\r\n")
		switch {
		case string(line) == "testing: warning: no tests to run":
			warned = true
			idle++
		case string(line) == "PASS" && warned:
			warned = false
		case bytes.HasPrefix(line, []byte("ok  \t")) && bytes.HasSuffix(line, []byte("[no tests to run]")):
			idle++
		case string(line) == "PASS", bytes.HasPrefix(line, []byte("ok  \t")), bytes.HasPrefix(line, []byte("FAIL")), bytes.HasPrefix(line, []byte("panic: ")):
			return false
		}
	}
	return idle > 0
}

var (
	pytestSummary = regexp.MustCompile(`^(?:=+ )?(no tests ran|\d+ [a-z]+(?:, \d+ [a-z ]+)*) in \d[\d.]*(?:s| seconds)`)
	pytestCount   = regexp.MustCompile(`\d+ ([a-z]+)`)
)

// pytestCounted reads pytest's last lines: whether there is one, and whether they count a skipped test or one that ran.
func pytestCounted(output []byte) (found, skipped, ran bool) {
	for _, summary := range matchingLines(output, " in ", pytestSummary) {
		found = true
		for _, count := range pytestCount.FindAllSubmatch(summary[1], -1) {
			switch string(count[1]) {
			case "deselected", "warning", "warnings":
			case "skipped":
				skipped = true
			default:
				ran = true
			}
		}
	}
	return found, skipped, ran
}

// PytestRanNothing tells whether pytest said that it had no test to run. Unlike Go, it then exits with an error.
func PytestRanNothing(output []byte) bool {
	found, skipped, ran := pytestCounted(output)
	return found && !skipped && !ran
}

// AllSkipped tells whether Go's verbose output or pytest's shows tests, and all of them skipped.
func AllSkipped(output []byte) bool {
	if bytes.Contains(output, []byte("--- SKIP: ")) {
		return !bytes.Contains(output, []byte("--- PASS: ")) && !bytes.Contains(output, []byte("--- FAIL: "))
	}
	_, skipped, ran := pytestCounted(output)
	return skipped && !ran
}
