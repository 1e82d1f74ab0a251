package cause

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

// signatureOf is that of the first failed test, or else of the whole text, where there is no source.
func signatureOf(text string) string {
	whole := testresult.Test{Text: text}
	for _, test := range testresult.Read(text).Tests {
		if test.Failed && whole.Name == "" {
			whole = test
		}
	}
	return NewSource(nil, nil).Of(whole, false).Signature
}

const (
	raceRead  = "Read at 0x00c000012345 by goroutine 8:\n  runtime.mapaccess1()\n      /go/map.go:1 +0x1\n  example.com/m.(*Store).Get()\n      m/a.go:5 +0x2e\n\n"
	raceWrite = "Previous write at 0x00c000012345 by goroutine 7:\n  example.com/m.fill.func1()\n      m/a.go:9 +0x44\n\n"
	raceEnd   = "Goroutine 8 (running) created at:\n  m.TestX()\n==================\n--- FAIL: TestX (0.00s)\n"
)

var outputs = []struct{ name, text, want string }{
	{"nothing", " \n\x1b[0m\n", ""},
	{"go test", "=== RUN   TestA\n    a_test.go:5: fine\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n    a_test.go:8: starting\n    a_test.go:9: got 1, want 2\n--- FAIL: TestB (0.36s)\n=== RUN   TestC\n    a_test.go:20: fine\n--- PASS: TestC (0.00s)\nFAIL\n", "a_test.go: got 1, want 2"},
	{"go test without -v", "--- FAIL: TestB (0.00s)\n    --- FAIL: TestB/x (0.00s)\n        a_test.go:9: wrong\n            on two lines\nFAIL\nFAIL\tm\t0.01s\n", "a_test.go: wrong on two lines"},
	{"go test -json", `{"Time":"2026-01-02T03:04:05Z","Action":"output","Test":"TestB","Output":"    a_test.go:9: wrong\n"}` + "\n" + `{"Action":"fail","Elapsed":0.12}`, "a_test.go: wrong"},
	{"one test's text", "    a_test.go:9: got 1, want 2\n", "a_test.go: got 1, want 2"},
	{"after the tests", "=== RUN   TestA\n    a_test.go:5: fine\n--- PASS: TestA (0.00s)\nPASS\nteardown failed\n", "teardown failed"},
	{"silent test", "=== RUN   TestB\n--- FAIL: TestB (0.00s)\nFAIL\n", ""},
	{"testify", "=== RUN   TestB\n    a_test.go:9: \n        \tError Trace:\t/work/a_test.go:9\n        \tError:      \tNot equal: \n        \t            \texpected: 1\n        \t            \tactual  : 2\n        \tTest:       \tTestB\n    a_test.go:3: cleaned up\n--- FAIL: TestB (0.00s)\n", "a_test.go: Not equal: expected: 1 actual : 2"},
	{"panic", "--- FAIL: TestB (0.00s)\npanic: send on closed channel [recovered, repanicked]\n\ngoroutine 7 [running]:\ntesting.tRunner.func1.2({0x1, 0x2})\n\t/go/testing.go:1 +0x1\npanic({0x1?, 0x2?})\n\t/go/panic.go:1\nexample.com/m.(*Pool).Put(0xc000010000)\n\tm/a.go:3\n", "panic: send on closed channel in m.(*Pool).Put"},
	{"go test -timeout", "panic: test timed out after 2s\n\trunning tests:\n\t\tTestHangs (2s)\n\ngoroutine 5 [running]:\n", "stuck outside the project's code"},
	{"a child's panic that was wanted", "=== RUN   TestA\npanic: wanted\n\ngoroutine 1 [running]:\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n    a_test.go:9: wrong\n--- FAIL: TestB (0.00s)\n", "a_test.go: wrong"},
	{"data race", "=== RUN   TestX\nWARNING: DATA RACE\n" + raceRead + raceWrite + raceEnd, "data race: m.(*Store).Get and m.fill.func1"},
	{"data race the other way", "WARNING: DATA RACE\n" + raceWrite + raceRead + raceEnd, "data race: m.(*Store).Get and m.fill.func1"},
	{"pytest", "___ test_a ___\n>   assert x == 'sleep'\n\x1b[1mE   AssertionError: assert 'bash' == 'sleep'\x1b[0m\nE     - sleep\n\nt.py:3: AssertionError\n___ test_b ___\nE   other\n=== 2 failed in 0.31s ===\n", "AssertionError: assert 'bash' == 'sleep'"},
	{"python", "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'x'\nbye\n", "KeyError: 'x'"},
	{"shell", "starting\n./t.sh: line 12: kill: (4711) - No such process\ncleaning up\nmake: *** [test] Error 1\n", "./t.sh: kill: (<pid>) - No such process | cleaning up"},
	{"a list of what was left", "--- PASS: TestA (0.00s)\nPASS\nfound unexpected files:\n[a.lock\n]\n", "found unexpected files: [a.lock"},
	{"an object", "{\n  state: stale\n}\n", "state: stale"},
	{"numbers like ports", "expected:40037 got:1 from db:40037", "expected:40037 got:1 from db:<port>"},
	{"anything else", "one\r\n10%\r99%\rpane runs bash\r\n", "pane runs bash"},
	{"not UTF-8", "bad \xff\x00 byte", "bad \uFFFD byte"},
}

func TestTheTellingLineIsPicked(t *testing.T) {
	for _, c := range outputs {
		assert.Equal(t, c.want, signatureOf(c.text), c.name)
	}
}

func FuzzOf(f *testing.F) {
	for _, c := range outputs {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := signatureOf(text)
		require.True(t, utf8.ValidString(got))
		require.LessOrEqual(t, utf8.RuneCountInString(got), signature.MaxLength)
		require.False(t, strings.ContainsFunc(got, unicode.IsControl), "%q", got)
		require.Equal(t, strings.TrimSpace(got), got)
	})
}
