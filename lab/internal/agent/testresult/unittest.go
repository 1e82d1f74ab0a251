package testresult

import (
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	unittestRan     = lazy.Regexp(`^Ran (\d+) tests? in \d[\d.]*s$`)
	unittestSkipped = lazy.Regexp(`^(?:OK|NO TESTS RAN) \(skipped=(\d+)\)$`)
)

// unittestReader reads the counts of Python's unittest. Like pytest's, its tests come from JUnit XML.
type unittestReader struct {
	Report
	tests    int
	unloaded int // modules that could not be imported, each of which it counts as a test
}

func (*unittestReader) marks() []string { return []string{"Ran ", "_FailedTest"} }

func (r *unittestReader) read(line string) {
	line = WithoutColours(line)
	r.Failed = r.Failed || strings.HasPrefix(line, "FAILED (failures=") || strings.HasPrefix(line, "FAILED (errors=")
	if strings.HasPrefix(line, "ERROR: ") && strings.Contains(line, "unittest.loader._FailedTest") {
		r.unloaded++
	} else if m := matchAfter(line, unittestRan, "Ran "); m != nil {
		count, _ := strconv.Atoi(m[1]) // digits
		r.tests, r.Idle = r.tests+count, r.Idle || count == 0
	} else if m := matchAfter(line, unittestSkipped, "OK", "NO"); m != nil {
		count, _ := strconv.Atoi(m[1]) // digits
		r.tests, r.Skipped = r.tests-count, true
	}
}

func (r *unittestReader) report() Report {
	r.Ran = r.tests > r.unloaded
	return r.Report
}
