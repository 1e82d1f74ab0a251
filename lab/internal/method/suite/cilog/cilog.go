// Package cilog reads which tests failed, and how, from what a CI job left behind: its log, the
// output of go test -json, or JUnit XML.
package cilog

import (
	"bytes"
	"os"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Read gives the failures in a file, of which there is at least one.
func Read(path string) ([]failure.Failure, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.Inputf("--like: %w", err)
	}
	if bytes.HasPrefix(raw, []byte("PK\x03\x04")) || bytes.HasPrefix(raw, []byte("\x1f\x8b")) {
		return nil, fault.Inputf("--like: %s is an archive; unpack it, and give the failed job's file", path)
	}
	tests, err := testsIn(raw)
	if err != nil {
		return nil, fault.Inputf("--like: %s: %w", path, err)
	}
	var failures []failure.Failure
	for _, test := range tests {
		if test.Failed {
			failures = append(failures, cause.NewSource(nil, nil).Logged(test))
		}
	}
	if len(failures) == 0 {
		return nil, fault.Inputf("--like: %s shows no failed test; looked for Go's `--- FAIL:` lines, panics and timeouts, "+
			"the events of go test -json, pytest's failures and `FAILED` lines, and JUnit's <failure> and <error>", path)
	}
	return failures, nil
}

var (
	junitStart = regexp.MustCompile(`^\s*(<\?xml[^>]*>\s*)?((?s:<!--.*?-->)\s*)*<testsuite`)
	// gotestsumFailure heads a failure in gotestsum's summary, which is all that its default format prints.
	gotestsumFailure = regexp.MustCompile(`(?m)^=== FAIL: \S+ (\S+) (\(re-run \d+\) )?\(\S+\)$`)
)

func testsIn(raw []byte) ([]testresult.Test, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil {
		return nil, err
	}
	if junitStart.MatchString(text) {
		report, err := testresult.FromJUnit([][]byte{raw})
		return report.Tests, err
	}
	var tests []testresult.Test
	for _, output := range outputs(text) {
		ofGo := testresult.Read(output).Tests
		if len(ofGo) == 0 {
			ofGo = testresult.Read(gotestsumFailure.ReplaceAllString(output, "--- FAIL: $1 (0.00s)")).Tests
		}
		tests = slices.Concat(tests, ofGo)
	}
	return tests, nil
}
