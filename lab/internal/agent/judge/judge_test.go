package judge

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// hear writes output in pieces, as a pipe gives it, and judges a trial with that outcome.
func hear(t *testing.T, block wire.Block, outcome, output string, junit ...string) (wire.Trial, error) {
	t.Helper()
	j, err := New(&block, cause.NewSource(nil, nil))
	require.NoError(t, err)
	h := j.Open()
	for piece := range slices.Chunk([]byte(output), 1<<16) {
		h.Write(piece)
	}
	for _, file := range junit {
		h.JUnit = append(h.JUnit, []byte(file))
	}
	if half := wire.OutputLimit / 2; len(output) > wire.OutputLimit {
		output = output[:half] + output[len(output)-half:]
	}
	trial := wire.Trial{Status: wire.Fail, Outcome: outcome, Output: []byte(output)}
	if outcome == wire.OutcomePass {
		trial.Status = wire.Pass
	}
	err = h.Decide(&trial)
	return trial, err
}

func judged(t *testing.T, match, outcome, output string) wire.Trial {
	t.Helper()
	trial, err := hear(t, wire.Block{Match: match}, outcome, output)
	require.NoError(t, err)
	return trial
}

func judgedByJUnit(t *testing.T, files ...string) wire.Trial {
	t.Helper()
	trial, err := hear(t, wire.Block{JUnit: "out.xml"}, "pass", "", files...)
	require.NoError(t, err)
	return trial
}

func TestAFailureThatMissesMatchIsNeitherAFailureNorAPass(t *testing.T) {
	assert.Equal(t, wire.Fail, judged(t, "^stale$", "exit 1", "first\nstale\n").Status)
	assert.Equal(t, wire.Other, judged(t, "^stale$", "exit 1", "disk full\n").Status)
	assert.Equal(t, wire.Pass, judged(t, "stale", "pass", "stale").Status)
}

func TestMatchTellsTestsApart(t *testing.T) {
	trial := judged(t, "stale", "exit 1", `=== RUN   TestA
    a_test.go:3: disk full
--- FAIL: TestA (0.00s)
=== RUN   TestB
    a_test.go:9: stale pane
--- FAIL: TestB (0.00s)
=== RUN   TestC
--- PASS: TestC (0.00s)
FAIL
`)
	assert.Equal(t, wire.Fail, trial.Status)
	assert.Equal(t, "TestB: a_test.go: stale pane", trial.Signature)
	for i := range trial.Tests {
		trial.Tests[i].Failure = nil
	}
	assert.Equal(t, []wire.Test{
		{Name: "TestA", Other: true, Signature: "a_test.go: disk full"},
		{Name: "TestB", Failed: true, Signature: "a_test.go: stale pane"},
		{Name: "TestC"},
	}, trial.Tests)
}

func TestMatchDoesNotCountWhatAPassingTestPrinted(t *testing.T) {
	output := "=== RUN   TestA\n    a_test.go:3: stale\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n    a_test.go:9: disk full\n--- FAIL: TestB (0.00s)\nFAIL\n"
	for pattern, want := range map[string]wire.Status{"TestA": wire.Other, "stale": wire.Other, "FAIL: TestB": wire.Fail} {
		assert.Equal(t, want, judged(t, pattern, "exit 1", output).Status, pattern)
	}
}

func TestMatchSeesWhatIsNotKept(t *testing.T) {
	noise := strings.Repeat("    a_test.go:3: all is well\n", 70_000)
	for name, output := range map[string]string{
		"plain":    noise + "stale\npane\n" + noise,
		"one test": "=== RUN   TestA\n" + noise + "stale\npane\n" + noise + "--- FAIL: TestA (0.00s)\nFAIL\n",
	} {
		assert.Equal(t, wire.Fail, judged(t, `^stale\npane$`, "exit 1", output).Status, name)
		assert.Equal(t, wire.Other, judged(t, `^(is )?well`, "exit 1", output).Status, name)
	}
}

func TestAPassThatNeededARerunIsAMaskedFailure(t *testing.T) {
	for _, cases := range []string{
		`<testcase name="a"><flakyFailure message="stale"/></testcase>`,
		`<testcase name="a"><failure/></testcase><testcase name="a"/>`,
	} {
		trial := judgedByJUnit(t, "<testsuite>"+cases+"</testsuite>")
		assert.Equal(t, wire.Fail, trial.Status)
		assert.True(t, trial.Masked)
		assert.True(t, trial.Tests[0].Masked)
	}
}

