package run

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestTheTourEndsInOneScreenAndKeepsEveryCell(t *testing.T) {
	races, err := scenario.LoadAll(scenario.Builtins(), t.TempDir())
	require.NoError(t, err)
	whole, err := Of(races, shard.Shard{})
	require.NoError(t, err)
	for _, race := range races {
		AddContention(race)
	}
	p, err := Of(races, shard.Shard{})
	require.NoError(t, err)
	p.MakeTour()

	lab := sim.New(1)
	lab.Machine.CPUs = 8
	lab.Script = func(r sim.Request) (experiment.Result, error) {
		result := sim.FailIf(r.Cell.Arm != "fixed" && r.Cell.Condition[condition.GOMAXPROCS] != "2")
		result.ShimFired = 1
		if r.Cell.Arm == "naive" && r.Cell.Condition.Tmux() != "" {
			result.Latencies = []store.Latency{{Name: "window", MS: 7}}
		}
		return result, nil
	}
	e := experiment.New(lab, experiment.Options{Out: t.TempDir()})
	stored, err := e.Finish(p.Run(t.Context(), e, Limits{}))
	require.NoError(t, err)
	result, err := verdict.Of(stored, Judge)
	require.NoError(t, err)
	assert.Equal(t, 0, result.Exit)
	printed := func(format string) string {
		var text strings.Builder
		require.NoError(t, report.Write(&text, format, result))
		return text.String()
	}

	screen := printed("text")
	assert.LessOrEqual(t, strings.Count(screen, "\n"), 35, screen)
	assert.Regexp(t, `idle +40/40 \(91-100\) +0/40 \(0-8.8\) +7 ms +197/200\n`, screen)
	assert.Regexp(t, `loaded +25/25 .* 0/25 `, screen)
	assert.Contains(t, screen, pageFile)
	assert.NotContains(t, screen, "left cores idle", "the rows that are shown contend on eight CPUs")
	assert.Contains(t, printed("markdown"), "left cores idle")

	document := printed("json")
	for _, cell := range whole.Cells {
		assert.Positive(t, e.Tally.Score(cell.ID).Trials, cell.ID)
		assert.Contains(t, document, cell.ID)
	}
}
