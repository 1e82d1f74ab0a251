package judge

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestWhatRanAndWhatWasSkippedIsListed(t *testing.T) {
	type list = map[string]string
	for name, c := range map[string]struct {
		output  string
		tests   list
		skipped []wire.Skip
		unnamed wire.Unnamed
	}{
		"go": {
			output: "=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:3: no tmux\n--- SKIP: TestA/x (0.00s)\n--- PASS: TestA (0.00s)\n" +
				"=== RUN   TestB\n--- PASS: TestB (0.00s)\nPASS\n",
			tests: list{"TestB": ""}, skipped: []wire.Skip{{Name: "TestA", Reason: "no tmux"}, {Name: "TestA/x", Reason: "no tmux"}},
		},
		"go without -v": {output: "ok  \tm\t0.01s\n", tests: list{}, unnamed: wire.Unnamed{Passed: 1}},
		"ginkgo": {
			output: "=== RUN   TestS\nSUCCESS! -- 0 Passed | 0 Failed | 1 Pending | 2 Skipped\n--- PASS: TestS (0.00s)\nPASS\n",
			tests:  list{}, skipped: []wire.Skip{{Name: "TestS", Reason: "none of its specs ran"}}, unnamed: wire.Unnamed{Skipped: 3},
		},
		"pytest": {
			output: "=== short test summary info ===\nSKIPPED [1] t/a.py: no redis\nXFAIL t/b.py::test_x - bug\n" +
				"PASSED t/b.py::C::test_y[a b]\n1 passed, 1 skipped, 1 xfailed in 0.01s\n",
			tests:   list{"t.b.C.test_y[a b]": ""},
			skipped: []wire.Skip{{Name: "t.a", Reason: "no redis"}, {Name: "t.b.test_x", Reason: "expected to fail: bug"}},
		},
		"pytest's dots": {output: "..s\n2 passed, 1 skipped in 0.01s\n", tests: list{}, unnamed: wire.Unnamed{Passed: 2, Skipped: 1}},
		"unittest": {
			output: "test_a (m.C.test_a) ... ok\ntest_b (m.C)\nIts docstring. ... skipped 'no db'\n\nRan 2 tests in 0.1s\n\nOK (skipped=1)\n",
			tests:  list{"m.C.test_a": ""}, skipped: []wire.Skip{{Name: "m.C.test_b", Reason: "no db"}},
		},
		"unittest's dots": {output: ".s\nRan 2 tests in 0.1s\n\nOK (skipped=1)\n", tests: list{}, unnamed: wire.Unnamed{Passed: 1, Skipped: 1}},
		"tap":             {output: "1..2\nok 1 a\nok 2 b # SKIP no tmux\n", tests: list{"a": ""}, skipped: []wire.Skip{{Name: "b", Reason: "no tmux"}}},
		"rust": {
			output: "running 1 test\ntest a ... ignored, slow\ntest result: ok. 0 passed; 0 failed; 1 ignored; 0 measured\n",
			tests:  list{}, skipped: []wire.Skip{{Name: "a", Reason: "slow"}},
		},
	} {
		trial := judged(t, "", "pass", c.output)
		assert.Equal(t, wire.Pass, trial.Status, name)
		assert.Equal(t, c.tests, signatures(trial), name)
		assert.Equal(t, c.skipped, trial.Skipped, name)
		assert.Equal(t, c.unnamed, trial.Unnamed, name)
	}
	assert.Equal(t, []wire.Skip{{Name: "a", Reason: "no db"}},
		judgedByJUnit(t, `<testsuite><testcase name="a"><skipped message="no db"/></testcase></testsuite>`).Skipped)
}

func TestABinaryThatEndsBeforeItsTestsHasSkippedThem(t *testing.T) {
	trial, err := hear(t, commanded("m.test", wire.GoTestFlag), "pass", "no docker\n")
	require.NoError(t, err)
	assert.Equal(t, []wire.Skip{{Name: "TestMain", Reason: "it ended before any test began: no docker"}}, trial.Skipped)
	trial = judged(t, "", "pass", "=== PKG   m/a\n=== PKG   m/b\n=== RUN   TestB\n--- PASS: TestB (0.00s)\nPASS\n")
	assert.Equal(t, []wire.Skip{{Name: "m/a.TestMain", Reason: "it ended before any test began"}}, trial.Skipped)
}

