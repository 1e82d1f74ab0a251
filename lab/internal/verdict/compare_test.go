package verdict_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/summary"
	"github.com/racelab/racelab/lab/internal/verdict"
)

// storedComparison stores rounds written as the trials of base and head, with x for a failure, and judges the files.
func storedComparison(t *testing.T, rounds ...[2]string) *verdict.Result {
	t.Helper()
	writer, err := record.Create(t.TempDir(), "compare", record.Manifest{Kind: record.KindCompare, Sequential: true})
	require.NoError(t, err)
	asked := record.Comparison{Format: record.Format, Base: "a", Head: "b", Below: verdict.DefaultBelow, Margin: verdict.DefaultMargin}
	require.NoError(t, record.WriteFile(filepath.Join(writer.Dir(), record.ComparisonFile), asked))
	block := 0
	for side, arm := range []string{record.BaseArm, record.HeadArm} {
		require.NoError(t, writer.Cell(record.Cell{ID: arm, Arm: arm}))
		for i, round := range rounds {
			for _, mark := range round[side] {
				block++
				trial := record.Trial{Cell: arm, Number: block, Block: block, Round: i + 1, Status: record.Pass}
				if mark == 'x' {
					trial.Status = record.Fail
				}
				require.NoError(t, writer.Trial(trial))
			}
		}
	}
	require.NoError(t, writer.Close(record.Finished))
	run, err := record.Open(writer.Dir())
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
