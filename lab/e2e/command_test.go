package e2e_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
)

type commandCounts struct {
	Name                     string
	Trials, Failures, Masked int
	Other                    int `json:"other_failures"`
}

type commandCell struct {
	commandCounts
	Leftovers  int
	Outcomes   map[string]int
	Signatures []struct{ Text string }
	Tests      []commandCounts
}

func (c commandCell) failedTests() []string {
	var names []string
	for _, test := range c.Tests {
		if test.Failures > 0 {
			names = append(names, test.Name)
		}
	}
	return names
}

type commandReport struct {
	Cells              []commandCell
	Verdict, Intervals string
	Hunt               struct{ Findings []struct{ Cause string } }
	Breaks             []struct {
		CaughtBy []struct{ Test string } `json:"caught_by"`
	}
}

type commandResult struct {
	stdout, stderr string
	exit           int
}

func runCommand(t *testing.T, dir string, args ...string) commandResult {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), labtest.Racelab(t), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	cmd.Env = append(cmd.Environ(), "FROM_HOST=passed on", "NOT_ASKED_FOR=1")
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return commandResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (r commandResult) report(t *testing.T) (report commandReport) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &report), "%s", r.stderr)
	return report
}

// commandProject writes executable files into a new directory.
func commandProject(t *testing.T, files map[string]string) string {
	t.Helper()
	labtest.NeedDocker(t)
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

// measureCommand runs one cell, and wants this exit code.
func measureCommand(t *testing.T, dir string, exit int, args ...string) commandCell {
	t.Helper()
	result := runCommand(t, dir, append([]string{"run", "--json"}, args...)...)
	require.Equal(t, exit, result.exit, "%s\n%s", result.stdout, result.stderr)
	cells := result.report(t).Cells
	require.Len(t, cells, 1)
	return cells[0]
}

func TestACommandGetsItsArgumentsFilesAndEnvironment(t *testing.T) {
	dir := commandProject(t, map[string]string{".racelabignore": "left-out\r\n", "left-out": "", "check": `#!/bin/sh -e
want() { [ "$1" = "$2" ] || { echo "got <$1>, want <$2>"; exit 1; }; }
want "$(printf '[%s]' "$@")" '[][a b][$HOME][${TRIAL}][*][--json]["]'
want "$(readlink link) $(stat -c %a check)" "check 755"
want "$(ls)" "$(printf 'check\nlink')"
want "$(ls -A "$TRIAL_DIR")" ""
want "$GIVEN/$FROM_HOST/$NOT_ASKED_FOR" 'a=$b,c/passed on/'
touch "$TRIAL_DIR/mine" litter
`})
	require.NoError(t, os.Chmod(filepath.Join(dir, "check"), 0o755))
	require.NoError(t, os.Symlink("check", filepath.Join(dir, "link")))
	cell := measureCommand(t, dir, 0, "-n", "3", "--fresh-copy", "--env", "GIVEN=a=$b,c", "--env", "FROM_HOST",
		"--", "./check", "", "a b", "$HOME", "${TRIAL}", "*", "--json", `"`)
	assert.Equal(t, commandCounts{Trials: 3}, cell.commandCounts)
	assert.NoFileExists(t, filepath.Join(dir, "litter"))
}

func TestACommandThatCannotStartIsNoFailureRate(t *testing.T) {
	foreign := "\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 9) + "\x02\x00\x16\x00\x01\x00\x00\x00" + strings.Repeat("\x00", 104) // for s390
	dir := commandProject(t, map[string]string{"script": "#!/usr/bin/no-such-python\n", "foreign": foreign})
	for command, cause := range map[string]string{"no-such-program": "not found", "./script": "no-such-python", "./foreign": "(?i)architecture|s390"} {
		result := runCommand(t, dir, "run", "--", command)
		assert.Equal(t, 4, result.exit, command)
		assert.Regexp(t, cause, result.stderr)
		assert.NotContains(t, result.stdout, "100%")
	}
}

func TestTooLargeACopyNamesTheWayAround(t *testing.T) {
	dir := commandProject(t, map[string]string{"data": strings.Repeat("x", 1<<20)})
	result := runCommand(t, dir, "run", "--max-copy", "100k", "--", "true")
	assert.Equal(t, 2, result.exit)
	assert.Regexp(t, `(?s)data \(1MiB\).*--max-copy`, result.stderr)
}

func TestMatchKeepsOtherFailuresApartFromPassesAndFailures(t *testing.T) {
	cell := measureCommand(t, commandProject(t, nil), 1, "-n", "6", "--match", "^stale", "--", "sh", "-c",
		`case $TRIAL in 1|2) echo "stale pid $$"; exit 1;; 3) echo disk full; exit 1;; 4) echo stale but fine;; esac`)
	assert.Equal(t, commandCounts{Trials: 6, Failures: 2, Other: 1}, cell.commandCounts)
	require.Len(t, cell.Signatures, 1)
	assert.Equal(t, "stale pid <pid>", cell.Signatures[0].Text)
}

func TestLeftoversFailATrialWhenAsked(t *testing.T) {
	cell := measureCommand(t, commandProject(t, nil), 1, "-n", "3", "--fail-on-leftovers", "--", "sh", "-c", `[ $TRIAL != 2 ] || { sleep 600 & }`)
	assert.Equal(t, map[string]int{"pass": 2, "leftovers": 1}, cell.Outcomes)
}

func TestFailFastAndABudgetStopEarly(t *testing.T) {
	dir := commandProject(t, nil)
	cell := measureCommand(t, dir, 1, "-n", "1000", "--fail-fast", "--", "sh", "-c", `[ $TRIAL != 3 ]`)
	assert.Equal(t, commandCounts{Trials: 3, Failures: 1}, cell.commandCounts)

	report := runCommand(t, dir, "run", "--json", "-n", "1000", "--budget", "300ms", "--", "sleep", "0.1").report(t)
	assert.Less(t, report.Cells[0].Trials, 1000)
	assert.Regexp(t, "(?i)robbins|sequen|any", report.Intervals)
}

func TestBesideRunsWhileTheTrialsDo(t *testing.T) {
	cell := measureCommand(t, commandProject(t, nil), 0, "-n", "2", "--fail-on-leftovers", "--beside", "while :; do touch /work/beat; sleep 0.02; done",
		"--", "sh", "-c", `rm -f beat; until [ -e beat ]; do sleep 0.01; done`)
	assert.Equal(t, commandCounts{Trials: 2}, cell.commandCounts)
}

func TestSetupRunsOnceUntilItsFilesChange(t *testing.T) {
	dir := commandProject(t, map[string]string{"input": "one"})
	// The output of a failing trial is its signature, which shows what the setup made.
	made := func() string {
		return measureCommand(t, dir, 1, "-n", "1", "--setup", `echo $(cat input) $(tr -dc g-z </dev/urandom | head -c 20) >made`,
			"--", "sh", "-c", "cat made; false").Signatures[0].Text
	}
	first := made()
	assert.Regexp(t, "^one ", first)
	assert.Equal(t, first, made())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "input"), []byte("two"), 0o755))
	assert.Regexp(t, "^two ", made())
	assert.NoFileExists(t, filepath.Join(dir, "made"))

	result := runCommand(t, dir, "run", "--setup", "echo no wheel $((6*7)); false", "--", "true")
	assert.Equal(t, 4, result.exit)
	assert.Contains(t, result.stderr, "no wheel 42")
}

