package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// checksOf follows whatever decides the run's exit code, so that a CI page agrees with it.
func checksOf(r *verdict.Result) (checks []verdict.Check) {
	if checker, has := r.Answer.(verdict.Checker); has {
		checks = checker.Checks(r)
	}
	for i, fault := range r.Faults {
		checks = append(checks, verdict.Check{Suite: "racelab", Name: fmt.Sprintf("fault %d", i+1), Exit: verdict.ExitLabFault, Reason: fault})
	}
	for _, gap := range r.Gaps {
		if !slices.ContainsFunc(checks, func(c verdict.Check) bool { return strings.Contains(c.Reason, gap.Text) }) {
			name := strings.Join(lo.Compact([]string{gap.Cell, gap.Test, gap.Latency, string(gap.Why)}), " ")
			checks = append(checks, verdict.Check{Suite: "no evidence", Name: name, Exit: verdict.ExitInconclusive, Reason: gap.Text})
		}
	}
	told := len(checks) > 0 && (r.Exit == verdict.ExitOK || slices.ContainsFunc(checks, func(c verdict.Check) bool { return c.Exit == r.Exit }))
	if !told {
		reason := strings.Join(append([]string{r.Answer.Page(r).Finding}, r.Warnings...), " ")
		checks = append(checks, verdict.Check{Suite: "racelab", Name: string(r.Stored.Manifest.Kind), Exit: r.Exit, Reason: reason})
	}
	return checks
}

func writeJUnit(w io.Writer, r *verdict.Result) error {
	private := redaction{privacy.Of(r.Stored.Manifest)}
	every := checksOf(r)
	all := junitSuites{Name: "racelab", junitCounts: countChecks(every)}
	for _, checks := range lo.PartitionBy(every, func(c verdict.Check) string { return c.Suite }) {
		cases := lo.Map(checks, func(c verdict.Check, _ int) junitCase { return testCase(c, r.Stored, private) })
		all.Suites = append(all.Suites, junitSuite{Name: cases[0].Class, junitCounts: countChecks(checks), Cases: cases})
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func countChecks(checks []verdict.Check) junitCounts {
	byExit := lo.CountValuesBy(checks, func(c verdict.Check) int { return c.Exit })
	n := junitCounts{Tests: len(checks), Failures: byExit[verdict.ExitBroken], Skipped: byExit[verdict.ExitInconclusive]}
	n.Errors = n.Tests - n.Failures - n.Skipped - byExit[verdict.ExitOK]
	return n
}

func testCase(c verdict.Check, run *store.Run, private redaction) junitCase {
	test := junitCase{Class: private.line(c.Suite), Name: private.line(c.Name), Seconds: "0", Output: private.line(c.Reason)}
	problem := &junitProblem{Message: private.line(c.Reason)}
	if c.Cell != nil {
		test.Seconds = fmt.Sprintf("%.3f", c.Cell.TotalMS/1000)
		test.Output = private.text(cellText(*c.Cell))
		if c.Exit == verdict.ExitBroken && len(c.Cell.Signatures) > 0 {
			top := c.Cell.Signatures[0]
			code := outputCode(view.Example(run, page.Quantity(top.Count, "failure"), top), private)
			problem.Text = private.line(code.Caption) + "\n" + private.text(code.Text)
		}
	}
	switch c.Exit {
	case verdict.ExitOK:
	case verdict.ExitBroken:
		test.Failure = problem
	case verdict.ExitInconclusive:
		test.Skipped = problem
	default:
		test.Error = problem
	}
	return test
}

func cellText(cell summary.Cell) string {
	measure := view.MeasureOf([]summary.Cell{cell})
	lines := []string{"failures: " + page.Rate(cell.Counts), fmt.Sprintf("median %s: %s", measure, page.Median(cell.Latency[measure]))}
	for _, signature := range cell.Signatures[:min(len(cell.Signatures), view.TerminalSignatures)] {
		lines = append(lines, fmt.Sprintf("%s: %s", page.Quantity(signature.Count, "failure"), signature.Text))
	}
	for _, test := range cell.Tests {
		if test.Failures > 0 {
			lines = append(lines, fmt.Sprintf("test %s: %s", test.Name, page.Rate(test.Counts)))
		}
	}
	for _, warning := range cell.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return strings.Join(lines, "\n")
}
