package calls

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestOnlyWaitsAndClosesThatNothingStandsInForArePlaces(t *testing.T) {
	const ms = time.Millisecond
	calls := Trace{
		{Name: "bind", On: "127.0.0.1:80", Object: "socket:[1]"},
		{Name: "poll", At: 1 * ms}, {Name: "accept", On: wire.OnSocket, At: 9 * ms},
		{Name: "poll", At: 10 * ms}, {Name: "poll", At: 10 * ms},
		{Name: "close", On: wire.OnPipe, Object: "pipe:[2]", At: 20 * ms},
		{Name: "close", On: wire.OnSocket, Object: "socket:[1]", At: 20 * ms},
	}
	assert.ElementsMatch(t, []int{6, 4}, slices.DeleteFunc(best(rank(calls), len(calls)), func(i int) bool { return !wire.OnRequest(calls[i].Name) }))
}

func TestNamesThatChangeBetweenTrialsAreMasked(t *testing.T) {
	words := learn([]Trace{
		{{On: "/trial/1/TestA8812/001/run-417.pid"}, {On: "127.0.0.1:40001"}, {On: "/tmp/tmp.Xq3_z/hunter2"}},
		{{On: "/trial/2/TestA1093/001/run-522.pid"}, {On: "127.0.0.1:35177"}, {On: "/tmp/tmp.b9Lka/hunter2"}},
	}, []string{"hunter2"})
	assert.Equal(t, "/trial/*/TestA*/001/run-*.pid", words.mask("/trial/1/TestA8812/001/run-417.pid"))
	assert.Equal(t, "127.0.0.1:*", words.mask("127.0.0.1:40001"))
	assert.Equal(t, "/tmp/tmp.*/*", words.mask("/tmp/tmp.Xq3_z/hunter2"))
}

func TestNoNameDependsOnTheClock(t *testing.T) {
	for text, want := range map[string]string{
		"/tmp/foobar-2026-12-29T06-49-11.log": "/tmp/foobar-*T*.log",
		"/var/log/2026/12/29/app.log":         "/var/log/*/*/*/app.log",
		"backup_20261229.tar":                 "backup_*.tar",
		"/tmp/run.1798527000":                 "/tmp/run.*",
		"out-06:49.txt":                       "out-*:*.txt",
		"report-29Dec.csv":                    "report-*.csv",
		"--since 0649 --for 7200":             "--since * --for 7200",
		"127.0.0.1:2020":                      "127.0.0.1:2020",
		"/work/file37":                        "/work/file37",
	} {
		assert.Equal(t, want, learn([]Trace{{{On: text}}}, nil).mask(text))
	}
}

func TestPythonsCacheIsNoPlace(t *testing.T) {
	calls := Trace{{Name: "write", On: "/work/__pycache__/a.pyc"}, {Name: "write", On: "/work/a.txt"}}
	assert.Equal(t, []int{1}, best(rank(calls), len(calls)))
}