func TestATestThatDidNotPassFailsTheTrialWhateverTheExitCode(t *testing.T) {
	for output, fails := range map[string]bool{
		"1..3\nok 1 - a\n": true,
		"1..2\nok 1 - a\nok 2 - b\nBail out! no database\n": true,
		"=== RUN   TestA\n": true,
		"===== test session starts =====\ncollected 2 items\n\ntest_a.py .": true,
		"TAP version 13\nok 1 - a\nnot ok 2 - b\n1..2\n":                    true,
		"=== RUN   TestA\n--- FAIL: TestA (0.00s)\nFAIL\n":                  true,
		"FAIL\tm [build failed]\n":                                          true,
		sample(t, "rust/all"):                                               true,
		"1 failed, 2 passed in 0.01s\n":                                     true,
		"Ran 1 test in 0.000s\n\nFAILED (failures=1)\n":                     true,
		"1 xfailed, 2 passed in 0.01s\n":                                    false,
		"1..1\nnot ok 1 - b # TODO\n":                                       false,
		"--- PASS: TestA (0.00s)\nPASS\n":                                   false,
	} {
		trial := judged(t, "", "pass", output)
		assert.Equal(t, fails, trial.Status == wire.Fail, output)
		assert.Equal(t, fails, trial.Outcome == wire.OutcomeTestFailed, output)
		trusted, err := hear(t, wire.Block{TrustExitCode: true}, "pass", output)
		require.NoError(t, err)
		assert.Equal(t, wire.Pass, trusted.Status, output)
		assert.False(t, slices.ContainsFunc(trusted.Tests, func(test wire.Test) bool { return test.Failed }), output)
		assert.Empty(t, judged(t, "", "exit 1", output).Warnings, output)
	}
}

func TestOnlyARerunThatWasSeenIsCalledOne(t *testing.T) {
	assert.Equal(t, "a: failed", judgedByJUnit(t, `<testsuite><testcase name="a"><failure/></testcase></testsuite>`).Signature)
	assert.Equal(t, "a: passed only after a rerun", judgedByJUnit(t, `<testsuite><testcase name="a"><flakyFailure/></testcase></testsuite>`).Signature)
}

func TestAMissingJUnitFileIsSaid(t *testing.T) {
	assert.Contains(t, judgedByJUnit(t).Warnings[0], "no JUnit file was written at out.xml")
}

func TestASilentFailureIsKnownByItsOutcome(t *testing.T) {
	assert.Equal(t, "exit 1", judged(t, "", "exit 1", "").Signature)
}

func TestATrialWithoutAnyTestIsRefused(t *testing.T) {
	for output, outcome := range map[string]string{
		"testing: warning: no tests to run\nPASS\n":                                                     "pass",
		"=== RUN   TestParent\n--- PASS: TestParent (0.00s)\ntesting: warning: no tests to run\nPASS\n": "pass",
		"\x1b[33m===== \x1b[1m2 deselected\x1b[0m in 0.01s =====\n":                                     "exit 5",
		"no tests ran in 0.00s\n":                                                                       "exit 4",
	} {
		_, err := hear(t, wire.Block{}, outcome, output)
		require.ErrorContains(t, err, "ran no test", output)
	}
	for _, output := range []string{"no tests ran in 0.00s\n1 failed in 0.20s\n", "1 deselected, 1 error in 0.10s\n"} {
		assert.Equal(t, wire.Fail, judged(t, "", "exit 5", output).Status)
	}
}

func TestAPassOfSkippedTestsIsSaid(t *testing.T) {
	for output, said := range map[string]bool{
		"=== RUN   TestA\n    a_test.go:5: no tmux\n--- SKIP: TestA (0.00s)\nPASS\n": true,
		"--- SKIP: TestA (0.00s)\n--- PASS: TestB (0.00s)\nPASS\n":                   false,
		"====== 2 skipped, 1 deselected in 0.01s ======\n":                           true,
		"1 passed, 2 skipped in 0.01s\n":                                             false,
		"":                                                                           false,
	} {
		assert.Equal(t, said, strings.Contains(strings.Join(judged(t, "", "pass", output).Warnings, ""), "every test was skipped"), output)
	}
}
