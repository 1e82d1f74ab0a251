package compare_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/store"
)

// storedComparison stores rounds written as the trials of base and head, with x for a failure, and judges the files.
func storedComparison(t *testing.T, rounds ...[2]string) (*compare.Comparison, []string) {
	t.Helper()
	writer, err := store.Create(t.TempDir(), "compare", store.Manifest{Kind: store.KindCompare, Sequential: true})
	require.NoError(t, err)
	asked := compare.Question{Format: store.Format, Base: "a", Head: "b", Below: compare.DefaultBelow, Margin: paired.DefaultMargin}
	require.NoError(t, store.WriteFile(filepath.Join(writer.Dir(), compare.File), asked))
	block := 0
	for side, arm := range []string{compare.BaseArm, compare.HeadArm} {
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
	result, err := method.Judge(writer.Dir())
	require.NoError(t, err)
	return result.Answer.(*compare.Comparison), result.Warnings
}

func TestOneBadContainerIsOneVoteAndAWarning(t *testing.T) {
	const clean, failing = "....................", "xxxxxxxxxxxxxxxxxxxx"
	result, warnings := storedComparison(t, [2]string{failing, clean}, [2]string{clean, clean}, [2]string{clean, clean})
	assert.Equal(t, compare.Inconclusive, result.Verdict)
	assert.Equal(t, 1, result.Contrasts[0].Votes.FirstLost)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "containers disagree")
}

func TestARoundOfUnequalSizesHasNoVote(t *testing.T) {
	result, _ := storedComparison(t, [2]string{"xx", "."}, [2]string{"", "x"}, [2]string{".x", ".."})
	assert.Equal(t, paired.Votes{FirstLost: 1}, result.Contrasts[0].Votes)
	assert.Equal(t, store.Score{Trials: 4, Failures: 1}, result.Contrasts[0].Head)
}
