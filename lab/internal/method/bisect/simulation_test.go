package bisect_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/store"
)

// history names each commit by its index.
type history struct {
	commits       int // after the good end
	culprit       int
	before, after float64
	unbuildable   []int
	budget        time.Duration
}

// search runs the real strategy, and judges what the lab saw and what was saved.
func search(t *testing.T, lab *sim.Lab, h history, seed uint64) (result *bisect.Bisection, built []int, err error) {
	t.Helper()
	saved := make([]store.Commit, h.commits+1)
	for i := range saved {
		saved[i].SHA = strconv.Itoa(i)
	}
	job := bisect.Job{
		Commits: saved, Seed: seed, Patience: compare.DefaultPatience,
		Budget: compare.Budget{Limit: bisect.DefaultBudget, Elapsed: lab.Elapsed},
		Save: func(commits []store.Commit) error {
			saved = slices.Clone(commits)
			return nil
		},
		Build: func(_ context.Context, index int) (*plan.Cell, error) {
			built = append(built, index)
			if slices.Contains(h.unbuildable, index) {
				return nil, fault.Buildf("syntax error")
			}
			if index < h.culprit {
				return lab.Cell(strconv.Itoa(index), nil, h.before), nil
			}
			return lab.Cell(strconv.Itoa(index), nil, h.after), nil
		},
	}
	if h.budget > 0 {
		job.Budget.Limit = h.budget
	}
	_, err = bisect.Run(t.Context(), lab, job)
	return bisect.Bisect(&lab.Tally, saved), built, err
}

// simulate puts the change at a random one of 64 commits, and gives the shares of right and wrong culprits.
func simulate(t *testing.T, before, after, correlation float64, runs int) (right, wrong float64) {
	t.Helper()
	var trials, builds, containers []int
	for seed := range uint64(runs) {
		lab := sim.New(seed)
		lab.Correlation = correlation
		h := history{commits: 64, culprit: 1 + rand.New(rand.NewPCG(seed, 2)).IntN(64), before: before, after: after}
		result, built, err := search(t, lab, h, seed)
		require.NoError(t, err)
		switch {
		case result.Commit == nil:
		case *result.Commit == strconv.Itoa(h.culprit) && before != after:
			right++
		default:
			wrong++
		}
		trials, builds, containers = append(trials, lab.Trials), append(builds, len(built)), append(containers, lab.Containers)
	}
	median := func(values []int) int { return slices.Sorted(slices.Values(values))[runs/2] }
	right, wrong = right/float64(runs), wrong/float64(runs)
	t.Logf("%g to %g, correlation %g: right %.1f%%, wrong %.1f%%; median %d trials, %d containers, %d builds",
		before, after, correlation, 100*right, 100*wrong, median(trials), median(containers), median(builds))
	return right, wrong
}

func checkFindsTheCommit(t *testing.T, runs int) {
	t.Helper()
	for _, correlation := range []float64{0, 0.3} {
		right, _ := simulate(t, 0.02, 0.3, correlation, runs)
		assert.GreaterOrEqual(t, right, 0.95)
	}
	right, _ := simulate(t, 0.3, 0.02, 0, runs)
	assert.GreaterOrEqual(t, right, 0.95, "a rate that falls")
}

func checkNoChange(t *testing.T, runs int, rates ...float64) {
	t.Helper()
	for _, correlation := range []float64{0, 0.3} {
		for _, rate := range rates {
			_, wrong := simulate(t, rate, rate, correlation, runs)
			assert.LessOrEqual(t, wrong, 0.002)
		}
	}
}

func TestFindsTheCommitAmongSixtyFour(t *testing.T)      { checkFindsTheCommit(t, 80) }
func TestAHistoryWithoutChangeHasNoCulprit(t *testing.T) { checkNoChange(t, 25, 0, 0.3) }
