package evidence_test

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
)

const flakyGoTest = `package q

import (
	"os"
	"strings"
	"testing"
)

func TestFlaky(t *testing.T) {
	if os.Getenv("TRIAL") == "1" {
		t.Error("read a stale value")
	}
}

func TestOther(t *testing.T) {
	if os.Getenv("TRIAL") == "2" {
		t.Error("unrelated")
	}
}

func TestLoud(t *testing.T) { t.Log(strings.Repeat("nothing is stale\n", 50)) }
`

func TestASmallBundleBuildsFromSourceAndTriesAFix(t *testing.T) {
	w := user.Project(t, map[string]string{"go.mod": "module q\n\ngo 1.26\n", "q/q_test.go": flakyGoTest})
	stored := w.Racelab("run", "--json", "-n", "4", "--match", "stale", "--", "go", "test", "./q").Exits(1).Cell()
	require.Equal(t, 1, stored.Failures)
	w.Racelab("evidence", "latest", "--small", "--to", "bundle").Exits(0)
	assert.Contains(t, w.Read("bundle/report.md"), "built with "+runtime.Version())
	assert.Empty(t, w.Run("find", "bundle", "-size", "+200k").Exits(0).Stdout)

	// The bundle lies in the checkout, whose test is mended.
	w.Write("q/q_test.go", strings.Replace(flakyGoTest, `== "1"`, `== "never"`, 1))
	ended := w.Run("sh", "bundle/repro.sh").Exits(0)
	assert.Equal(t, "failing command/command/plain: 1/4\n", ended.Stdout)
	assert.Contains(t, ended.Stderr, "read a stale value")
	assert.Equal(t, "checkout command/command/plain: 0/4\n", w.Run("sh", "bundle/repro.sh", ".").Exits(0).Stdout)

	elsewhere := user.NewWorkspace(t)
	assert.Contains(t, elsewhere.Racelab("run", w.Path("bundle")).Exits(2).Stderr, "run the scenario file beside it")
	assert.Equal(t, 1, elsewhere.Racelab("run", "--json", w.Path("bundle/scenario.yaml")).Exits(1).Cell().Failures)
}

func TestABundleReadsResultsAsRacelabDoes(t *testing.T) {
	w := user.Project(t, map[string]string{".gitignore": "ignored\n", "test.sh": `#!/bin/sh
[ ! -e ignored ] && [ ! -e bundle ] || { echo stale; exit 1; }
case $TRIAL in
1) failure='<failure message="stale"/>' ;;
2) echo stale; sleep 1000 ;;
3) echo unrelated; exit 1 ;;
esac
echo "<testsuite><testcase name='a'>$failure</testcase></testsuite>" >out.xml
`})
	w.Run("git", "init", "-q").Exits(0)
	stored := w.Racelab("run", "--json", "-n", "4", "--timeout", "2s", "--read-junit", "out.xml", "--match", "stale", "--", "./test.sh").Exits(1).Cell()
	require.Equal(t, 2, stored.Failures)
	w.Racelab("evidence", "latest", "--to", "bundle").Exits(0)
	require.NoError(t, os.WriteFile(w.Path("ignored"), nil, 0o644))
	assert.Equal(t, "checkout command/command/plain: 2/4\n", w.Run("sh", "bundle/repro.sh", ".").Exits(0).Stdout)
}

const lateWrite = `package q

import "testing"

func TestLate(t *testing.T) {
	go write(t)
	if !<-seen() {
		t.Error("read before the write")
	}
}
`

const racingSource = `package q

import (
	"testing"
	"time"
)

var written = make(chan bool, 1)

func write(*testing.T) {
	written <- true
}

func seen() chan bool {
	time.AfterFunc(time.Second, func() { written <- false })
	return written
}
`

func TestABundleHoldsItsStatementInACheckout(t *testing.T) {
	w := user.Project(t, map[string]string{"go.mod": "module q\n\ngo 1.26\n", "q/q_test.go": lateWrite, "q/q.go": racingSource})
	w.Racelab("run", "-n", "1", "--hold", "at=q.go:11,for=2s", "--", "go", "test", "./q").Exits(1)
	w.Racelab("evidence", "latest", "--to", "bundle").Exits(0)

	w.Write("q/q.go", "// Every line has moved, and the race is still there.\n"+racingSource)
	ended := w.Run("sh", "bundle/repro.sh", ".").Exits(0)
	assert.Regexp(t, `^checkout .*: 1/1\n$`, ended.Stdout)
	assert.Contains(t, ended.Stderr, "read before the write")

	w.Write("q/q.go", strings.NewReplacer("written <- true", "written <- !false", "time.Second", "time.Hour").Replace(racingSource))
	ended = w.Run("sh", "bundle/repro.sh", ".").Exits(0)
	assert.Regexp(t, `: 0/1\n$`, ended.Stdout)
	assert.Contains(t, ended.Stderr, "a hold did not fire in 1 of 1 trials")
}
