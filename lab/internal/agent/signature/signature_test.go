package signature

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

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
	{"silent test", "=== RUN   TestB\n--- FAIL: TestB (0.00s)\nFAIL\n", "TestB failed"},
	{"testify", "=== RUN   TestB\n    a_test.go:9: \n        \tError Trace:\t/work/a_test.go:9\n        \tError:      \tNot equal: \n        \t            \texpected: 1\n        \t            \tactual  : 2\n        \tTest:       \tTestB\n    a_test.go:3: cleaned up\n--- FAIL: TestB (0.00s)\n", "a_test.go: Not equal: expected: 1 actual : 2"},
	{"panic", "--- FAIL: TestB (0.00s)\npanic: send on closed channel [recovered, repanicked]\n\ngoroutine 7 [running]:\ntesting.tRunner.func1.2({0x1, 0x2})\n\t/go/testing.go:1 +0x1\npanic({0x1?, 0x2?})\n\t/go/panic.go:1\nexample.com/m.(*Pool).Put(0xc000010000)\n\tm/a.go:3\n", "panic: send on closed channel in m.(*Pool).Put"},
	{"go test -timeout", "panic: test timed out after 2s\n\trunning tests:\n\t\tTestHangs (2s)\n\ngoroutine 5 [running]:\n", "panic: test timed out after <duration> in TestHangs"},
	{"a child's panic that was wanted", "=== RUN   TestA\npanic: wanted\n\ngoroutine 1 [running]:\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n    a_test.go:9: wrong\n--- FAIL: TestB (0.00s)\n", "a_test.go: wrong"},
	{"data race", "=== RUN   TestX\nWARNING: DATA RACE\n" + raceRead + raceWrite + raceEnd, "data race: m.(*Store).Get and m.fill.func1"},
	{"data race the other way", "WARNING: DATA RACE\n" + raceWrite + raceRead + raceEnd, "data race: m.(*Store).Get and m.fill.func1"},
	{"pytest", "___ test_a ___\n>   assert x == 'sleep'\n\x1b[1mE   AssertionError: assert 'bash' == 'sleep'\x1b[0m\nE     - sleep\n\nt.py:3: AssertionError\n___ test_b ___\nE   other\n=== 2 failed in 0.31s ===\n", "AssertionError: assert 'bash' == 'sleep'"},
	{"python", "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'x'\nbye\n", "KeyError: 'x'"},
	{"shell", "starting\n./t.sh: line 12: kill: (4711) - No such process\ncleaning up\nmake: *** [test] Error 1\n", "./t.sh: kill: (<pid>) - No such process | cleaning up"},
	{"numbers like ports", "expected:40037 got:1 from db:40037", "expected:40037 got:1 from db:<port>"},
	{"anything else", "one\r\n10%\r99%\rpane runs bash\r\n", "pane runs bash"},
	{"not UTF-8", "bad \xff\x00 byte", "bad \uFFFD byte"},
}

func TestTheTellingLineIsPicked(t *testing.T) {
	for _, c := range outputs {
		assert.Equal(t, c.want, Of(c.text), c.name)
	}
}

