package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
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

// check is one JUnit test case. Its exit code decides whether it passed, failed, erred or was skipped.
type check struct {
	suite, name string
	exit        int
	reason      string
	cell        *summary.Cell // the measurements behind it, if any
}

// checksOf follows whatever decides the run's exit code, so that a CI page agrees with it.
func checksOf(r *verdict.Result) (checks []check) {
	kind := r.Stored.Manifest.Kind
	for i, cell := range r.Cells {
		c := check{suite: cell.Scenario, name: strings.TrimPrefix(cell.ID, cell.Scenario+"/"), reason: cell.Reason, cell: &r.Cells[i]}
		switch {
		case kind != store.KindRun && kind != store.KindSweep:
			continue // a base is meant to fail, and a search has no expectations
		case cell.Expectation == verdict.ExpectationBroken:
			c.exit = verdict.ExitBroken
		case verdict.MostlyErrors(cell):
			c.exit = verdict.ExitLabFault
		case cell.Expectation == verdict.ExpectationInconclusive:
			c.exit = verdict.ExitInconclusive
		}
		checks = append(checks, c)
	}
	for _, gate := range gateCases(r) {
		c := check{suite: "gate", name: gate.Name, reason: gate.Failure + gate.Skipped}
		if gate.Failure != "" {
			c.exit = verdict.ExitBroken
		} else if gate.Skipped != "" {
			c.exit = verdict.ExitInconclusive
		}
		checks = append(checks, c)
	}
	for i, fault := range r.Faults {
		checks = append(checks, check{suite: "racelab", name: fmt.Sprintf("fault %d", i+1), exit: verdict.ExitLabFault, reason: fault})
	}
	told := len(checks) > 0 && (r.Exit == verdict.ExitHeld || slices.ContainsFunc(checks, func(c check) bool { return c.exit == r.Exit }))
	if !told {
		reason := strings.Join(append([]string{PageOf(r).Finding}, r.Warnings...), " ")
		checks = append(checks, check{suite: "racelab", name: string(kind), exit: r.Exit, reason: reason})
	}
	return checks
}

func writeJUnit(w io.Writer, r *verdict.Result) error {
	private := redactionOf(r.Stored.Manifest)
	all := junitSuites{Name: "racelab"}
	for _, checks := range groupBy(checksOf(r), func(c check) string { return c.suite }) {
		suite := junitSuite{Name: private.line(checks[0].suite)}
		for _, c := range checks {
			test := c.testCase(r.Stored, private)
			suite.Cases = append(suite.Cases, test)
			suite.add(test)
			all.add(test)
		}
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func (n *junitCounts) add(test junitCase) {
	n.Tests++
	switch {
	case test.Failure != nil:
		n.Failures++
	case test.Error != nil:
		n.Errors++
	case test.Skipped != nil:
		n.Skipped++
	}
}

func (c check) testCase(run *store.Run, private *redaction) junitCase {
	test := junitCase{Class: private.line(c.suite), Name: private.line(c.name), Seconds: "0", Output: private.line(c.reason)}
	problem := &junitProblem{Message: private.line(c.reason)}
	if c.cell != nil {
		test.Seconds = fmt.Sprintf("%.3f", c.cell.TotalMS/1000)
		test.Output = private.text(cellText(*c.cell))
		if c.exit == verdict.ExitBroken && len(c.cell.Signatures) > 0 {
			top := c.cell.Signatures[0]
			code := example{run, Quantity(top.Count, "failure"), top}.code(private)
			problem.Text = private.line(code.Caption) + "\n" + private.text(code.Text)
		}
	}
	switch c.exit {
	case verdict.ExitHeld:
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
	measure := measureOf([]summary.Cell{cell})
	lines := []string{"failures: " + Rate(cell.Counts), fmt.Sprintf("median %s: %s", measure, Median(cell.Latency[measure]))}
	for _, signature := range cell.Signatures[:min(len(cell.Signatures), terminalSignatures)] {
		lines = append(lines, fmt.Sprintf("%s: %s", Quantity(signature.Count, "failure"), signature.Text))
	}
	for _, test := range cell.Tests {
		if test.Failures > 0 {
			lines = append(lines, fmt.Sprintf("test %s: %s", test.Name, Rate(test.Counts)))
		}
	}
	for _, warning := range cell.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return strings.Join(lines, "\n")
}
