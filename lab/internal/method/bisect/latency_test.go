package bisect_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/store"
)

var slightNoise = sim.Noise{Container: 0.01, Trial: 0.02}

// step is a median of 50 ms that a commit multiplies.
func step(culprit int, factor float64) func(int) float64 {
	return func(commit int) float64 {
		if commit < culprit {
			return 50
		}
		return 50 * factor
	}
}

// simulateMedian puts the move at a random one of 32 commits.
func simulateMedian(t *testing.T, factor float64, noise sim.Noise, runs int) figures {
	t.Helper()
	var f figures
	var trials, seconds []int
	for seed := range uint64(runs) {
		lab, culprit := sim.New(seed), 1+rand.New(rand.NewPCG(seed, 2)).IntN(32)
		result, _, err := search(t, lab, history{commits: 32, medianMS: step(culprit, factor), noise: noise}, seed)
		require.NoError(t, err)
		switch {
		case result.Commit == nil:
		case *result.Commit == strconv.Itoa(culprit) && factor != 1:
			f.right++
		default:
			f.wrong++
		}
		trials, seconds = append(trials, lab.Trials), append(seconds, int(lab.Elapsed().Seconds()))
	}
	slices.Sort(trials)
	slices.Sort(seconds)
	f = figures{f.right / float64(runs), f.wrong / float64(runs), trials[runs/2]}
	t.Logf("%gx, noise %v: right %.1f%%, wrong %.1f%%; median %d trials, %d s", factor, noise, 100*f.right, 100*f.wrong, f.trials, seconds[runs/2])
	return f
}

func TestFindsTheCommitAtWhichAMedianGrewByHalf(t *testing.T) {
	assert.GreaterOrEqual(t, simulateMedian(t, 1.5, sim.UsualNoise, 20).right, 0.95)
}

func TestEveryPlaceOfAMoveIsFoundWithItsRatio(t *testing.T) {
	for _, factor := range []float64{2, 0.5} {
		for commits := 1; commits <= 4; commits++ {
			for culprit := 1; culprit <= commits; culprit++ {
				result, _, err := search(t, sim.New(1), history{commits: commits, medianMS: step(culprit, factor), noise: slightNoise}, 1)
				require.NoError(t, err)
				require.Equal(t, bisect.Found, result.Outcome)
				assert.Equal(t, strconv.Itoa(culprit), *result.Commit)
				assert.InEpsilon(t, factor, float64(result.Latency.Step.Ratio), 0.05)
				assert.NotContains(t, result.Finding(), "other commits")
			}
		}
	}
}

func TestEqualMediansAreNoChange(t *testing.T) {
	result, built, err := search(t, sim.New(1), history{commits: 8, medianMS: step(1, 1), noise: slightNoise}, 1)
	require.NoError(t, err)
	assert.Equal(t, bisect.NoChange, result.Outcome)
	assert.Equal(t, []int{0, 8}, built)
}

func TestAHostThatSlowsDownMidwayBlamesNoOtherCommit(t *testing.T) {
	lab := sim.New(1)
	median := func(commit int) float64 { return step(27, 1.5)(commit) * (1 + 3*float64(min(lab.Containers/20, 1))) }
	result, _, err := search(t, lab, history{commits: 32, medianMS: median, noise: slightNoise}, 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"27"}, result.Candidates)
}

func TestOneOfTwoMovesIsNotGivenTheWholeRatio(t *testing.T) {
	median := func(commit int) float64 { return step(3, 3)(commit) * step(12, 1.5)(commit) / 50 }
	result, _, err := search(t, sim.New(1), history{commits: 16, medianMS: median, noise: slightNoise}, 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"3"}, result.Candidates)
	assert.InEpsilon(t, 3, float64(result.Latency.Step.Ratio), 0.05)
	assert.Contains(t, result.Finding(), "other commits moved it too")
}

func TestACommitThatFailsAtOnceIsNotTakenForFast(t *testing.T) {
	broken := func(commit int, trial *store.Trial) error {
		if commit == 4 || commit == 5 {
			trial.Status, trial.Outcome, trial.MS = store.Fail, "exit 1", 1
		}
		return nil
	}
	result, _, err := search(t, sim.New(1), history{commits: 8, medianMS: step(4, 2), noise: slightNoise, edit: broken}, 1)
	require.NoError(t, err)
	assert.Equal(t, bisect.Range, result.Outcome)
	assert.Equal(t, []string{"4", "5", "6"}, result.Candidates)
}

func TestAnEndThatOnlyFailsCannotBeTimed(t *testing.T) {
	result, _, err := search(t, sim.New(1), history{commits: 8, culprit: 5, after: 1, medianMS: step(5, 0.1)}, 1)
	require.NoError(t, err)
	assert.Equal(t, bisect.NoEvidence, result.Outcome)
}

func TestTheCommitFromWhichTrialsTimeOutIsFound(t *testing.T) {
	hangs := func(commit int, trial *store.Trial) error {
		if commit >= 6 {
			trial.Status, trial.TimedOut = store.Fail, true
		}
		return nil
	}
	result, _, err := search(t, sim.New(1), history{commits: 8, medianMS: step(6, 4), noise: slightNoise, edit: hangs}, 1)
	require.NoError(t, err)
	require.Equal(t, bisect.Found, result.Outcome)
	assert.Contains(t, result.Finding(), "to a timeout, at 6")
	_, err = json.Marshal(result)
	assert.NoError(t, err)
}

func TestASearchWithinAnotherRunKeepsToItsStageAndSavesAsItGoes(t *testing.T) {
	lab := sim.New(1)
	lab.Script = func(r sim.Request) (experiment.Result, error) {
		assert.Equal(t, "why", r.Cell.Stage)
		assert.Equal(t, 4, r.Cell.Condition.Load())
		return sim.FailIf(r.Container.From.Revision >= "2"), nil
	}
	written, e := scenario.ForCommand([]string{"test"}), experiment.New(lab, experiment.Options{})
	written.Arms = append(written.Arms, scenario.Arm{Name: "other", Steps: written.Arms[0].Steps})
	var saved bisect.History
	_, err := bisect.Search(t.Context(), e, bisect.Job{
		Scenario: written, Commits: []bisect.Commit{{SHA: "0"}, {SHA: "1"}, {SHA: "2"}, {SHA: "3"}}, Budget: time.Hour,
		Arm: "other", Under: condition.Condition{condition.Load: "4"}, Stage: "why",
		Save: func(history bisect.History) error { saved = history; return nil },
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"2"}, bisect.Of(&e.Tally, saved).Candidates)
}