func TestOneFailureHasOneSignature(t *testing.T) {
	for _, pair := range [][2]string{
		{"pid 12 is alive", "pid 4711 is alive"},
		{"worker 4711 did not exit", "worker 9 did not exit"},
		{"redis-server (4711) is still running", "redis-server (12) is still running"},
		{"stop: 4711 did not exit", "stop: 12 did not exit"},
		{"server 4713 did not respond", "server 12 did not respond"},
		{"server 4713: bad reply", "server 4726: bad reply"},
		{"worker_4713 hung", "worker_12 hung"},
		{"lost child_4713", "lost child_12"},
		{"error: [4713] timed out", "error: [12] timed out"},
		{"[4713] bad reply", "[4726] bad reply"},
		{"nginx-4713 is not responding", "nginx-4726 is not responding"},
		{"got:127.0.0.1:40037", "got:127.0.0.1:40074"},
		{"daemon[7] is stuck", "daemon[4711] is stuck"},
		{"left pids [12, 13]", "left pids [4711]"},
		{"sent SIGTERM to 12.", "sent SIGTERM to 4711."},
		{"(node:12) Warning: leak", "(node:4711) Warning: leak"},
		{"in use :40037", "in use :51234"},
		{"connect ECONNREFUSED ::1:40037", "connect ECONNREFUSED ::1:33001"},
		{"listen EADDRINUSE :::40037", "listen EADDRINUSE :::33001"},
		{"dial db:40037: refused", "dial db:60999: refused"},
		{"GET http://db-1.test:40037/a", "GET http://db-1.test:32768/a"},
		{"no route to node12:40037", "no route to node12:32768"},
		{"nothing listens on 40037", "nothing listens on 41000"},
		{"server_pid=12", "server_pid=13"},
		{"sshd[12]: bye", "sshd[99]: bye"},
		{"t.sh: line 3: 12 Killed sleep 5", "t.sh: line 3: 99 Killed sleep 5"},
		{"t.sh: line 3:    12 Killed sleep 5", "t.sh: line 3: 99999 Killed sleep 5"},
		{"open /proc/12/stat", "open /proc/345/stat"},
		{"2026/01/02 03:04:05 down", "2027/11/12 13:14:15 down"},
		{"at 2026-01-02T03:04:05.123Z", "at 2026-01-02T03:04:06+01:00"},
		{"Fri Dec 25 12:00:02 UTC 2026 down", "Sat Jan  2 01:00:09 UTC 2027 down"},
		{"at 1798200000123456789", "at 1798200009876543210"},
		{"took 1.5ms", "took 1m2.5s"},
		{"took 950µs", "took 0.25 seconds"},
		{"took 0.25 s", "took 1.5 s"},
		{"<Pane at 0x7f3a2c001230>", "<Pane at 0x7f99aa00ffe0>"},
		{"dial tcp 127.0.0.1:40001: refused", "dial tcp 127.0.0.1:39: refused"},
		{"dial tcp [::1]:40001", "dial tcp [::1]:40002"},
		{"listen tcp :40001: in use", "listen tcp :40002: in use"},
		{"to ('127.0.0.1', 40001)", "to ('127.0.0.1', 40002)"},
		{"goroutine 7 leaked", "goroutine 19 leaked"},
		{"no /trial/1/s", "no /trial/22/s"},
		{"no /trial/1/tmp.abcdefghij", "no /trial/2/tmp.Zx81kQpLm0"},
		{"no /tmp/tmp.abcdefghij/pid: gone", "no /tmp/tmp.ZZZZZZZZZZ/pid: gone"},
		{"mv /tmp/tmpabcdefgh /tmp/tmpabcdefgh.txt", "mv /tmp/tmp1bcd_fgh /tmp/tmp9bcdefgh.txt"},
		{"no /tmp/job.abcdef.", "no /tmp/job.A1cdeF."},
		{"no /tmp/TestX123/001/a.log", "no /tmp/TestX98765/001/a.log"},
		{"dial unix:///trial/1/s", "dial unix:///trial/2/s"},
		{"pane %1 runs bash", "pane %207 runs bash"},
		{"job 123e4567-e89b-12d3-a456-426614174000", "job 00000000-aaaa-12d3-a456-426614174999"},
		{"\x1b]0;title\a\x1b[31mred\x1b[0m", "red"},
	} {
		assert.Equal(t, Of(pair[0]), Of(pair[1]))
	}
}

func TestDifferentFailuresStayApart(t *testing.T) {
	long := strings.Repeat("word ", 100)
	for _, pair := range [][2]string{
		{"got 1, want 2", "got 0, want 2"},
		{"exit status 1", "exit status 2"},
		{"got 40037, want 2", "got 40038, want 2"},
		{`{"count":40037}`, `{"count":40038}`},
		{"expected:40037 got:1", "expected:40074 got:1"},
		{"want:1 got:40037", "want:1 got:40074"},
		{"{Want:40037}", "{Want:40074}"},
		{"step 2 timed out", "step 3 timed out"},
		{"server 500 error", "server 503 error"},
		{"got [4713] instead", "got [4726] instead"},
		{"dial db:5432", "dial db:6379"},
		{"a.py:12: wrong", "a.py:13: wrong"},
		{"status 500", "status 404"},
		{"flags 0x1", "flags 0x2"},
		{"items[1]: wrong", "items[2]: wrong"},
		{"no /trial/1/pid", "no /trial/1/socket"},
		{"no /work/tmp/a1", "no /work/tmp/a2"},
		{"tmux 3.3a", "tmux 3.7c"},
		{"t.sh: line 3: foo: not found", "t.sh: line 3: bar: not found"},
		{"no error so far\npane runs bash", "no error so far\npane is gone"},
		{"error: retrying\npane runs bash", "error: retrying\npane is gone"},
		{long + "one", long + "two"},
	} {
		assert.NotEqual(t, Of(pair[0]), Of(pair[1]))
	}
}

func FuzzOf(f *testing.F) {
	for _, c := range outputs {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := Of(text)
		require.True(t, utf8.ValidString(got))
		require.LessOrEqual(t, utf8.RuneCountInString(got), MaxLength)
		require.False(t, strings.ContainsFunc(got, unicode.IsControl), "%q", got)
		require.Equal(t, strings.TrimSpace(got), got)
	})
}
