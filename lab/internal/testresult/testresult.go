// Package testresult reads the result of each test from Go's test output and from JUnit XML.
package testresult

import (
	"bytes"
	"regexp"
)

// Test is one test's result within one trial. Skipped tests are left out.
type Test struct {
	Name   string
	Failed bool
	Masked bool   // it passed only after a rerun; Failed is set too
	Text   string // its failure's text
}

var pytestReruns = regexp.MustCompile(`^(=+ )?(\d+ \w+, )*[1-9]\d* reruns?(, \d+ \w+)* in \d[\d.]*(s| seconds)`)

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Reran tells whether pytest's last line counts a rerun, as in "1 passed, 1 rerun in 0.31s".
func Reran(output []byte) bool {
	word := []byte(" rerun")
	if !bytes.Contains(output, word) {
		return false
	}
	for line := range bytes.Lines(output) {
		if bytes.Contains(line, word) && pytestReruns.Match(colours.ReplaceAll(line, nil)) {
			return true
		}
	}
	return false
}

// NoTestsRan tells whether every Go test binary in the output said that it had no tests to run.
func NoTestsRan(output []byte) bool {
	if !bytes.Contains(output, []byte("no tests to run")) {
		return false
	}
	warned, idle := false, 0
	for line := range bytes.Lines(fromEvents(output)) {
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
