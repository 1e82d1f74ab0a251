package cilog

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

const goLog = `go: downloading example.com/x v1.0.0
=== RUN   TestOpens
--- PASS: TestOpens (0.00s)
=== RUN   TestDrains
=== RUN   TestDrains/twice
    queue_test.go:88: drained 2 jobs, want 3

--- FAIL: TestDrains (0.02s)
    --- FAIL: TestDrains/twice (0.02s)
FAIL
FAIL	example.com/queue	0.031s
`

const quietGoLog = `--- FAIL: TestDrains (0.02s)
    --- FAIL: TestDrains/twice (0.02s)
        queue_test.go:88: drained 2 jobs, want 3
FAIL
FAIL	example.com/queue	0.031s
`

const gotestsumLog = `✖  queue (31ms)

=== Failed
=== FAIL: queue TestDrains/twice (0.02s)
    queue_test.go:88: drained 2 jobs, want 3

DONE 3 tests, 1 failure in 0.5s
`

const pytestLog = `============ test session starts ============
tests/test_pane.py .F                  [100%]

================== FAILURES ==================
__________ TestPane.test_keys[a - b] __________

    def test_keys(self):
>       assert read() == "hi"
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _
E       AssertionError: assert '' == 'hi'

tests/test_pane.py:12: AssertionError
========== short test summary info ==========
FAILED tests/test_pane.py::TestPane::test_keys[a - b] - AssertionErr...
========= 1 failed, 1 passed in 0.31s =========
`

func read(t *testing.T, text string) (found []logged, _ error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.log")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	failures, _, err := Read(path, cause.NewSource(nil, nil))
	for _, f := range failures {
		found = append(found, logged{f.Test, f.Signature})
	}
	return found, err
}

type logged struct{ Test, Signature string }

func eachLine(change func(i int, line string) string) func(string) string {
	return func(log string) string {
		var changed strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(log, "\n"), "\n") {
			changed.WriteString(change(i, line) + "\n")
		}
		return changed.String()
	}
}

func prefixed(format string) func(string) string {
	return eachLine(func(i int, line string) string { return strings.TrimRight(fmt.Sprintf(format, 95+i)+line, " ") })
}

func asEvents(log string) string {
	return eachLine(func(_ int, line string) string {
		text, _ := json.Marshal(line + "\n")
		return `{"Time":"2026-01-02T03:04:05Z","Action":"output","Package":"example.com/queue","Output":` + string(text) + `}`
	})(log)
}

func asUTF16(log string) string {
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(log, "\n", "\r\n"))
	return text
}

func TestALogGivesTheSameFailureHoweverCIDressedIt(t *testing.T) {
	drained := logged{"TestDrains/twice", "queue_test.go: drained 2 jobs, want 3"}
	logs := map[string]logged{
		goLog: drained, quietGoLog: drained, asEvents(goLog): drained, gotestsumLog: drained,
		pytestLog: {"tests.test_pane.TestPane.test_keys[a - b]", "AssertionError: assert '' == 'hi'"},
	}
	dresses := map[string]func(string) string{
		"plain":       func(log string) string { return log },
		"GitHub":      func(log string) string { return "\uFEFF" + prefixed("2026-01-02T03:04:05.%d0000Z ")(log) },
		"gh":          prefixed("test (1.26, ubuntu)\tRun go test\t2026-01-02T03:04:05.%dZ "),
		"GitLab":      prefixed("2026-01-02T03:04:05.%dZ 01O "),
		"Jenkins":     prefixed("[2026-01-02T03:04:05.%dZ] [unit] "),
		"clock":       prefixed("12:03:%d  "),
		"BuildKit":    prefixed("#12 3.%d "),
		"Buildkite":   prefixed("\x1b_bk;t=1700000%d\x07"),
		"PowerShell":  asUTF16,
		"colours":     eachLine(func(_ int, line string) string { return "\x1b[1;31m" + line + "\x1b[0m" }),
		"spelled out": eachLine(func(_ int, line string) string { return "^[[31m" + line + "^[[0m" }),
		"matcher":     strings.NewReplacer("    queue_test.go", "##[error]    queue_test.go").Replace,
		"two jobs":    eachLine(func(_ int, line string) string { return "unit-1  | " + line + "\ndb-1    | ready.go:1: listening" }),
	}
	for log, want := range logs {
		for name, dress := range dresses {
			if name == "matcher" && strings.HasPrefix(log, "{") {
				continue
			}
			failures, err := read(t, dress(log))
			require.NoError(t, err, "%s:\n%s", name, log)
			assert.Equal(t, []logged{want}, failures, "%s:\n%s", name, log)
		}
	}
}

