package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

// measureOne runs one cell, and wants this exit code.
func measureOne(w *user.Workspace, exit int, args ...string) summary.Cell {
	w.T.Helper()
	return w.Racelab(append([]string{"run", "--json"}, args...)...).Exits(exit).Cell()
}

func failuresOfTrials(c summary.Counts) string { return fmt.Sprintf("%d/%d", c.Failures, c.Trials) }

func testRates(cell summary.Cell) map[string]string {
	rates := map[string]string{}
	for _, test := range cell.Tests {
		rates[test.Name] = failuresOfTrials(test.Counts)
	}
	return rates
}

func TestACommandGetsItsArgumentsFilesAndEnvironment(t *testing.T) {
	w := user.Project(t, map[string]string{".racelabignore": "left-out\r\n", "left-out": "", "check": `#!/bin/sh -e
want() { [ "$1" = "$2" ] || { echo "got <$1>, want <$2>"; exit 1; }; }
want "$(printf '[%s]' "$@")" '[][a b][$HOME][${TRIAL}][*][--json]["]'
want "$(readlink link) $(stat -c %a check)" "check 755"
want "$(ls)" "$(printf 'check\nlink')"
want "$(ls -A "$TRIAL_DIR")" ""
want "$GIVEN/$FROM_HOST/$NOT_ASKED_FOR" 'a=$b,c/passed on/'
touch "$TRIAL_DIR/mine" litter
`})
	require.NoError(t, os.Chmod(w.Path("check"), 0o755))
	require.NoError(t, os.Symlink("check", w.Path("link")))
	w.Env = []string{"FROM_HOST=passed on", "NOT_ASKED_FOR=1"}
	cell := measureOne(w, 0, "-n", "3", "--fresh-copy", "--env", "GIVEN=a=$b,c", "--env", "FROM_HOST",
		"--", "./check", "", "a b", "$HOME", "${TRIAL}", "*", "--json", `"`)
	assert.Equal(t, "0/3", failuresOfTrials(cell.Counts))
	assert.NoFileExists(t, w.Path("litter"))
}

func TestACommandThatCannotStartIsNoFailureRate(t *testing.T) {
	foreign := "\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 9) + "\x02\x00\x16\x00\x01\x00\x00\x00" + strings.Repeat("\x00", 104) // for s390
	w := user.Project(t, map[string]string{"script": "#!/usr/bin/no-such-python\n", "foreign": foreign})
	for command, cause := range map[string]string{"no-such-program": "not found", "./script": "no-such-python", "./foreign": "(?i)architecture|s390"} {
		result := w.Racelab("run", "--", command).Exits(4)
		assert.Regexp(t, cause, result.Stderr)
		assert.NotContains(t, result.Stdout, "100%")
	}
}

func TestTooLargeACopyNamesTheWayAround(t *testing.T) {
	w := user.Project(t, map[string]string{"data": strings.Repeat("x", 1<<20)})
	result := w.Racelab("run", "--max-copy", "100k", "--", "true").Exits(2)
	assert.Regexp(t, `(?s)data \(1MiB\).*--max-copy`, result.Stderr)
}

func TestMatchKeepsOtherFailuresApartFromPassesAndFailures(t *testing.T) {
	cell := measureOne(user.Project(t, nil), 1, "-n", "6", "--match", "^stale", "--", "sh", "-c",
		`case $TRIAL in 1|2) echo "stale pid $$"; exit 1;; 3) echo disk full; exit 1;; 4) echo stale but fine;; esac`)
	assert.Equal(t, "2/6", failuresOfTrials(cell.Counts))
	assert.Equal(t, 1, cell.OtherFailures)
	require.Len(t, cell.Signatures, 1)
	assert.Equal(t, "stale pid <pid>", cell.Signatures[0].Text)
}

func TestLeftoversFailATrialWhenAsked(t *testing.T) {
	cell := measureOne(user.Project(t, nil), 1, "-n", "3", "--fail-on-leftovers", "--", "sh", "-c", `[ $TRIAL != 2 ] || { sleep 600 & }`)
	assert.Equal(t, map[string]int{"pass": 2, "leftovers": 1}, cell.Outcomes)
}

