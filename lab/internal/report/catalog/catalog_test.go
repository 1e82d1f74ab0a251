package catalog

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

func TestAStartedFileIsListedAndNeverOverwritten(t *testing.T) {
	t.Chdir(t.TempDir())
	cache := t.TempDir()
	require.NoError(t, scenario.ForCommand([]string{"true"}).WriteStarter("mine.yaml", cache))
	before, err := os.ReadFile("mine.yaml")
	require.NoError(t, err)
	require.ErrorContains(t, scenario.ForCommand([]string{"false"}).WriteStarter("mine.yaml", cache), "never overwrites")
	after, err := os.ReadFile("mine.yaml")
	require.NoError(t, err)
	assert.Equal(t, before, after)

	listed, err := Of([]string{"mine.yaml"}, cache)
	require.NoError(t, err)
	assert.Contains(t, listed.String(), "mine\n  arm command")
	assert.NotContains(t, listed.String(), "Shims")
}

func TestWithoutNamesAllThatIsBuiltInIsListed(t *testing.T) {
	listed, err := Of(nil, t.TempDir())
	require.NoError(t, err)
	assert.Len(t, listed.Scenarios, len(scenario.Builtins()))
	assert.Contains(t, listed.String(), "Shims, for --shim")
}

func TestADryRunCountsCellsAndTrials(t *testing.T) {
	written, err := scenario.Parse("race.yaml", []byte("{command: x, trials: 3, matrix: {load: [0, 4]}}"))
	require.NoError(t, err)
	cells, err := plan.Cells(&plan.Subject{Scenario: written})
	require.NoError(t, err)
	assert.Contains(t, OfCells(cells).String(), "race/command/load=4  (3 trials, expect passes)\n2 cells, 6 trials\n")
}
