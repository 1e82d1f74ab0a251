package cilog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

func TestLogsAsPeopleGetThem(t *testing.T) {
	for name, c := range map[string]struct {
		test, signature string
		settings        Settings
	}{
		"panic.log":          {test: "TestBackgroundPanic", signature: "panic: send on closed channel in q.TestBackgroundPanic.func1"},
		"tabs-as-spaces.log": {test: "example.com/m/q.TestHang", signature: "stuck at q_test.go:73 in q.TestHang (chan receive)"},
		"gh.log":             {test: "TestReady", signature: "m_test.go: not ready"},
		"race.log":           {"TestJob", "data race: m.TestJob and m.TestJob.func2", Settings{Race: true}},
		"shuffle.log":        {"TestTable", `cli_test.go: printed "12", want the whole table`, Settings{Shuffle: "2"}},
		"aio.log":            {test: "test_jobs.test_callback", signature: "assert []"},
	} {
		failures, settings, err := Read(filepath.Join("testdata", name), cause.NewSource(nil, nil))
		require.NoError(t, err, name)
		require.Len(t, failures, 1, name)
		assert.Equal(t, logged{c.test, c.signature}, logged{failures[0].Test, failures[0].Signature}, name)
		assert.Equal(t, c.settings, settings, name)
	}
}

func TestSeedsAndFlagsAreThoseOfTheJobThatFailed(t *testing.T) {
	const passing = "-test.shuffle 7\nPASS\nok  \texample.com/other\t0.1s\n"
	for log, want := range map[string]Settings{
		passing + "-test.shuffle 8\n" + goLog + passing: {Shuffle: "8"},
		asEvents("-test.shuffle 8\n" + goLog):           {Shuffle: "8"},
		passing + goLog:                                 {},
		"Run go test -race -count=1 ./...\n" + goLog:    {Race: true},
		"Run go build -race ./cmd\n" + goLog:            {},
		prefixed("a %d | ")("go test -race\n=== RUN   TestA\n--- PASS: TestA (0.00s)\n") + prefixed("b %d | ")(goLog): {},
		"py: PYTHONHASHSEED='42'\nUsing --randomly-seed=9\nUsing --random-order-bucket=module\n" + pytestLog: {
			Pytest: []string{"--randomly-seed=9", "--random-order-bucket=module"}, HashSeed: "42",
		},
	} {
		path := filepath.Join(t.TempDir(), "job.log")
		require.NoError(t, os.WriteFile(path, []byte(log), 0o644))
		_, settings, err := Read(path, cause.NewSource(nil, nil))
		require.NoError(t, err)
		assert.Equal(t, want, settings, log)
	}
}

func TestALongMessageIsKnownWhateverItsValues(t *testing.T) {
	source := cause.NewSource(nil, nil)
	failures, _, err := Read("testdata/leadzero.log", source)
	require.NoError(t, err)
	seen := func(said string) failure.Failure {
		return source.Of(testresult.Test{Name: "TestRecode", Text: "    scalar_test.go:20: " + said + " []byte{" + strings.Repeat("0xab, ", 60)}, false)
	}
	assert.True(t, failure.Same(failures[0], seen("recoded to")))
	assert.False(t, failure.Same(failures[0], seen("cannot parse")))
}

func TestXdistsWorkersAndGroupsAreNoPartOfAFailure(t *testing.T) {
	const log = `============ test session starts ============
[gw1] [ 25%] PASSED test_a.py::test_ok
[gw0] [ 50%] FAILED test_a.py::test_x[1]@db
[gw1] [100%] FAILED test_a.py::test_y@db
================== FAILURES ==================
__________ test_x[1] __________
[gw0] linux -- Python 3.12.1 /usr/bin/python3
E       assert 1 == 2
__________ test_y __________
E       assert 3 == 4
========= 2 failed, 1 passed in 0.31s =========
`
	for _, text := range []string{log, prefixed("2026-01-02T03:04:05.%dZ ")(log)} {
		failures, err := read(t, text)
		require.NoError(t, err)
		assert.Equal(t, []logged{{"test_a.test_x[1]", "assert 1 == 2"}, {"test_a.test_y", "assert 3 == 4"}}, failures)
	}
	failures, err := read(t, `<testsuite><testcase classname="a" name="test_y@db"><failure>E   assert 0</failure></testcase></testsuite>`)
	require.NoError(t, err)
	assert.Equal(t, []logged{{"a.test_y", "assert 0"}}, failures)
}

func TestEachOfGinkgosSpecsIsAFailureWithoutV(t *testing.T) {
	spec := func(name string) string {
		return "------------------------------\n• [FAILED] [0.021 seconds]\nworker [It] " + name + "\n/src/m_test.go:23\n\n" +
			"  [FAILED] it is not ready\n  In [It] at: /src/m_test.go:27 @ 01/02/27 10:00:00.1\n------------------------------\n"
	}
	failures, err := read(t, "Running Suite: specs - /src\n===========================\n"+spec("stops")+spec("starts")+
		"FAIL! -- 1 Passed | 2 Failed | 0 Pending | 0 Skipped\n--- FAIL: TestSpecs (0.04s)\nFAIL\nFAIL\tm\t0.1s\n")
	require.NoError(t, err)
	assert.Equal(t, []logged{{"TestSpecs", "worker starts: it is not ready"}, {"TestSpecs", "worker stops: it is not ready"}}, failures)
}

func TestGosMarksTellAnErrorFromALogLine(t *testing.T) {
	const log = "=== RUN   TestA\n    a_test.go:3: retry failed\n\x0f    a_test.go:4: got \x1b\x1b[31m2\x0e\n    a_test.go:5: done\n--- FAIL: TestA (0.00s)\n"
	events := strings.Replace(asEvents(strings.NewReplacer("\x0e", "", "\x1b\x1b", "\x1b").Replace(log)), `"Output":"\u000f`, `"OutputType":"error","Output":"`, 1)
	for _, text := range []string{log, events} {
		failures, err := read(t, text)
		require.NoError(t, err)
		assert.Equal(t, []logged{{"TestA", "a_test.go: got 2"}}, failures)
	}
}
