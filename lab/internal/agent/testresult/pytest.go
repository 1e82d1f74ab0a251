package testresult

import (
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// PytestOptions makes pytest end with a line for every test, and for each one that it reran. The JUnit
// XML of pytest 7.2 shows a test that passed on a rerun as a plain pass.
const PytestOptions = "-rfEsxXpR"

const (
	pytestWords = `(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)`
	pytestID    = `([^\s:]+\.\w+::[^\s\[@]+(?:\[.*?\])?)(?:@\S+)?`
)

var (
	pytestSummary = lazy.Regexp(`^(?:=+ )?(no tests ran|\d+ [a-z]+(?:, \d+ [a-z ]+)*) in \d[\d.]*(?:s| seconds)`)
	pytestCount   = lazy.Regexp(`(\d+) ([a-z]+)`)
	pytestPart    = lazy.Regexp(`^=+ (.*) =+$`)
	pytestStop    = lazy.Regexp(`^!+ (KeyboardInterrupt|_pytest\.outcomes\.Exit.*?) !+$`)
	pytestHeading = lazy.Regexp(`^_+ (?:ERROR at (?:setup|teardown) of |\[doctest\] )?([\pL_][\pL\pN_.]*(?:\[.*\])?) _+$`)
	// As the short summary and -v with xdist print a result, and as -v does.
	pytestResult  = lazy.Regexp(`^(?:\[gw\d+\] (?:\[[ \d%/]+\] )?)?` + pytestWords + ` ` + pytestID + `(?: (?:- )?(.*))?$`)
	pytestVerbose = lazy.Regexp(`^` + pytestID + ` (?:<- \S+ )?` + pytestWords + `\b(?: \((.*)\))?`)
	// The short summary has a skipped test's place, and not its name.
	pytestSkip = lazy.Regexp(`^SKIPPED \[(\d+)\] (\S+?\.\w+(?::\d+)?): (.*)`)
)

// pytestReader reads pytest's terminal output. A failure's section has its text, and other lines its whole name.
type pytestReader struct {
	tally
	depth int // of sessions: a test of a plugin runs pytest itself

	// Of the session that is running:
	tests      []*outcome
	named      map[string]*outcome
	sections   []*outcome
	section    *outcome
	inFailures bool
	stopped    string // why, if it was told to
	places     []wire.Skip
	placed     int // the tests that those stand for
}

func (*pytestReader) marks() []string {
	return []string{" in ", "::", "= FAILURES =", "test session starts", "SKIPPED ["}
}

func (r *pytestReader) read(line string) {
	line = ansi.Strip(line)
	part := ""
	if m := matchAfter(line, pytestPart, "="); m != nil {
		part = m[1]
	}
	var summary []string
	if strings.Contains(line, " in ") {
		summary = pytestSummary().FindStringSubmatch(line)
	}
	switch {
	case part == "test session starts" || strings.HasSuffix(line, "=") && strings.Contains(line, "= test session starts ="):
		r.depth++
	case r.depth > 1:
		if summary != nil {
			r.depth--
		}
	case summary != nil:
		r.end(summary[1])
	case strings.Contains(part, " collected") && strings.Contains(part, " in "): // --collect-only
		r.depth = 0
	case strings.HasPrefix(line, "!") && pytestStop().MatchString(line):
		r.stopped = strings.Trim(line, "! ")
	case part != "":
		r.inFailures, r.section = part == "FAILURES" || part == "ERRORS", nil
		r.Ran = r.Ran || part == "FAILURES" // with -qq there are no counts
	case r.inFailures:
		r.readFailure(line)
	default:
		r.readResult(line)
	}
}

func (r *pytestReader) readFailure(line string) {
	if m := matchAfter(line, pytestHeading, "_"); m != nil && strings.Trim(m[1], "_") != "" {
		r.section = &outcome{name: m[1], result: failed}
		r.sections = append(r.sections, r.section)
	} else if r.section != nil {
		r.add(&r.section.text, line)
	}
}

func (r *pytestReader) readResult(line string) {
	if m := matchAfter(line, pytestSkip, "SKIPPED ["); m != nil {
		count, _ := strconv.Atoi(m[1]) // digits
		r.places, r.placed = append(r.places, wire.Skip{Name: m[2], Reason: m[3]}), r.placed+count
	} else if !strings.Contains(line, "::") {
		return
	} else if m := pytestResult().FindStringSubmatch(line); m != nil {
		r.note(m[2], m[1], m[3])
	} else if m := pytestVerbose().FindStringSubmatch(line); m != nil {
		r.note(m[1], m[2], m[3])
	}
}

// note keeps the worst of a test's results, since one that passed may then fail in its teardown.
func (r *pytestReader) note(id, word, said string) {
	if word == "RERUN" {
		r.Reruns = append(r.Reruns, id)
		return
	}
	test := r.named[id]
	if test == nil {
		test = &outcome{name: JUnitName(id), result: passed}
		r.tests, r.named[id] = append(r.tests, test), test
	}
	switch {
	case word == "FAILED", word == "ERROR":
		if test.result = failed; said != "" && test.text.empty() {
			r.add(&test.text, "E   "+said)
		}
	case test.result == failed:
	case word == "SKIPPED":
		test.result, test.reason = skipped, said
	case word == "XFAIL":
		test.result, test.reason = skipped, strings.TrimSuffix("expected to fail: "+said, ": ")
	}
}

// end closes a session, and counts the tests that it did not name.
func (r *pytestReader) end(summary string) {
	left := r.readCounts(summary)
	if r.stopped != "" {
		r.Idle, r.CutShort = false, "pytest was stopped before its last test: "+r.stopped
	}
	for _, test := range r.tests {
		switch test.result {
		case passed:
			left.Passed--
		case skipped:
			left.Skipped--
		}
	}
	// With -v the skipped tests have their names already.
	if left.Skipped > 0 {
		r.Skips, left.Skipped = append(r.Skips, r.places...), left.Skipped-r.placed
	}
	r.Unnamed.Passed += max(left.Passed, 0)
	r.Unnamed.Skipped += max(left.Skipped, 0)
	for _, test := range r.withSections() {
		test.quiet = left.Passed > 0
		r.count(test)
	}
	*r = pytestReader{tally: r.tally, named: map[string]*outcome{}}
	r.run++
}

func (r *pytestReader) withSections() []*outcome {
	hasNames := false
	for _, test := range r.tests {
		if test.result != failed {
			continue
		}
		hasNames = true
		heads := func(s *outcome) bool { return strings.HasSuffix(test.name, "."+s.name) }
		if i := slices.IndexFunc(r.sections, heads); i >= 0 {
			test.text = r.sections[i].text
			r.sections = slices.Delete(r.sections, i, i+1)
		}
	}
	if hasNames {
		return r.tests
	}
	return append(r.tests, r.sections...)
}

func (r *pytestReader) readCounts(summary string) (all wire.Unnamed) {
	idle := summary != ""
	for _, m := range pytestCount().FindAllStringSubmatch(summary, -1) {
		count, _ := strconv.Atoi(m[1]) // digits
		switch m[2] {
		case "error", "errors": // in collection or in a fixture, before the test itself
			idle, r.Failed = false, r.Failed || count > 0
		case "failed":
			r.Ran, r.Failed = true, r.Failed || count > 0
		case "skipped", "xfailed":
			r.Skipped, all.Skipped = true, all.Skipped+count
		case "rerun", "reruns":
			r.Reran = r.Reran || count > 0
		case "passed", "xpassed":
			r.Ran, all.Passed = true, all.Passed+count
		}
	}
	r.Idle = r.Idle || idle
	return all
}

func (r *pytestReader) report() Report {
	if r.depth > 0 {
		r.CutShort = "pytest ended before its last test did"
	}
	r.end("")
	r.Ran = r.Ran || slices.ContainsFunc(r.Tests, func(t Test) bool { return !t.Failed })
	return r.Report
}

// MarkReruns masks the passing tests that pytest's output says were rerun. It reports false if
// there were reruns and the output does not say of which tests, whose rates are then too low.
func (r Report) MarkReruns(tests []Test) (named bool) {
	if !r.Reran {
		return true
	}
	mask := func(t *Test) {
		if named = true; !t.Failed {
			t.Failed, t.Masked = true, true
		}
	}
	if len(tests) == 1 {
		mask(&tests[0])
	}
	for _, id := range r.Reruns {
		name := JUnitName(id)
		i := slices.IndexFunc(tests, func(t Test) bool { return t.Name == name })
		if i < 0 { // --junit-prefix, or a run from below pytest's root directory
			i = slices.IndexFunc(tests, func(t Test) bool { return strings.HasSuffix(t.Name, "."+name) })
		}
		if i >= 0 {
			mask(&tests[i])
		}
	}
	return named || slices.ContainsFunc(tests, func(t Test) bool { return t.Masked })
}

var xdistGroup = lazy.Regexp(`^(.*\btest\w*(?:\[.*\])?)@[\w-]+$`)

// WithoutGroup takes from a test's name what pytest-xdist's loadgroup adds.
func WithoutGroup(name string) string { return xdistGroup().ReplaceAllString(name, "$1") }

// JUnitName spells a node id, such as a/b.py::Class::test[x/y], as pytest's JUnit XML does.
func JUnitName(nodeID string) string {
	address, parameters, hasParameters := strings.Cut(nodeID, "[")
	name := strings.NewReplacer(".py::", ".", "::", ".", "/", ".").Replace(address)
	if hasParameters {
		name += "[" + parameters
	}
	if class, test, _ := strings.Cut(name, "."); class == test { // as junitCase.fullName has it
		return test
	}
	return name
}
