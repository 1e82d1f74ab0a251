package truth

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/run"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// where is a world with a truth and circumstances, by their names, whose race is lost in every trial.
func where(t *testing.T, is string, names ...string) *world {
	w := newWorld(t, truths[slices.IndexFunc(truths, func(x truth) bool { return x.name == is })], 1)
	for _, name := range names {
		w.circumstances = append(w.circumstances, circumstances[slices.IndexFunc(circumstances, func(c circumstance) bool { return c.name == name })])
	}
	w.every = 1
	return w
}

func (w *world) bisect(job bisect.Job) (*bisect.Bisection, *verdict.Result) {
	job.Scenario = w.scenario(tests)
	for commit := range last + 1 {
		job.Commits = append(job.Commits, bisect.Commit{SHA: strconv.Itoa(commit)})
	}
	r := w.conduct(func(e *experiment.Experiment) error { return bisect.Run(w.Context(), e, job) })
	return r.Answer.(bisect.Answer).Bisect, r
}

func TestBisectFollowsTheBadEndsFailurePastAnotherTest(t *testing.T) {
	for _, from := range []int{0, 3} {
		w := where(t, "regressed", "another test breaks")
		w.from, w.to, w.culprit = from, 7, 10
		found, r := w.bisect(bisect.Job{})
		require.Equal(t, 0, r.Exit, w.report(r))
		assert.Equal(t, "10", *found.Commit)
		assert.Equal(t, "TestRace", found.Failure.Test)
	}
}

func TestBisectNeedsTheTestToPassAtTheGoodEnd(t *testing.T) {
	w := where(t, "flaky", "the test is skipped")
	w.from, w.to = 0, 5
	found, r := w.bisect(bisect.Job{})
	assert.Equal(t, bisect.NoEvidence, found.Outcome)
	assert.Equal(t, verdict.ExitInconclusive, r.Exit)
	assert.Regexp(t, `TestRace was skipped in \d+ of \d+ trials \(no database\)`, r.Gaps[0].Text)
}

func TestCompareSeesATestRegressBehindOneThatAlwaysFails(t *testing.T) {
	got, r := where(t, "regressed", "another test always fails").compare()
	assert.Equal(t, bad, got)
	assert.Equal(t, "TestRace", r.Answer.(*compare.Comparison).Contrasts[0].RegressedTest)
}

func TestOneBuildIsNeverCalledDifferentFromItself(t *testing.T) {
	for _, unlucky := range []string{compare.BaseArm, compare.HeadArm} {
		w := where(t, "clean")
		w.circumstances = []circumstance{{always: true, change: func(t *trial) { t.lost = t.Cell.Arm == unlucky }}}
		job := compare.Job{Scenario: w.scenario(tests), Question: compare.Question{Base: strconv.Itoa(last), Head: ".", Below: 0.1, Margin: 0.1}}
		r := w.conduct(func(e *experiment.Experiment) error { return compare.Run(t.Context(), e, job) })
		assert.Equal(t, compare.Unchanged, r.Answer.(*compare.Comparison).Verdict)
	}
}

func TestABreakIsNeitherCaughtNorMissedByTestsThatDidNotRun(t *testing.T) {
	for name, change := range map[string]func(*trial){
		"skipped with the break": func(t *trial) { t.race = skipped },
		"does not compile":       func(t *trial) { t.after(func(result *experiment.Result) { *result = sim.FailIf(true) }) },
	} {
		w := where(t, "clean")
		w.circumstances = []circumstance{{change: func(t *trial) {
			if t.Cell.Arm != compare.UnbrokenArm {
				change(t)
			}
		}}}
		job := compare.Job{Scenario: w.scenario(tests), Patches: []string{"undo.patch"}, Question: compare.Question{Head: ".", Below: 0.1}}
		r := w.conduct(func(e *experiment.Experiment) error { return compare.Run(t.Context(), e, job) })
		assert.Equal(t, compare.BreakInconclusive, r.Answer.(*compare.Comparison).Breaks[0].Verdict, name)
		assert.Equal(t, verdict.ExitInconclusive, r.Exit, name)
	}
}

func TestExpectAnyExcusesFailuresAndNoLackOfEvidence(t *testing.T) {
	for name, exit := range map[string]int{
		"another test breaks": 0, "some trials run out of memory": 0,
		"every test is skipped": 3, "every trial crashes, and misses --match": 3, "a hook fails in some trials": 3,
	} {
		assert.Equal(t, exit, where(t, "clean", name).run("command: [x]\nexpect: any").Exit, name)
	}
}

func TestOnlyATestThatTheCommandNamesMustRun(t *testing.T) {
	for command, exit := range map[string]int{
		"[go, test, ./...]":                         0,
		"[m.test, -test.run=Test]":                  0,
		"[m.test, -test.run=TestSte]":               0,
		"[m.test, '-test.run=^Test(Race|Steady)$']": 3,
		"[m.test, '-test.run=TestSteady|TestGone']": 3,
		"sh -c 'go test -v -run TestRace .'":        3,
	} {
		assert.Equal(t, exit, where(t, "clean", "the test is skipped").run("command: "+command).Exit, command)
	}
}

func TestAnExpectedFailureBeforeTheMeasuredStepIsNoEvidence(t *testing.T) {
	r := where(t, "flaky").run("expect: fails\nsteps: [{run: ./start}, {pause: 1ms, measure: window}, {run: ./check, otherwise: stale}]")
	assert.Equal(t, verdict.ExitInconclusive, r.Exit)
	assert.Equal(t, "window", r.Gaps[0].Latency)
}

func TestFailuresAreCountedByTheirAssertion(t *testing.T) {
	w := where(t, "flaky", "the assertion prints a random id")
	assert.Len(t, w.run(tests).Cells[0].Signatures, 1)

	w.circumstances = []circumstance{{change: func(t *trial) {
		t.failure = sim.Assertion("TestRace", 10+t.Number%2, "t.Fatal(err"+strconv.Itoa(t.Number%2)+")", "EOF")
	}}}
	r := w.run(tests)
	assert.Len(t, r.Cells[0].Signatures, 2)
	assert.Contains(t, w.report(r), "10 failures: TestRace: EOF (at m_test.go:11)")
}

func TestARepeatThatFailsInAnotherWayDoesNotAgree(t *testing.T) {
	_, r := where(t, "flaky", "the assertion is reworded").repeat()
	assert.Nil(t, r.Answer.(run.Answer).Repeat.Agrees)
	_, r = where(t, "flaky").repeat()
	assert.Equal(t, new(true), r.Answer.(run.Answer).Repeat.Agrees)
}

func TestASweepSeesAFailureThatMissesMatchBehindOneThatFits(t *testing.T) {
	_, r := where(t, "flaky", "another test breaks, and misses --match").sweep()
	require.Equal(t, verdict.ExitInconclusive, r.Exit)
	assert.Equal(t, "TestSteady", r.Gaps[0].Test)
}