func TestFailFastAndABudgetStopEarly(t *testing.T) {
	w := user.Project(t, nil)
	cell := measureOne(w, 1, "-n", "1000", "--fail-fast", "--", "sh", "-c", `[ $TRIAL != 3 ]`)
	assert.Equal(t, "1/3", failuresOfTrials(cell.Counts))

	report := w.Racelab("run", "--json", "-n", "1000", "--budget", "300ms", "--", "sleep", "0.1").Exits(0).Summary()
	assert.Less(t, report.Cells[0].Trials, 1000)
	assert.Equal(t, summary.Robbins, report.Intervals)
}

func TestBesideRunsWhileTheTrialsDo(t *testing.T) {
	cell := measureOne(user.Project(t, nil), 0, "-n", "2", "--fail-on-leftovers", "--beside", "while :; do touch /work/beat; sleep 0.02; done",
		"--", "sh", "-c", `rm -f beat; until [ -e beat ]; do sleep 0.01; done`)
	assert.Equal(t, "0/2", failuresOfTrials(cell.Counts))
}

func TestSetupRunsOnceUntilItsFilesChange(t *testing.T) {
	w := user.Project(t, map[string]string{"input": "one"})
	// The output of a failing trial is its signature, which shows what the setup made.
	made := func() string {
		return measureOne(w, 1, "-n", "1", "--setup", `echo $(cat input) $(tr -dc g-z </dev/urandom | head -c 20) >made`,
			"--", "sh", "-c", "cat made; false").Signatures[0].Text
	}
	first := made()
	assert.Regexp(t, "^one ", first)
	assert.Equal(t, first, made())
	w.Write("input", "two")
	assert.Regexp(t, "^two ", made())
	assert.NoFileExists(t, w.Path("made"))

	result := w.Racelab("run", "--setup", "echo no wheel $((6*7)); false", "--", "true").Exits(4)
	assert.Contains(t, result.Stderr, "no wheel 42")
}

func TestGoTestRunsInAnImageWithNoShellAndNoRoot(t *testing.T) {
	w := user.Project(t, map[string]string{
		"go.mod": "module m\n\ngo 1.24\n", "a/testdata/in": "", "none/none.go": "package none\n",
		"a/a_test.go": `package a
import ("os"; "testing")
func TestFiles(t *testing.T) { if err := os.WriteFile("testdata/in", nil, 0); err != nil { t.Fatal(err) } }
func TestUser(t *testing.T) { if os.Getuid() != 1234 { t.Fatal(os.Getuid()) }; t.TempDir() }
func TestSame(t *testing.T) { if os.Getenv("TRIAL") == "2" { t.Fatal("second trial") } }`,
		"b/b_test.go": "//go:build extra\n\npackage b\nimport \"testing\"\nfunc TestSame(t *testing.T) { t.Run(\"sub\", func(*testing.T) {}) }",
	})
	name := "racelab-test-empty:" + filepath.Base(filepath.Dir(w.Dir))
	w.Write("empty.tar", strings.Repeat("\x00", 1024))
	w.Run("docker", "import", "--change", "USER 1234", "empty.tar", name).Exits(0)
	defer func() { w.Run("docker", "rmi", name).Exits(0) }()

	// Apart from Go, since a layer on top of the toolchain's many files is slow to build.
	measureOne(w, 0, "-n", "1", "--image", name, "--tmux", "3.7c", "--", "tmux", "-V")
	cell := measureOne(w, 1, "-n", "3", "--image", name, "--", "go", "test", "-tags", "extra", "./...")
	assert.Equal(t, map[string]string{
		"m/a.TestFiles": "0/3", "m/a.TestSame": "1/3", "m/a.TestUser": "0/3", "m/b.TestSame": "0/3", "m/b.TestSame/sub": "0/3",
	}, testRates(cell))

	for _, pattern := range []string{"TestNothing", "TestSame/nothing"} {
		result := w.Racelab("run", "--", "go", "test", "-tags", "extra", "-run", pattern, "./b").Exits(2)
		assert.Contains(t, result.Stderr, "no test")
	}
}
