package hunt_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/method/hunt"
)

func huntedScript(t *testing.T, script string) *user.Workspace {
	t.Helper()
	w := user.DockerWorkspace(t)
	w.Write("test.sh", "#!/bin/bash\n"+script)
	return w
}

func huntOf(e user.Ending) hunt.Hunt {
	e.T.Helper()
	var printed struct {
		Hunt hunt.Hunt `json:"hunt"`
	}
	e.Decode(&printed)
	return printed.Hunt
}

// The script allows one write 400 ms, with no other process involved. So a plain trial has room on a
// busy machine, and a full hold is certain to fail it.
const slowWrite = `exec 3>"$TRIAL_DIR/journal"
before=${EPOCHREALTIME/./}
echo entry >&3
[ "$1" = fixed ] || ((${EPOCHREALTIME/./} - before < 400000)) || { echo "the write was late" >&2; exit 1; }
`

func TestAHuntWritesARecipeThatFailsTheFlakeAndNotItsFix(t *testing.T) {
	w := huntedScript(t, slowWrite)
	hunted := w.Racelab("hunt", "--json", "-n", "6", "--budget", "10m", "--", "./test.sh").Exits(1)
	require.Len(t, huntOf(hunted).Findings, 1)
	found, cells := huntOf(hunted).Findings[0], hunted.Summary().Cells
	assert.Nil(t, found.Test)
	assert.Equal(t, "fails 6/6 (control 0/6) when bash is held before write(journal)", found.Cause)
	require.NotNil(t, found.MarginMS)
	assert.LessOrEqual(t, *found.MarginMS, 500.0)
	assert.NotEmpty(t, found.Passing)
	assert.NotEmpty(t, found.Failing)
	require.Len(t, cells, 2)
	assert.ElementsMatch(t, []string{found.Cell, found.ControlCell}, []string{cells[0].ID, cells[1].ID})

	assert.Equal(t, 2, w.Racelab("run", found.Recipe, "--json", "-n", "2").Exits(1).Cell().Failures)
	fixed := w.Racelab("run", "--json", "--under", found.Recipe, "-n", "2", "--", "./test.sh", "fixed").Exits(0).Cell()
	assert.Equal(t, 2, fixed.Trials)
	assert.GreaterOrEqual(t, *fixed.Latency["trial"].MedianMS, *found.MarginMS, "the hold must fire in the fixed form too")

	page := w.Racelab("report", hunted.Summary().Run, "--format", "html").Exits(0).Stdout
	assert.Contains(t, page, "A trial that failed")
	assert.Contains(t, page, "<svg")
}

func TestAHuntSaysThatACommandAlwaysFails(t *testing.T) {
	assert.Contains(t, huntedScript(t, "exit 1").Racelab("hunt", "--", "./test.sh").Exits(1).Stdout, "already always fails")
}

func TestAHuntThatFindsNothingEndsBeforeItsBudget(t *testing.T) {
	hunted := huntOf(huntedScript(t, "exit 0").Racelab("hunt", "--json", "--budget", "10m", "--cpus", "1", "--load", "1", "--", "./test.sh").Exits(0))
	assert.Empty(t, hunted.Findings)
	assert.False(t, hunted.Coverage.OutOfBudget)
	assert.Positive(t, hunted.Coverage.PlacesHeld)
}

func TestAHuntRefusesBadFlagsBeforeAnythingRuns(t *testing.T) {
	for _, args := range [][]string{
		{}, {"--load", "0,4", "--", "true"}, {"--budget", "0", "--", "true"}, {"--max-hold", "0", "--", "true"},
		{"-n", "2", "--", "true"}, {"--hold", "call=clone,for=1s", "--", "true"},
	} {
		w := user.NewWorkspace(t)
		assert.Empty(t, w.Racelab(append([]string{"hunt"}, args...)...).Exits(2).Stdout)
		assert.NoDirExists(t, w.Path("results"))
	}
}