func TestAScriptsPackageThatExits0InTestMainHasSkippedItsTests(t *testing.T) {
	const ok = "ok  \texample.com/m\t0.01s\n"
	skipped := []wire.Skip{{Name: "example.com/m.TestMain", Reason: "it ended before any test began"}}
	for body, want := range map[string][]wire.Skip{"if noDocker { os.Exit(0) }; m.Run()": skipped, "if !db { return }; m.Run()": skipped, "os.Exit(m.Run())": nil} {
		files := fstest.MapFS{"m_test.go": {Data: []byte("package m\nfunc TestMain(m *testing.M) { " + body + " }")}}
		j, err := New(new(commanded("./test.sh")), cause.NewSource(files, nil))
		require.NoError(t, err)
		h, trial := j.Open(), wire.Trial{Status: wire.Pass, Outcome: wire.OutcomePass, Output: []byte(ok)}
		h.Write(trial.Output)
		require.NoError(t, h.Decide(&trial))
		assert.Equal(t, want, trial.Skipped, body)
		assert.Equal(t, 1-len(want), trial.Unnamed.Passed, body)
	}
	assert.Equal(t, skipped, judged(t, "", "pass", ok+"=== RUN   TestB\n--- PASS: TestB (0.00s)\nPASS\nok  \tb\t0.01s\n").Skipped)
}

func TestWhatAGoTestRunsItselfIsNoTestOfTheTrial(t *testing.T) {
	trial := judged(t, "", "pass", "\x16=== RUN   TestA\n=== RUN   TestA\n--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tm\t0.1s\n"+
		"1..1\nnot ok 1 b\n\x16--- PASS: TestA (0.00s)\n\x16PASS\n")
	assert.Equal(t, wire.Pass, trial.Status)
	assert.Equal(t, []wire.Test{{Name: "TestA"}}, trial.Tests)
}

func TestEqualNamesAreDifferentTests(t *testing.T) {
	for output, want := range map[string]map[string]string{
		"1..2\nok 1 - works\nnot ok 2 - works\n":       {"works": "", "works (2)": "failed"},
		"1..1\nnot ok 1 - loads\n1..1\nok 1 - loads\n": {"loads": "failed", "loads (2)": ""},
		"1..2\nok 1\nnot ok 2\n1..2\nok 1\nok 2\n":     {"test 1": "", "test 2": "failed", "test 1 (2)": "", "test 2 (2)": ""},
	} {
		trial := judged(t, "", "pass", output)
		assert.Equal(t, want, signatures(trial))
		assert.Equal(t, wire.OutcomeTestFailed, trial.Outcome)
	}
}

func TestARunnerThatFailsOrStopsOutsideItsTestsFailsTheTrialThatExits0(t *testing.T) {
	const (
		passes = "=== RUN   TestA\n--- PASS: TestA (0.00s)\n"
		race   = "==================\nWARNING: DATA RACE\nWrite at 0x00c000 by goroutine 7:\n  m.f()\n      /work/m.go:3 +0x1\n"
		crash  = "panic: boom\n\ngoroutine 7 [running]:\nm.f()\n\t/work/m.go:3 +0x25\n"
	)
	for name, output := range map[string]string{
		"a benchmark":              "--- FAIL: BenchmarkA\n    a_test.go:3: bad\nFAIL\n",
		"the binary says FAIL":     passes + "FAIL\n",
		"a race after the tests":   passes + "PASS\n" + race,
		"a panic between tests":    passes + crash,
		"an exit between tests":    "\x16=== RUN   TestA\n\x16--- PASS: TestA (0.00s)\n",
		"TAP by hand":              "ok 1 - a\nnot ok 2 - b\n",
		"TAP that ends unplanned":  "TAP version 13\nok 1 - a\n",
		"TAP that bails out first": "Bail out! no database\n",
		"pytest.exit":              "=== test session starts ===\n=== 1 passed in 0.01s ===\n!!! _pytest.outcomes.Exit: no db !!!\n",
		"pytest is interrupted":    "=== test session starts ===\n!!! KeyboardInterrupt !!!\n=== no tests ran in 0.01s ===\n",
		"unittest dies":            "test_a (m.C.test_a) ... ok\ntest_b (m.C.test_b) ... ",
		"gotestsum":                "=== Failed\n=== FAIL: . TestA (0.00s)\n    a_test.go:3: bad\n\nDONE 2 tests, 1 failure in 0.312s\n",
		"gotestsum has no summary": "✖  queue (31ms)\n",
		"gotestsum builds nothing": "\n=== Errors\nsetup failed\n\nDONE 0 tests, 1 error in 0.1s\n",
		"gotestsum builds a part":  "=== Errors\nq/q.go:3:9: undefined: x\n\nDONE 4 tests, 1 error in 0.1s\n",
		"Rust aborts":              "running 2 tests\ntest a ... ok\n",
	} {
		assert.Equal(t, wire.OutcomeTestFailed, judged(t, "", "pass", output).Outcome, name)
	}
	for name, output := range map[string]string{
		"a filter drops unittest's end":   "test_a (m.C.test_a) ... ok\n",
		"a script tells its progress":     "building (release) ... done\n",
		"a filter drops the last line":    passes,
		"a program is crashed on purpose": crash + "restarted\n",
		"TAP by hand":                     "ok 1 - a\nok 2 - b\n",
	} {
		assert.Equal(t, wire.Pass, judged(t, "", "pass", output).Status, name)
	}
}

