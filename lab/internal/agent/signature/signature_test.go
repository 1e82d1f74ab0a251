package signature

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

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
