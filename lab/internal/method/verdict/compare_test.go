package verdict_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// storedComparison stores rounds written as the trials of base and head, with x for a failure, and judges the files.
func storedComparison(t *testing.T, rounds ...[2]string) *verdict.Result {
	t.Helper()
	writer, err := store.Create(t.TempDir(), "compare", store.Manifest{Kind: store.KindCompare, Sequential: true})
	require.NoError(t, err)
	asked := store.Comparison{Format: store.Format, Base: "a", Head: "b", Below: verdict.DefaultBelow, Margin: verdict.DefaultMargin}
	require.NoError(t, store.WriteFile(filepath.Join(writer.Dir(), store.ComparisonFile), asked))
	block := 0
	for side, arm := range []string{store.BaseArm, store.HeadArm} {
		require.NoError(t, writer.Cell(store.Cell{ID: arm, Arm: arm}))
		for i, round := range rounds {
			for _, mark := range round[side] {
				block++
				trial := store.Trial{Cell: arm, Number: block, Block: block, Round: i + 1, Status: store.Pass}
				if mark == 'x' {
					trial.Status = store.Fail
				}
				require.NoError(t, writer.Trial(trial))
			}
		}
	}
	require.NoError(t, writer.Close(store.Finished))
	run, err := store.Open(writer.Dir())
	require.NoError(t, err)
	sum, err := summary.Of(run)
	require.NoError(t, err)
	result, err := verdict.Of(run, sum)
	require.NoError(t, err)
	return result
}

func TestOneBadContainerIsOneVoteAndAWarning(t *testing.T) {
	const clean, failing = "....................", "xxxxxxxxxxxxxxxxxxxx"
	result := storedComparison(t, [2]string{failing, clean}, [2]string{clean, clean}, [2]string{clean, clean})
	assert.Equal(t, verdict.ChangeInconclusive, result.Verdict)
	assert.Equal(t, 1, result.Contrasts[0].Votes.FirstLost)
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "containers disagree")
}

func TestARoundOfUnequalSizesHasNoVote(t *testing.T) {
	result := storedComparison(t, [2]string{"xx", "."}, [2]string{"", "x"}, [2]string{".x", ".."})
	assert.Equal(t, verdict.Votes{FirstLost: 1}, result.Contrasts[0].Votes)
	assert.Equal(t, verdict.Score{Trials: 4, Failures: 1}, result.Contrasts[0].Head)
}