func TestJUnitIsReadInAnyEncoding(t *testing.T) {
	const xml = `<?xml version="1.0"?>
<testsuites><testsuite name="pytest"><testcase classname="a" name="test_ok"/>
<testcase classname="a" name="test_b"><failure message="assert 1 == 2">E   assert 1 == 2</failure></testcase></testsuite></testsuites>`
	for _, text := range []string{xml, asUTF16(xml)} {
		failures, err := read(t, text)
		require.NoError(t, err)
		assert.Equal(t, []logged{{"a.test_b", "assert 1 == 2"}}, failures)
	}
}

func TestGoTestsOwnTimeLimitIsAHang(t *testing.T) {
	failures, err := read(t, prefixed("12:00:%d ")("panic: test timed out after 10m0s\n\trunning tests:\n\t\tTestStops (10m0s)\n\ngoroutine 7 [running]:\ntesting.(*M).startAlarm.func1()\nFAIL\texample.com/queue\t600.1s\n"))
	require.NoError(t, err)
	require.Len(t, failures, 1)
	assert.Equal(t, "TestStops", failures[0].Test)
}

func TestAFileWithNoFailureSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "looked for Go's `--- FAIL:`",
		"ok  \texample.com/queue\t1s\n": "shows no failed test",
		"<testsuite><testcase":          "not JUnit XML",
		"PK\x03\x04...":                 "unpack it",
	} {
		_, err := read(t, text)
		require.ErrorContains(t, err, want)
		assert.True(t, fault.IsInput(err))
	}
}

func TestWhatIsNoLogOrTooLargeIsRefusedInLittleMemory(t *testing.T) {
	text := strings.Repeat("a line of text\n", 1000)
	for want, c := range map[string]struct {
		start string
		size  bounded.Limit // the rest is zero bytes
	}{
		"is not text":                {"", bounded.Log},
		"over the limit of 1 GiB":    {goLog, bounded.Log + 1},
		"a line of":                  {goLog + text, bounded.Log},
		"JUnit XML, is over the lim": {"<testsuite>" + text, bounded.Log},
	} {
		path := filepath.Join(t.TempDir(), "job.log")
		require.NoError(t, os.WriteFile(path, []byte(c.start), 0o644))
		require.NoError(t, os.Truncate(path, int64(c.size)))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := Read(path, cause.NewSource(nil, nil))
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, want)
		assert.True(t, fault.IsInput(err))
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(80<<20), want)
	}
}

func TestALongLogIsReadFromAPipeToo(t *testing.T) {
	noise := strings.Repeat("a line of text\n", 100_000)
	log := noise + strings.Repeat("x", 3<<20) + "\n" + prefixed("12:03:%d  ")(goLog) + noise
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0) // so that there is a writer from the start
	require.NoError(t, err)
	go func() {
		_, err := pipe.WriteString(log)
		assert.NoError(t, errors.Join(err, pipe.Close()))
	}()
	failures, _, err := Read(path, cause.NewSource(nil, nil))
	require.NoError(t, err)
	require.Len(t, failures, 1)
	assert.Equal(t, "TestDrains/twice", failures[0].Test)
}
