package experiment

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/signature"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
	"github.com/racelab/racelab/lab/internal/testresult"
)

// OutcomeMasked is the outcome of a trial that passed only because a test was run again.
const OutcomeMasked = "masked"

// Judge turns what the agent saw into a record: per-test results, reruns, --match and the signature.
type Judge struct {
	match *regexp.Regexp // nil counts every failure
	junit string
	// passedOn are the values taken from the host. They are never stored, so they cannot be hidden later.
	passedOn *privacy.Values
}

// NewJudge judges the trials of one scenario.
func NewJudge(written *scenario.Scenario) (*Judge, error) {
	j := &Judge{junit: written.ReadJUnit}
	if keys := slices.DeleteFunc(slices.Clone(written.PrivateEnv), func(entry string) bool { return strings.Contains(entry, "=") }); len(keys) > 0 {
		j.passedOn = new(privacy.NewValues(keys))
	}
	if written.Match != "" {
		var err error
		// Output has many lines, and people write ^ and $ as they would for grep.
		if j.match, err = regexp.Compile("(?m)" + written.Match); err != nil {
			return nil, fault.Inputf("match: %w", err)
		}
	}
	return j, nil
}

// Trial judges one trial.
func (j *Judge) Trial(seen wire.Trial) (Result, error) {
	result, err := j.classify(seen)
	if j.passedOn != nil {
		j.hidePassedOn(&result)
	}
	return result, err
}

func (j *Judge) classify(seen wire.Trial) (Result, error) {
	result := Result{Text: seen.Output, Calls: seen.Calls, Trial: store.Trial{
		Status:    store.Status(seen.Status),
		Outcome:   seen.Outcome,
		MS:        store.Milliseconds(seen.Duration),
		TimedOut:  seen.TimedOut,
		Leftovers: seen.Leftovers,
		ShimFired: seen.ShimFired,
		Held:      seen.Held,
	}}
	for _, latency := range seen.Latencies {
		result.Latencies = append(result.Latencies, store.Latency{
			Name: latency.Name, MS: store.Milliseconds(latency.Duration),
			ResolutionMS: store.Milliseconds(latency.Resolution), TimedOut: latency.TimedOut,
		})
	}
	if seen.Status == wire.Error {
		result.Signature = cmp.Or(signature.Of(seen.Message), seen.Outcome)
		return result, nil
	}

	tests := j.testsOf(seen, &result.Trial)
	if ranNoTest(seen) {
		return result, fault.Inputf("the command ran no test, so its results would mean nothing; check the pattern that selects the tests")
	}
	if seen.Status == wire.Pass {
		if len(tests) == 0 && testresult.AllSkipped(seen.Output) {
			result.Warnings = append(result.Warnings, "every test was skipped, so these passes show nothing; the image may lack what the tests look for (see --tmux, --package and --env)")
		}
		if slices.ContainsFunc(tests, func(t testresult.Test) bool { return t.Masked }) || testresult.Reran(seen.Output) {
			result.Status, result.Outcome, result.Masked = store.Fail, OutcomeMasked, true
		}
	}
	anyTestMatches := slices.ContainsFunc(tests, j.matchesTest)
	if result.Status == store.Fail {
		result.Signature = signatureOf(seen, tests, j.matchesTest)
		if j.match != nil && !anyTestMatches && !j.matchesRest(seen, tests) {
			result.Status, result.Masked = store.Other, false
		}
	}
	for _, test := range tests {
		stored := store.Test{Name: test.Name, Quiet: test.Quiet}
		if failed(test) {
			// A pattern that fits the output but no test's own text cannot tell the tests apart.
			stored.Failed = j.matchesTest(test) || result.Status == store.Fail && !anyTestMatches
			stored.Other, stored.Masked = !stored.Failed, stored.Failed && test.Masked
			stored.Signature = signature.Of(test.Text)
		}
		result.Tests = append(result.Tests, stored)
	}
	return result, nil
}

