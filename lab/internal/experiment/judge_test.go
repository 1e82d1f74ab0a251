package experiment_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

func judge(t *testing.T, text string, seen wire.Trial) (store.Trial, error) {
	t.Helper()
	written, err := scenario.Parse("race.yaml", []byte("format: 1\nname: race\ncommand: [x]\n"+text))
	require.NoError(t, err)
	j, err := experiment.NewJudge(written)
	require.NoError(t, err)
	result, err := j.Trial(seen)
	return result.Trial, err
}

func judged(t *testing.T, text string, seen wire.Trial) store.Trial {
	t.Helper()
	trial, err := judge(t, text, seen)
	require.NoError(t, err)
	return trial
}

var passing = wire.Trial{Status: wire.Pass, Outcome: wire.OutcomePass}

func failing(output string) wire.Trial {
	return wire.Trial{Status: wire.Fail, Outcome: "exit 1", Output: []byte(output)}
}

func TestAFailureThatMissesMatchIsNeitherAFailureNorAPass(t *testing.T) {
	assert.Equal(t, store.Fail, judged(t, "match: ^stale$", failing("first\nstale\n")).Status)
	assert.Equal(t, store.Other, judged(t, "match: ^stale$", failing("disk full\n")).Status)
	assert.Equal(t, store.Pass, judged(t, "match: stale", wire.Trial{Status: wire.Pass, Output: []byte("stale")}).Status)
}

func TestMatchTellsTestsApart(t *testing.T) {
	trial := judged(t, "match: stale", failing(`=== RUN   TestA
    a_test.go:3: disk full
--- FAIL: TestA (0.00s)
=== RUN   TestB
    a_test.go:9: stale pane
--- FAIL: TestB (0.00s)
=== RUN   TestC
--- PASS: TestC (0.00s)
FAIL
`))
	assert.Equal(t, store.Fail, trial.Status)
	assert.Regexp(t, `^TestB: .*stale pane$`, trial.Signature)
	require.Len(t, trial.Tests, 3)
	for i, want := range [][2]bool{{false, true}, {true, false}, {false, false}} {
		assert.Equal(t, want, [2]bool{trial.Tests[i].Failed, trial.Tests[i].Other}, trial.Tests[i].Name)
	}
}

func TestAPassThatNeededARerunIsAMaskedFailure(t *testing.T) {
	seen := passing
	seen.JUnit = [][]byte{[]byte(`<testsuite><testcase name="a"><flakyFailure message="stale"/></testcase></testsuite>`)}
	trial := judged(t, "read_junit: out.xml", seen)
	assert.Equal(t, store.Fail, trial.Status)
	assert.True(t, trial.Masked)
	assert.True(t, trial.Tests[0].Masked)
}

func TestAMissingJUnitFileIsSaid(t *testing.T) {
	assert.Contains(t, judged(t, "read_junit: out.xml", passing).Warnings[0], "no JUnit file was written at out.xml")
}

func TestASilentFailureIsKnownByItsOutcome(t *testing.T) {
	assert.Equal(t, "exit 1", judged(t, "", failing("")).Signature)
}

func TestATrialWithoutAnyTestIsRefused(t *testing.T) {
	for _, seen := range []wire.Trial{
		{Status: wire.Pass, Output: []byte("testing: warning: no tests to run\nPASS\n")},
		{Status: wire.Pass, Output: []byte("=== RUN   TestParent\n--- PASS: TestParent (0.00s)\ntesting: warning: no tests to run\nPASS\n")},
		{Status: wire.Fail, Outcome: "exit 5", Output: []byte("=== 2 deselected in 0.01s ===\n")},
	} {
		_, err := judge(t, "", seen)
		require.ErrorContains(t, err, "ran no test")
		assert.True(t, fault.IsInput(err))
	}
}

func TestAPassOfSkippedTestsIsSaid(t *testing.T) {
	seen := wire.Trial{Status: wire.Pass, Output: []byte("=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\n")}
	assert.Contains(t, judged(t, "", seen).Warnings[0], "every test was skipped")
}

func TestAFailureInJUnitCountsThoughTheCommandExits0(t *testing.T) {
	seen := passing
	seen.JUnit = [][]byte{[]byte(`<testsuite><testcase name="a"><failure/></testcase><testcase name="a"/></testsuite>`)}
	trial := judged(t, "read_junit: out.xml", seen)
	assert.Equal(t, store.Fail, trial.Status)
	assert.True(t, trial.Masked)
}

func TestAValuePassedOnFromTheHostIsNeverStored(t *testing.T) {
	t.Setenv("TOKEN", "tok-abcdef")
	trial := judged(t, "private_env: [TOKEN]\nmatch: tok-", failing("refused tok-abcdef\n"))
	assert.Equal(t, store.Fail, trial.Status)
	assert.Equal(t, "refused $TOKEN", trial.Signature)
}

func TestMatchDoesNotCountWhatAPassingTestPrinted(t *testing.T) {
	output := "=== RUN   TestA\n    a_test.go:3: stale\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n    a_test.go:9: disk full\n--- FAIL: TestB (0.00s)\nFAIL\n"
	for pattern, want := range map[string]store.Status{"TestA": store.Other, "stale": store.Other, `"FAIL: TestB"`: store.Fail} {
		assert.Equal(t, want, judged(t, "match: "+pattern, failing(output)).Status, pattern)
	}
}
