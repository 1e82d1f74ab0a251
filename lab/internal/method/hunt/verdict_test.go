package hunt

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestAHuntsExitCodeFollowsItsAnswer(t *testing.T) {
	plain := store.Score{Trials: 20}
	for name, c := range map[string]struct {
		hunt   *Hunt
		ending store.Ending
		want   int
	}{
		"nothing":            {&Hunt{Plain: plain}, store.Finished, verdict.ExitOK},
		"nothing, in budget": {&Hunt{Plain: plain}, store.OutOfBudget, verdict.ExitOK},
		"only timeouts":      {&Hunt{Plain: plain, Timeouts: []Timeout{{}}}, store.Finished, verdict.ExitInconclusive},
		"not repeated":       {&Hunt{Plain: plain, Unrepeated: []Broken{{}}}, store.Finished, verdict.ExitInconclusive},
		"outside --match":    {&Hunt{Plain: plain, LeftOut: []Broken{{}}}, store.Finished, verdict.ExitInconclusive},
		"skipped":            {&Hunt{Plain: plain, Gaps: []verdict.Gap{{}}}, store.Finished, verdict.ExitInconclusive},
		"confirmed":          {&Hunt{Plain: plain, Findings: []Finding{{Confirmed: true, Recipe: "r.yaml"}}}, store.Finished, verdict.ExitBroken},
		"fails by itself":    {&Hunt{Plain: plain, Unprovoked: []Broken{{}}}, store.Finished, verdict.ExitBroken},
		"not confirmed":      {&Hunt{Plain: plain, Findings: []Finding{{Recipe: "r.yaml"}}}, store.OutOfBudget, verdict.ExitInconclusive},
		"watching breaks it": {&Hunt{Plain: plain, WatchingBreaks: []Broken{{}}}, store.Finished, verdict.ExitInconclusive},
		"killed":             {&Hunt{Plain: plain}, "", verdict.ExitInconclusive},
		"killed at once":     {nil, "", verdict.ExitInconclusive},
	} {
		dir := t.TempDir()
		if c.hunt != nil {
			c.hunt.Format = store.Format
			require.NoError(t, store.WriteFile(filepath.Join(dir, File), c.hunt))
		}
		result := &verdict.Result{Summary: &summary.Summary{Run: dir}, Stored: &store.Run{Dir: dir, Manifest: store.Manifest{Ending: c.ending}}}
		answer, exit, err := Judge(result)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, exit, name)
		for _, finding := range answer.(Answer).Hunt.Findings {
			assert.Equal(t, filepath.Join(dir, "r.yaml"), finding.Recipe, name)
		}
	}
}
