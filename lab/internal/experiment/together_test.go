package experiment_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
)

func TestContainersStartTogetherAndOnlyTrialsThatSleepRunSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := sim.New(1)
		lab.Sleeps, lab.Machine.CPUs, lab.ContainerTime, lab.TrialTime, lab.TrialCPU = true, 2, time.Minute, time.Second, 100*time.Millisecond
		e := experiment.New(lab, experiment.Options{AtOnce: 8})
		asleep, other := lab.Cell("asleep", nil, 0), lab.Cell("other", nil, 0)
		play := func(cells ...*plan.Cell) {
			require.NoError(t, e.Play(t.Context(), experiment.Round{Groups: []experiment.Group{{Cells: cells, Trials: 1}}}))
		}
		assert.Equal(t, 1, e.Room(asleep), "nothing is known yet")
		started := time.Now()
		play(asleep, other)
		assert.Equal(t, time.Minute+2*time.Second, time.Since(started).Round(time.Second))
		assert.Equal(t, 5, e.Room(asleep))

		started = time.Now()
		require.NoError(t, e.PlayTogether(t.Context(), asleep, []int{4, 4, 3}, experiment.Budget{}))
		assert.Equal(t, time.Minute+4*time.Second, time.Since(started).Round(time.Second))
		assert.Equal(t, []int{1, 4, 4, 3}, lo.Map(e.Tally.Cell(asleep.ID).Rounds, func(r experiment.RoundTally, _ int) int { return r.Trials }))
		assert.Equal(t, [2]int{5, 0}, [2]int{lab.Containers, lab.Open})

		lab.TrialCPU = time.Second
		play(other)
		assert.Equal(t, 1, e.Room(other))
	})
}
