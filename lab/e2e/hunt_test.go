package e2e_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/summary"
)

type huntAnswer struct {
	Run   string         `json:"run"`
	Cells []summary.Cell `json:"cells"`
	Hunt  record.Hunt    `json:"hunt"`
}

func huntProject(t *testing.T, script string) string {
	t.Helper()
	labtest.NeedDocker(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test.sh"), []byte("#!/bin/bash\n"+script), 0o755))
	return dir
}

func huntOutput(t *testing.T, dir string, wantExit int, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), labtest.Racelab(t), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, _ := cmd.Output()
	require.Equal(t, wantExit, cmd.ProcessState.ExitCode(), "%s%s", stdout, &stderr)
	return string(stdout)
}

func huntJSON(t *testing.T, dir string, wantExit int, command string, args ...string) (answer huntAnswer) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(huntOutput(t, dir, wantExit, append([]string{command, "--json"}, args...)...)), &answer))
	return answer
}

// The script allows one write 400 ms, with no other process involved. So a plain trial has room on a
// busy machine, and a full hold is certain to fail it.
const slowWrite = `exec 3>"$TRIAL_DIR/journal"
before=${EPOCHREALTIME/./}
echo entry >&3
[ "$1" = fixed ] || ((${EPOCHREALTIME/./} - before < 400000)) || { echo "the write was late" >&2; exit 1; }
`

func TestAHuntWritesARecipeThatFailsTheFlakeAndNotItsFix(t *testing.T) {
	dir := huntProject(t, slowWrite)
	hunted := huntJSON(t, dir, 1, "hunt", "-n", "6", "--budget", "10m", "--", "./test.sh")
	require.Len(t, hunted.Hunt.Findings, 1)
	found := hunted.Hunt.Findings[0]
	assert.Nil(t, found.Test)
	assert.Equal(t, "fails 6/6 (control 0/6) when bash is held before write(journal)", found.Cause)
	require.NotNil(t, found.MarginMS)
	assert.LessOrEqual(t, *found.MarginMS, 500.0)
	assert.NotEmpty(t, found.Passing)
	assert.NotEmpty(t, found.Failing)
	require.Len(t, hunted.Cells, 2)
	assert.ElementsMatch(t, []string{found.Cell, found.ControlCell}, []string{hunted.Cells[0].ID, hunted.Cells[1].ID})

	assert.Equal(t, 2, huntJSON(t, dir, 1, "run", found.Recipe, "-n", "2").Cells[0].Failures)
	fixed := huntJSON(t, dir, 0, "run", "--under", found.Recipe, "-n", "2", "--", "./test.sh", "fixed").Cells[0]
	assert.Equal(t, 2, fixed.Trials)
	assert.GreaterOrEqual(t, *fixed.Latency["trial"].MedianMS, 500.0, "the hold must fire in the fixed form too")

	page := huntOutput(t, dir, 0, "report", hunted.Run, "--format", "html")
	assert.Contains(t, page, "A trial that failed")
	assert.Contains(t, page, "<svg")
}

func TestAHuntSaysThatACommandAlwaysFails(t *testing.T) {
	assert.Contains(t, huntOutput(t, huntProject(t, "exit 1"), 1, "hunt", "--", "./test.sh"), "already always fails")
}

func TestAHuntThatFindsNothingEndsBeforeItsBudget(t *testing.T) {
	hunted := huntJSON(t, huntProject(t, "exit 0"), 0, "hunt", "--budget", "10m", "--cpus", "1", "--load", "1", "--", "./test.sh")
	assert.Empty(t, hunted.Hunt.Findings)
	assert.False(t, hunted.Hunt.Coverage.OutOfBudget)
	assert.Positive(t, hunted.Hunt.Coverage.PlacesHeld)
}

func TestAHuntRefusesBadFlagsBeforeAnythingRuns(t *testing.T) {
	for _, args := range [][]string{
		{}, {"--load", "0,4", "--", "true"}, {"--budget", "0", "--", "true"}, {"--max-hold", "0", "--", "true"},
		{"-n", "2", "--", "true"}, {"--hold", "call=futex,for=1s", "--", "true"},
	} {
		dir := t.TempDir()
		assert.Empty(t, huntOutput(t, dir, 2, append([]string{"hunt"}, args...)...))
		assert.NoDirExists(t, filepath.Join(dir, "results"))
	}
}
