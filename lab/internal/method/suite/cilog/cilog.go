// Package cilog reads which tests failed, and how, from what a CI job left behind: its log, the
// output of go test -json, or JUnit XML.
package cilog

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Failure is one way in which a test failed.
type Failure struct {
	Test      string `json:"test"`
	Signature string `json:"signature,omitempty"` // empty where the file has only the test's name
}

// Read gives the failures in a file, of which there is at least one.
func Read(path string) ([]Failure, error) {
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
	var failures []Failure
	for _, test := range tests {
		if f := (Failure{test.Name, signature.Of(test.Text + test.Crash)}); test.Failed && !slices.Contains(failures, f) {
			failures = append(failures, f)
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
		return testresult.FromJUnit([][]byte{raw})
	}
	var tests []testresult.Test
	for _, output := range outputs(text) {
		ofGo := testresult.Read(output).Tests
		if len(ofGo) == 0 {
			ofGo = testresult.Read(gotestsumFailure.ReplaceAllString(output, "--- FAIL: $1 (0.00s)")).Tests
		}
		tests = slices.Concat(tests, ofGo, fromPytest(output))
	}
	return tests, nil
}

// Is reports whether the failure is that test's. Either name may lack its package or module.
func (f Failure) Is(test string) bool {
	return f.Test == test || strings.HasSuffix(f.Test, "."+test) || strings.HasSuffix(test, "."+f.Test)
}

// Within reports whether the failure is that test's, or one of its subtests'.
func (f Failure) Within(test string) bool {
	_, within := f.Below(test)
	return within
}

// Below gives the rest of the failed subtest's name, from its first slash.
func (f Failure) Below(test string) (rest string, within bool) {
	for name := f.Test; ; {
		if (Failure{Test: name}).Is(test) {
			return f.Test[len(name):], true
		}
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return "", false
		}
		name = name[:slash]
	}
}

// differences are what two machines print differently for one failure: counts, the directories of
// the checkout, and so the checksum that ends a long signature.
var differences = regexp.MustCompile(`\.\.\. #[0-9a-f]{8}$|(/[\w.@+-]+)+/|\d+`)

// Resembles reports whether a trial's failure is this one.
func (f Failure) Resembles(test, seen string) bool {
	if !f.Is(test) {
		return false
	}
	if isHang(f.Signature) {
		return isHang(seen)
	}
	a, b := differences.ReplaceAllString(f.Signature, ""), differences.ReplaceAllString(seen, "")
	// pytest's summary cuts a message at the terminal's width.
	if start, cut := strings.CutSuffix(a, "..."); cut {
		return strings.HasPrefix(b, start)
	}
	return f.Signature == "" || a == b
}

// isHang takes all hangs of a test for one, since go test's own time limit does not say where it was stuck.
func isHang(signature string) bool {
	return strings.HasPrefix(signature, "panic: test timed out") || strings.HasPrefix(signature, "stuck at ")
}