func TestAPassWithoutResultsIsListedAsSkipped(t *testing.T) {
	for output, want := range map[string]wire.Skip{
		"1..3\n": {Name: "1..3", Reason: "no test of this plan gave a result"},
		"ERROR: file or directory not found: gone.py\n": {
			Name: "the runner", Reason: "it did not start: ERROR: file or directory not found: gone.py",
		},
		"/usr/bin/python3: No module named pytest\n": {Name: "the runner", Reason: "it did not start: /usr/bin/python3: No module named pytest"},
		// As under -count 2, where the test skips in place of failing.
		"=== RUN   TestA\n--- PASS: TestA (0.00s)\n=== RUN   TestA\n    a_test.go:3: lost\n--- SKIP: TestA (0.00s)\nPASS\n": {
			Name: "TestA", Reason: "lost",
		},
	} {
		trial := judged(t, "", "pass", output)
		assert.Equal(t, []wire.Skip{want}, trial.Skipped)
		assert.Empty(t, trial.Tests)
	}
	_, err := hear(t, wire.Block{}, "pass", "?   \tm\t[no test files]\n")
	require.ErrorIs(t, err, errNoTest)
}

func TestARunnerThatGaveNoResultSaysWhy(t *testing.T) {
	const inInit = "panic: boom\n\ngoroutine 1 [running]:\nm.init.0()\n\t/work/m.go:3 +0x25\n"
	for _, c := range []struct{ command, output, why string }{
		{"pytest -q", "..", "it ended before its last test did"},
		{"pytest -qq", "..   [100%]\n", ""},
		{"pytest -q", "", "it ended before its first test did"},
		{"pytest -q || true", "Fatal Python error: Aborted\n", "it ended before its first test did"},
		{"pytest -q >log", "", ""},
		{"gotestsum || true", "✓  queue (31ms)\n", "it ended before its summary"},
		{"gotestsum", "✓  queue (31ms)\n\nDONE 2 tests in 0.1s\n", ""},
		{"./wait", "..", ""},
		{"pytest --co", "=== test session starts ===\n=== 3 tests collected in 0.01s ===\n", "it only collected its tests"},
		{"pytest --co -q", "a.py::test_a\n\n1 test collected in 0.01s\n", "it only collected its tests"},
		{"pytest --co -q; pytest -q", "1 test collected in 0.01s\n.   [100%]\n1 passed in 0.01s\n", ""},
		{"./m.test | cat", inInit, "it did not start: panic: boom"},
		{"! ./server", inInit, ""},
	} {
		trial, err := hear(t, commanded("sh", "-c", c.command), "pass", c.output)
		require.NoError(t, err)
		if c.why == "" {
			assert.Empty(t, trial.Skipped, c.command)
		} else {
			assert.Equal(t, []wire.Skip{{Name: "the runner", Reason: c.why}}, trial.Skipped, c.command)
		}
	}
}

func TestAModuleThatSkipsItselfIsNoFailure(t *testing.T) {
	const output = "SKIPPED [1] a.py:2: no numpy\n1 skipped in 0.01s\n"
	trial := judged(t, "", "exit 5", output)
	assert.Equal(t, wire.Pass, trial.Status)
	assert.Len(t, trial.Skipped, 1)
	assert.Equal(t, wire.Fail, judged(t, "", "exit 1", output).Status)
}

func TestAJUnitFileWithoutAPassedTestIsNoPass(t *testing.T) {
	assert.Equal(t, []wire.Skip{{Name: "out.xml", Reason: "this JUnit file has no test"}}, judgedByJUnit(t, `<testsuites tests="0"/>`).Skipped)
	trial := judgedByJUnit(t, `<testsuite name="Queue"><testcase name="a"/><error message="tear-down failed"/></testsuite>`)
	assert.Equal(t, wire.OutcomeTestFailed, trial.Outcome)
	assert.Equal(t, map[string]string{"a": "", "Queue": "tear-down failed"}, signatures(trial))
}
