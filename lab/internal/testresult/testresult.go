// Package testresult reads the result of each test from Go's test output and from JUnit XML.
package testresult

import "bytes"

// Test is one test's result within one trial. Skipped tests are left out.
type Test struct {
	Name   string
	Failed bool
	Masked bool   // it passed only after a rerun; Failed is set too
	Text   string // its failure's text
	// Heading is "--- FAIL: NAME" for a Go test that failed, for those who search by what they saw.
	Heading string
	// Quiet is set where the output names a test only when it fails, as without go test -v.
	// Its rate is then over all trials, and not over those that name it.
	Quiet bool
}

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
