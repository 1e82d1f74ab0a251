package verdict

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/summary"
)

func TestAHuntsExitCodeFollowsItsAnswer(t *testing.T) {
	plain := record.Tally{Trials: 20}
	for name, c := range map[string]struct {
		hunt   *record.Hunt
		ending record.Ending
		want   int
	}{
		"nothing":            {&record.Hunt{Plain: plain}, record.Finished, ExitHeld},
		"nothing, in budget": {&record.Hunt{Plain: plain}, record.OutOfBudget, ExitHeld},
		"only timeouts":      {&record.Hunt{Plain: plain, Timeouts: []record.Timeout{{}}}, record.Finished, ExitHeld},
		"confirmed":          {&record.Hunt{Plain: plain, Findings: []record.Finding{{Confirmed: true, Recipe: "r.yaml"}}}, record.Finished, ExitBroken},
		"fails by itself":    {&record.Hunt{Plain: plain, Unprovoked: []record.Broken{{}}}, record.Finished, ExitBroken},
		"not confirmed":      {&record.Hunt{Plain: plain, Findings: []record.Finding{{Recipe: "r.yaml"}}}, record.OutOfBudget, ExitInconclusive},
		"watching breaks it": {&record.Hunt{Plain: plain, WatchingBreaks: []record.Broken{{}}}, record.Finished, ExitInconclusive},
		"killed":             {&record.Hunt{Plain: plain}, "", ExitInconclusive},
		"killed at once":     {nil, "", ExitInconclusive},
	} {
		dir := t.TempDir()
		if c.hunt != nil {
			c.hunt.Format = record.Format
			require.NoError(t, record.WriteHunt(dir, c.hunt))
		}
		result := &Result{Summary: &summary.Summary{Run: dir}, Stored: &record.Run{Dir: dir, Manifest: record.Manifest{Ending: c.ending}}}
		exit, err := judgeHunt(result)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, exit, name)
		for _, finding := range result.Hunt.Findings {
			assert.Equal(t, filepath.Join(dir, "r.yaml"), finding.Recipe, name)
		}
	}
}
