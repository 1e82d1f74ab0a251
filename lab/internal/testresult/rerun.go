package testresult

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// NameRerunsEnv makes pytest list the tests that it reran, beside the failures and errors that it
// lists anyway. The JUnit XML of pytest 7.2 shows a test that passed on a rerun as a plain pass.
const NameRerunsEnv = "PYTEST_ADDOPTS=-rfER"

var (
	rerunCount = regexp.MustCompile(`^(=+ )?(\d+ [a-z ]+, )*[1-9]\d* reruns?(, \d+ [a-z ]+)* in \d[\d.]*(s| seconds)`)
	// As -rR, -v with xdist, and -v print it.
	rerunName = regexp.MustCompile(`^(?:\[gw\d+\] (?:\[[ \d%/]+\] )?)?RERUN (\S+::.*\S)|^(\S+::.*?) RERUN\b`)
	colours   = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

// Reran tells whether pytest's last line counts a rerun, as in "1 passed, 1 rerun in 0.31s".
func Reran(output []byte) bool {
	return len(matchingLines(output, " rerun", rerunCount)) > 0
}

// MarkReruns masks the passing tests that pytest's output says were rerun. It reports false if
// there were reruns and the output does not say of which tests, whose rates are then too low.
func MarkReruns(tests []Test, output []byte) (named bool) {
	if !Reran(output) {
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
	for _, m := range matchingLines(output, "RERUN", rerunName) {
		name := junitName(string(m[1]) + string(m[2]))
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

// junitName spells a node id, such as a/b.py::Class::test[x/y], as pytest's JUnit XML does.
func junitName(nodeID string) string {
	address, parameters, hasParameters := strings.Cut(nodeID, "[")
	name := strings.NewReplacer(".py::", ".", "::", ".", "/", ".").Replace(address)
	if hasParameters {
		name += "[" + parameters
	}
	return name
}

// matchingLines tries the pattern only on lines that have the word, since most output has none.
func matchingLines(output []byte, word string, pattern *regexp.Regexp) [][][]byte {
	if !bytes.Contains(output, []byte(word)) {
		return nil
	}
	var matches [][][]byte
	for line := range bytes.Lines(output) {
		if bytes.Contains(line, []byte(word)) {
			if m := pattern.FindSubmatch(colours.ReplaceAll(line, nil)); m != nil {
				matches = append(matches, m)
			}
		}
	}
	return matches
}

// MaskFailures is for the JUnit results of a command that exited 0: it ran the failed tests again, or overlooked them.
func MaskFailures(tests []Test) {
	for i := range tests {
		tests[i].Masked = tests[i].Failed
	}
}
