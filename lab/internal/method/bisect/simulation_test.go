package bisect_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/store"
)

// history names each commit by its index.
type history struct {
	commits       int // after the good end
	culprit       int
	before, after float64
	unbuildable   []int
	budget        time.Duration
	// medianMS, if set, makes it a search for the median of `trial`.
	medianMS func(commit int) float64
	noise    sim.Noise
	// edit, if set, may change or refuse each trial.
	edit func(commit int, trial *store.Trial) error
}

// search runs the real method, and judges what it saw without the disk.
func search(t *testing.T, lab *sim.Backend, h history, seed uint64) (result *bisect.Bisection, built []int, err error) {
	t.Helper()
	commits := lo.Times(h.commits+1, func(i int) bisect.Commit { return bisect.Commit{SHA: strconv.Itoa(i)} })
	lab.Build = func(_ *plan.Subject, from plan.Source) error {
		index := lo.Must(strconv.Atoi(from.Revision))
		if built = append(built, index); slices.Contains(h.unbuildable, index) {
			return fault.Buildf("syntax error")
		}
		return nil
	}
	lab.Script = func(r sim.Request) (result experiment.Result, err error) {
		index := lo.Must(strconv.Atoi(r.Container.From.Revision))
		if result = sim.FailIf(r.Fails(lo.Ternary(index < h.culprit, h.before, h.after))); h.medianMS != nil {
			result.MS = r.Takes(h.medianMS(index), h.noise)
		}
		if h.edit != nil {
			err = h.edit(index, &result.Trial)
		}
		return result, err
	}
	e := experiment.New(lab, experiment.Options{Seed: seed})
	job := bisect.Job{Scenario: scenario.ForCommand([]string{"test"}), Commits: commits, Budget: h.budget}
	if h.medianMS != nil {
		job.Measure = "trial"
	}
	searched, err := bisect.Search(t.Context(), e, job)
	return bisect.Of(&e.Tally, searched), built, err
}

type figures struct {
	right, wrong float64 // shares of the runs that named a culprit
	trials       int     // of the median run
}

// simulate puts the change at a random one of 64 commits.
func simulate(t *testing.T, before, after, correlation float64, runs int) figures {
	t.Helper()
	var right, wrong float64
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
	return figures{right, wrong, median(trials)}
}

func TestFindsTheCommitAmongSixtyFour(t *testing.T) {
	const runs = 80
	for _, correlation := range []float64{0, 0.3} {
		assert.GreaterOrEqual(t, simulate(t, 0.02, 0.3, correlation, runs).right, 0.95)
	}
	assert.GreaterOrEqual(t, simulate(t, 0.3, 0.02, 0, runs).right, 0.95, "a rate that falls")
}

func checkNoChange(t *testing.T, runs int, rates ...float64) {
	t.Helper()
	for _, correlation := range []float64{0, 0.3} {
		for _, rate := range rates {
			assert.LessOrEqual(t, simulate(t, rate, rate, correlation, runs).wrong, 0.002)
		}
	}
}

func TestAHistoryWithoutChangeHasNoCulprit(t *testing.T) { checkNoChange(t, 25, 0, 0.3) }
