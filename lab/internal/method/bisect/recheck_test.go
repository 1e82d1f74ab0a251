package bisect_test

import (
	"strconv"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/bisect"
)

// The recipe's place comes with commit 3. The race is there from commit `since`, and a shortage of CPU shows it too.
func TestACommitWhereTheHoldDidNotFireIsHuntedBeforeItCountsAsGood(t *testing.T) {
	for _, c := range []struct {
		since  int
		want   bisect.Outcome
		hunted bool
	}{{0, bisect.HoldLost, true}, {3, bisect.Found, true}, {5, bisect.Found, false}} {
		lab := sim.New(1)
		lab.Script = func(r sim.Request) (experiment.Result, error) {
			commit, under := lo.Must(strconv.Atoi(r.Container.From.Revision)), r.Cell.Condition
			held := len(under.Holds()) > 0 && commit >= 3
			result := sim.FailIf(commit >= c.since && (held || under.CPUs() > 0 || under.Load() > 0 || under.Cores() > 0))
			result.Held = lo.RepeatBy(len(under.Holds()), func(int) int { return lo.Ternary(held, 1, 0) })
			return result, nil
		}
		written := scenario.ForCommand([]string{"test"})
		written.Matrix = []condition.Matrix{{condition.Hold: {"call=write,for=100ms"}}}
		commits := lo.Times(8, func(i int) bisect.Commit { return bisect.Commit{SHA: strconv.Itoa(i)} })
		e := experiment.New(lab, experiment.Options{Out: t.TempDir()})
		stored, err := e.Finish(bisect.Run(t.Context(), e, bisect.Job{Scenario: written, Commits: commits}))
		require.NoError(t, err)
		result, err := method.Judge(stored.Dir)
		require.NoError(t, err)

		b := result.Answer.(bisect.Answer).Bisect
		assert.Equal(t, c.want, b.Outcome, c)
		assert.Equal(t, c.want == bisect.Found, result.Exit == 0, c)
		assert.Equal(t, []string{strconv.Itoa(max(c.since, 3))}, b.Candidates, c)
		assert.Equal(t, c.hunted, b.Recheck != nil, c)
		assert.True(t, b.Commits[0].HoldLost, c)
		assert.Contains(t, result.Answer.Page(result).Finding, "hold did not fire", c)
	}
}
