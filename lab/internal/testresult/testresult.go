// Package testresult reads the result of each test from Go's test output and from JUnit XML.
package testresult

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
