package cilog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

var (
	pytestPart    = regexp.MustCompile(`^=+ (.*) =+$`)
	pytestHeading = regexp.MustCompile(`^_+ (?:ERROR at (?:setup|teardown) of )?([\pL_][\pL\pN_.]*(?:\[.*\])?) _+$`)
	// As the short summary, -v, and -v with xdist print it.
	pytestFailed = regexp.MustCompile(`^(?:\[gw\d+\] \[[ \d%/]+\] )?(?:FAILED|ERROR) (\S+\.py::[^\s\[]+(?:\[.*?\])?)(?: - (.*)| *)$|^(\S+\.py::.*?) (?:FAILED|ERROR)\b`)
)

// fromPytest reads pytest's terminal output. A failure's section has its text, and other lines its whole name.
func fromPytest(output string) []testresult.Test {
	var sections, named []testresult.Test
	var inFailures, inSection bool
	for line := range strings.SplitSeq(output, "\n") {
		if m := pytestPart.FindStringSubmatch(line); m != nil {
			inFailures, inSection = m[1] == "FAILURES" || m[1] == "ERRORS", false
		} else if m := pytestHeading.FindStringSubmatch(line); m != nil && inFailures && strings.Trim(m[1], "_") != "" {
			sections, inSection = append(sections, testresult.Test{Name: m[1], Failed: true}), true
		} else if inSection {
			sections[len(sections)-1].Text += line + "\n"
		} else if m := pytestFailed.FindStringSubmatch(line); m != nil {
			test := testresult.Test{Name: testresult.JUnitName(m[1] + m[3]), Failed: true}
			if m[2] != "" {
				test.Text = "E   " + m[2]
			}
			named = append(slices.DeleteFunc(named, func(t testresult.Test) bool { return t.Name == test.Name }), test)
		}
	}
	for i, test := range named {
		if j := slices.IndexFunc(sections, func(s testresult.Test) bool { return strings.HasSuffix(test.Name, "."+s.Name) }); j >= 0 {
			named[i].Text = sections[j].Text
			sections = slices.Delete(sections, j, j+1)
		}
	}
	return append(named, sections...)
}
