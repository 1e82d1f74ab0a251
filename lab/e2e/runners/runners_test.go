// Package runners_test checks, on a real engine, the numbers that racelab gives for test runners.
package runners_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/store"
)

func trialsOf(t *testing.T, w *user.Workspace) (trials []store.Trial) {
	t.Helper()
	dir, err := store.Find(w.Path("results"), "latest")
	require.NoError(t, err)
	run, err := store.Open(dir)
	require.NoError(t, err)
	require.NoError(t, run.Trials(func(trial store.Trial) error {
		trials = append(trials, trial)
		return nil
	}))
	return trials
}

func TestEachValueOfABuildVariableHasItsOwnBuild(t *testing.T) {
	w := user.Project(t, map[string]string{
		"go.mod":    "module m\n\ngo 1.25\n",
		"a.go":      "//go:build a\n\npackage main\n\nconst broken = true\n",
		"b.go":      "//go:build !a\n\npackage main\n\nconst broken = false\n",
		"main.go":   "package main\n\nfunc main() { if broken { panic(1) } }\n",
		"m_test.go": "package main\n\nimport \"testing\"\n\nfunc TestTag(t *testing.T) { if broken { t.Fail() } }\n",
		"tags.yaml": "vary: {GOFLAGS: [-tags=a, -tags=b]}\ntrials: 2\nprograms: {tool: .}\narms:\n  tests: {steps: [{run: go test ., mark: end, measure: all}]}\n  program: {steps: [{run: tool}]}\n",
	})
	for _, what := range []string{"tags.yaml", "latest"} {
		ended := w.Racelab("run", "--json", what)
		for _, arm := range []string{"tests", "program"} {
			assert.Equal(t, 2, ended.Cell(arm, "-tags=a").Failures, arm)
			assert.Zero(t, ended.Cell(arm, "-tags=b").Failures, arm)
		}
	}
}

const hangs = `package m

import (
	"sync"
	"testing"
)

func lock(mu *sync.Mutex) { mu.Lock() }

func TestTable(t *testing.T) {
	t.Run("quick", func(t *testing.T) { t.Parallel() })
	t.Run("slow", func(t *testing.T) {
		t.Parallel()
		var mu sync.Mutex
		lock(&mu)
		lock(&mu)
	})
}
`

func TestAHangIsSignedByWhereItIsStuckHoweverItEnds(t *testing.T) {
	w := user.Project(t, map[string]string{"go.mod": "module m\n\ngo 1.25\n", "m_test.go": hangs, "hang.yaml": `
trials: 1
timeout: 4s
gomaxprocs: 2
arms:
  racelab: {steps: [{run: go test .}]}
  go: {steps: [{run: go test -timeout 2s .}]}
  asleep: {steps: [{run: go test -timeout 0 .}]}
`})
	w.Racelab("run", "hang.yaml").Exits(1)
	trials := trialsOf(t, w)
	require.Len(t, trials, 3)
	for _, trial := range trials {
		assert.Equal(t, "TestTable/slow: stuck at m_test.go:8 in m.lock (sync.Mutex.Lock)", trial.Signature, trial.Cell)
		assert.Equal(t, []string{"TestTable/slow"}, trial.Stuck, trial.Cell)
		assert.Contains(t, trial.Tests, store.Test{Name: "TestTable/quick"}, trial.Cell)
	}
}

func TestJUnitIsFoundAtAnyDepthAndTheProjectsXMLStays(t *testing.T) {
	const failing = `<testsuite><testcase name="t"><failure/></testcase></testsuite>`
	w := user.Project(t, map[string]string{
		"testdata/old.xml": failing,
		"t.sh":             "#!/bin/sh -e\ntest -f testdata/old.xml\nmkdir -p a/b\n[ $TRIAL = 2 ] || cp testdata/old.xml a/b/out.xml\n",
	})
	cell := w.Racelab("run", "--json", "-n", "3", "--read-junit", "**/*.xml", "--", "./t.sh").Cell()
	assert.Equal(t, map[string]int{"test-failed": 2, "pass": 1}, cell.Outcomes)
}

func TestOnlyAnImportThatAlwaysFailsIsABrokenEnvironment(t *testing.T) {
	w := user.Project(t, map[string]string{"t.sh": "#!/bin/sh\n[ $TRIAL -gt $1 ] || { echo \"ImportError: cannot import name 'x'\"; exit 1; }\n"})
	ended := w.Racelab("run", "-n", "3", "--", "./t.sh", "9").Exits(4)
	assert.Contains(t, ended.Stderr, "the environment is broken: no test could start\n  ImportError: cannot import name 'x'\n")
	assert.Equal(t, map[string]int{"exit 1": 1, "pass": 2}, w.Racelab("run", "--json", "-n", "3", "--", "./t.sh", "1").Cell().Outcomes)
}
