package testresult

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// NameRerunsEnv makes pytest list the tests that it reran, beside the failures and errors that it
// lists anyway. The JUnit XML of pytest 7.2 shows a test that passed on a rerun as a plain pass.
const NameRerunsEnv = "PYTEST_ADDOPTS=-rfER"

var (
	pytestSummary = lazy.Regexp(`^(?:=+ )?(no tests ran|\d+ [a-z]+(?:, \d+ [a-z ]+)*) in \d[\d.]*(?:s| seconds)`)
	pytestCount   = lazy.Regexp(`(\d+) ([a-z]+)`)
	// As -rR, -v with xdist, and -v print it.
	rerunName = lazy.Regexp(`^(?:\[gw\d+\] (?:\[[ \d%/]+\] )?)?RERUN (\S+::.*\S)|^(\S+::.*?) RERUN\b`)
)

// pytestReader reads the counts in pytest's last line, and its reruns. Its tests come from JUnit XML.
type pytestReader struct{ Report }

func (*pytestReader) marks() []string { return []string{" in ", "RERUN", "= FAILURES ="} }

func (r *pytestReader) read(line string) {
	if strings.Contains(line, "RERUN") {
		if m := rerunName().FindStringSubmatch(WithoutColours(line)); m != nil {
			r.Reruns = append(r.Reruns, m[1]+m[2])
		}
	}
	r.Ran = r.Ran || strings.Contains(line, "= FAILURES =") // with -qq there are no counts
	if !strings.Contains(line, " in ") {
		return
	}
	summary := pytestSummary().FindStringSubmatch(WithoutColours(line))
	if summary == nil {
		return
	}
	idle := true
	for _, count := range pytestCount().FindAllStringSubmatch(summary[1], -1) {
		switch count[2] {
		case "deselected", "warning", "warnings":
		case "error", "errors": // in collection or in a fixture, before the test itself
			idle, r.Failed = false, true
		case "failed":
			r.Ran, r.Failed = true, r.Failed || count[1] != "0"
		case "skipped":
			r.Skipped = true
		case "rerun", "reruns":
			r.Reran = r.Reran || count[1] != "0"
		default:
			r.Ran = true
		}
	}
	r.Idle = r.Idle || idle
}

func (r *pytestReader) report() Report { return r.Report }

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

// JUnitName spells a node id, such as a/b.py::Class::test[x/y], as pytest's JUnit XML does.
func JUnitName(nodeID string) string {
	address, parameters, hasParameters := strings.Cut(nodeID, "[")
	name := strings.NewReplacer(".py::", ".", "::", ".", "/", ".").Replace(address)
	if hasParameters {
		name += "[" + parameters
	}
	return name
}