func TestGoTestRunsInAnImageWithNoShellAndNoRoot(t *testing.T) {
	dir := commandProject(t, map[string]string{
		"go.mod": "module m\n\ngo 1.24\n", "a/testdata/in": "", "none/none.go": "package none\n",
		"a/a_test.go": `package a
import ("os"; "os/exec"; "testing")
func TestFiles(t *testing.T) { if err := os.WriteFile("testdata/in", nil, 0); err != nil { t.Fatal(err) } }
func TestUser(t *testing.T) { if os.Getuid() != 1234 { t.Fatal(os.Getuid()) }; t.TempDir() }
func TestTmux(t *testing.T) { if out, err := exec.Command("tmux", "-V").Output(); string(out) != "tmux 3.7c\n" { t.Fatal(out, err) } }
func TestSame(t *testing.T) { if os.Getenv("TRIAL") == "2" { t.Fatal("second trial") } }`,
		"b/b_test.go": "//go:build extra\n\npackage b\nimport \"testing\"\nfunc TestSame(t *testing.T) { t.Run(\"sub\", func(*testing.T) {}) }",
	})
	name := "racelab-test-empty:" + filepath.Base(filepath.Dir(dir))
	empty := exec.CommandContext(t.Context(), "docker", "import", "--change", "USER 1234", "-", name)
	empty.Stdin = bytes.NewReader(make([]byte, 1024))
	output, err := empty.CombinedOutput()
	require.NoError(t, err, "%s", output)
	defer func() { assert.NoError(t, exec.CommandContext(t.Context(), "docker", "rmi", name).Run()) }()

	cell := measureCommand(t, dir, 1, "-n", "3", "--image", name, "--tmux", "3.7c", "--", "go", "test", "-tags", "extra", "./...")
	assert.Equal(t, []commandCounts{
		{Name: "m/a.TestFiles", Trials: 3}, {Name: "m/a.TestSame", Trials: 3, Failures: 1}, {Name: "m/a.TestTmux", Trials: 3},
		{Name: "m/a.TestUser", Trials: 3}, {Name: "m/b.TestSame", Trials: 3}, {Name: "m/b.TestSame/sub", Trials: 3},
	}, cell.Tests)

	for _, pattern := range []string{"TestNothing", "TestSame/nothing"} {
		result := runCommand(t, dir, "run", "--", "go", "test", "-tags", "extra", "-run", pattern, "./b")
		assert.Equal(t, 2, result.exit, "%s%s", result.stdout, result.stderr)
		assert.Contains(t, result.stderr, "no test")
	}
}
