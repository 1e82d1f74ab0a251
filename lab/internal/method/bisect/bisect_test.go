package bisect_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestEveryPlaceOfTheChangeIsFound(t *testing.T) {
	for commits := 1; commits <= 5; commits++ {
		for culprit := 1; culprit <= commits; culprit++ {
			result, _, err := search(t, sim.New(1), history{commits: commits, culprit: culprit, after: 1}, 1)
			require.NoError(t, err)
			require.Equal(t, bisect.Found, result.Outcome)
			assert.Equal(t, strconv.Itoa(culprit), *result.Commit)
			assert.GreaterOrEqual(t, *result.Probability, bisect.Certainty)
		}
	}
}

func TestFewCommitsAreBuiltAndEachOnce(t *testing.T) {
	result, built, err := search(t, sim.New(1), history{commits: 5000, culprit: 1234, after: 1}, 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"1234"}, result.Candidates)
	assert.Less(t, len(built), 25)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(built))), len(built))
}

func TestCommitsThatDoNotBuildAreSkipped(t *testing.T) {
	result, _, err := search(t, sim.New(1), history{commits: 16, culprit: 12, after: 1, unbuildable: []int{7, 8, 9, 13}}, 1)
	require.NoError(t, err)
	require.NotNil(t, result.Commit)
	assert.Equal(t, "12", *result.Commit)
	assert.Equal(t, "syntax error", result.Commits[8].Skipped)
}

func TestACulpritNextToSkippedCommitsIsARange(t *testing.T) {
	for _, culprit := range []int{6, 7, 8} {
		result, _, err := search(t, sim.New(1), history{commits: 16, culprit: culprit, after: 1, unbuildable: []int{6, 7}}, 1)
		require.NoError(t, err)
		assert.Equal(t, bisect.Range, result.Outcome)
		assert.Nil(t, result.Commit)
		assert.Equal(t, []string{"6", "7", "8"}, result.Candidates)
	}
}

func TestACommitThatCannotBeMeasuredIsNeverTakenForGoodOrBad(t *testing.T) {
	for name, edit := range map[string]func(*store.Trial) error{
		"cannot start": func(*store.Trial) error {
			return &experiment.Fault{Fault: wire.Fault{Kind: wire.CannotStart, Message: "not found"}}
		},
		"has no test":    func(*store.Trial) error { return fault.Inputf("no test") },
		"exit 125":       func(trial *store.Trial) error { trial.Status, trial.Outcome = store.Fail, "exit 125"; return nil },
		"other failures": func(trial *store.Trial) error { trial.Status = store.Other; return nil },
		"only errors":    func(trial *store.Trial) error { trial.Status = store.Error; return nil },
	} {
		atFour := func(commit int, trial *store.Trial) error {
			if commit == 4 {
				return edit(trial)
			}
			return nil
		}
		result, _, err := search(t, sim.New(1), history{commits: 8, culprit: 5, after: 1, edit: atFour}, 1)
		require.NoError(t, err, name)
		assert.Equal(t, bisect.Range, result.Outcome, name)
		assert.Equal(t, []string{"4", "5"}, result.Candidates, name)
	}
}

func TestAFaultOfTheLabEndsTheSearch(t *testing.T) {
	gone := errors.New("the engine is gone")
	atFour := func(commit int, _ *store.Trial) error {
		if commit == 4 {
			return gone
		}
		return nil
	}
	result, _, err := search(t, sim.New(1), history{commits: 8, culprit: 5, after: 1, edit: atFour}, 1)
	require.ErrorIs(t, err, gone)
	assert.Empty(t, result.Commits[4].Skipped)
}

func TestAnEndThatDoesNotBuildIsAnError(t *testing.T) {
	_, _, err := search(t, sim.New(1), history{commits: 8, culprit: 5, after: 1, unbuildable: []int{8}}, 1)
	assert.True(t, fault.IsBuild(err))
	assert.ErrorContains(t, err, "commit 8")
}

func TestASearchCutShortNamesWhatIsLeftButNoCulprit(t *testing.T) {
	result, _, err := search(t, sim.New(1), history{commits: 1000, culprit: 700, after: 1, budget: 16 * time.Second}, 1)
	require.NoError(t, err)
	assert.Equal(t, bisect.Unfinished, result.Outcome)
	assert.Nil(t, result.Commit)
	assert.Contains(t, result.Candidates, "700")
}

func TestEndsThatAlwaysFailAreNoChange(t *testing.T) {
	result, built, err := search(t, sim.New(1), history{commits: 8, before: 1, after: 1}, 1)
	require.NoError(t, err)
	assert.Equal(t, bisect.NoChange, result.Outcome)
	assert.Equal(t, []int{0, 8}, built)
}