func ranNoTest(seen wire.Trial) bool {
	if seen.Status == wire.Pass {
		return testresult.NoTestsRan(seen.Output)
	}
	// These are pytest's codes for a name that is not found, and for a pattern that selects nothing.
	return (seen.Outcome == "exit 4" || seen.Outcome == "exit 5") && testresult.PytestRanNothing(seen.Output)
}

func (j *Judge) hidePassedOn(result *Result) {
	result.Text = []byte(j.passedOn.Hide(string(result.Text)))
	result.RewriteText(j.passedOn.Hide)
}

func failed(test testresult.Test) bool { return test.Failed || test.Masked }

func (j *Judge) matchesTest(test testresult.Test) bool {
	return failed(test) && (j.match == nil || j.match.MatchString(test.Name) || j.match.MatchString(test.Heading) || j.match.MatchString(test.Text))
}

// announcement is a line that names a test without saying that it failed.
var announcement = regexp.MustCompile(`(?m)^.*(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|SKIP): |\b(PASSED|SKIPPED)\b).*$`)

// matchesRest looks outside the failed tests' own text. Go's output needs no such look, since all of it
// belongs to some test, and what the passing ones logged is not the failure.
func (j *Judge) matchesRest(seen wire.Trial, tests []testresult.Test) bool {
	if j.match.MatchString(seen.Message) {
		return true
	}
	if slices.ContainsFunc(tests, func(t testresult.Test) bool { return t.Heading != "" }) {
		return false
	}
	if len(tests) == 0 {
		return j.match.Match(seen.Output)
	}
	return j.match.Match(announcement.ReplaceAll(seen.Output, nil))
}

func (j *Judge) testsOf(seen wire.Trial, trial *store.Trial) []testresult.Test {
	if j.junit == "" {
		tests := testresult.FromGo(seen.Output)
		if seen.Truncated && (len(tests) > 0 || j.match != nil) {
			trial.Warnings = append(trial.Warnings, "the output passed 1 MiB and its middle was dropped, so test results or --match text there went unseen; print less, or use --read-junit")
		}
		return tests
	}
	if len(seen.JUnit) == 0 {
		trial.Warnings = append(trial.Warnings, "no JUnit file was written at "+j.junit+", so there are no per-test results; check the path given to --read-junit")
		return nil
	}
	tests, err := testresult.FromJUnit(seen.JUnit)
	if err != nil {
		trial.Warnings = append(trial.Warnings, "the JUnit file could not be read: "+err.Error())
	}
	if seen.Status == wire.Pass {
		testresult.MaskFailures(tests)
	}
	if testresult.Reran(seen.Output) && !testresult.MarkReruns(tests, seen.Output) {
		trial.Warnings = append(trial.Warnings, "pytest ran a test again without naming it; add -rR to its arguments")
	}
	return tests
}

// signatureOf takes the most specific text: a check's message, a failed test, the output, the outcome.
func signatureOf(seen wire.Trial, tests []testresult.Test, wanted func(testresult.Test) bool) string {
	if text := signature.Of(seen.Message); text != "" {
		return text
	}
	failing := slices.DeleteFunc(slices.Clone(tests), func(t testresult.Test) bool { return !failed(t) })
	if slices.ContainsFunc(failing, wanted) {
		failing = slices.DeleteFunc(failing, func(t testresult.Test) bool { return !wanted(t) })
	}
	if len(failing) > 0 {
		// By name, since parallel tests end in any order.
		test := slices.MinFunc(failing, func(a, b testresult.Test) int { return cmp.Compare(a.Name, b.Name) })
		if test.Masked {
			return test.Name + ": " + cmp.Or(signature.Of(test.Text), "passed only after a rerun")
		}
		return test.Name + ": " + cmp.Or(signature.Of(test.Text), "failed")
	}
	if seen.Status == wire.Pass {
		return "a test passed only after a rerun"
	}
	return cmp.Or(signature.Of(string(seen.Output)), seen.Outcome)
}
