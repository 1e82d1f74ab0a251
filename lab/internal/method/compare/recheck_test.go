package compare_test

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// revision is how a simulated one behaves under holds.
type revision struct {
	lost   bool          // the recipe's hold finds no place
	margin time.Duration // from which a hold fails it; 0 for never
	sleep  time.Duration // in every trial
	// starved is the signature with which it fails when it is short of CPU, which a hunt finds.
	starved string
	hangs   bool // its failures, and the base's, are trials that run out of time
}

const stale = "queue_test.go:12: stale"

func (v revision) trial(under condition.Condition) experiment.Result {
	result, holds := sim.FailIf(false), under.Holds()
	result.MS, result.Held = wire.Milliseconds(v.sleep), make([]int, len(holds))
	fail := func(signature string) {
		result.Status, result.Outcome, result.Signature = store.Fail, "exit 1", signature
		result.TimedOut = v.hangs
	}
	if len(holds) > 0 && !v.lost {
		if result.Held[0] = 1; v.margin > 0 && holds[0].For >= v.margin {
			fail(stale)
		}
	}
	if v.starved != "" && (under.CPUs() > 0 || under.Cores() > 0 || under.GOMAXPROCS() > 0 || under.Load() > 0) {
		fail(v.starved)
	}
	return result
}

// underRecipe compares a head with a base whose margin is 10 ms, and judges the stored run.
func underRecipe(t *testing.T, head revision, trials int) (*compare.Comparison, *verdict.Result) {
	t.Helper()
	l := newLab(1, trials)
	l.Scenario.Matrix = []condition.Matrix{{condition.Hold: {"call=write,for=100ms"}}}
	l.Script = func(r sim.Request) (experiment.Result, error) {
		result := lo.Ternary(r.Container.From.Revision == l.Base, revision{margin: 10 * time.Millisecond, hangs: head.hangs}, head).trial(r.Cell.Condition)
		if result.TimedOut {
			result.MS = r.Cell.TimeoutMS
		}
		return result, nil
	}
	l.e = experiment.New(l.Backend, experiment.Options{Out: t.TempDir()})
	stored, err := l.e.Finish(compare.Run(t.Context(), l.e, l.Job))
	require.NoError(t, err)
	require.Empty(t, stored.Manifest.Faults)
	result, err := method.Judge(stored.Dir)
	require.NoError(t, err)
	return result.Answer.(*compare.Comparison), result
}

func TestARecipeThatNoLongerFitsIsNoFix(t *testing.T) {
	for name, c := range map[string]struct {
		head   revision
		trials int
		want   compare.Change
		exit   int
		says   string
	}{
		"mended in place":            {revision{}, 0, compare.Fixed, 0, "did not find the failure again"},
		"the place is gone":          {revision{lost: true}, 0, compare.Fixed, 0, "did not fire in the head"},
		"gone, and too few trials":   {revision{lost: true}, 20, compare.Inconclusive, 3, "its passes show nothing"},
		"moved to another line":      {revision{lost: true, starved: "queue_test.go:40: stale"}, 0, compare.Unchanged, 0, "only moved"},
		"moved, and the hold fires":  {revision{starved: stale}, 0, compare.Unchanged, 0, "only moved"},
		"a hang that is mended":      {revision{hangs: true}, 0, compare.Fixed, 0, "did not find the failure again"},
		"a hang that may have moved": {revision{hangs: true, starved: stale}, 0, compare.Improved, 0, "run out of time"},
		"mended beside another race": {revision{starved: "refused"}, 0, compare.Fixed, 0, "did not find the failure again"},
	} {
		comparison, result := underRecipe(t, c.head, c.trials)
		assert.Equal(t, c.want, comparison.Verdict, name)
		assert.Equal(t, c.exit, result.Exit, name)
		assert.Contains(t, comparison.Page(result).Finding, c.says, name)
		comparison.Asked.RequireFixed = true
		assert.Equal(t, c.want != compare.Fixed, comparison.ExitCode() == verdict.ExitBroken, name)
	}
}

func TestASeedThatMayMissIsNoImprovementUntilTheHeadIsHunted(t *testing.T) {
	for budget, want := range map[time.Duration]compare.Change{20 * time.Second: compare.Inconclusive, time.Hour: compare.Fixed} {
		l := newLab(1, 0)
		l.Scenario.Matrix = []condition.Matrix{{condition.Pin: {"hash-seed=7"}}}
		l.Budget = budget
		l.Script = func(r sim.Request) (experiment.Result, error) {
			result := sim.FailIf(r.Container.From.Revision == l.Base)
			result.MS = 100
			return result, nil
		}
		l.e = experiment.New(l.Backend, experiment.Options{Out: t.TempDir()})
		stored, err := l.e.Finish(compare.Run(t.Context(), l.e, l.Job))
		require.NoError(t, err)
		result, err := method.Judge(stored.Dir)
		require.NoError(t, err)
		comparison := result.Answer.(*compare.Comparison)
		assert.Equal(t, want, comparison.Verdict, budget)
		assert.Equal(t, want != compare.Fixed, strings.Contains(comparison.Page(result).Finding, "pin miss"), budget)
	}
}

func TestALongerWaitIsReportedWithBothMargins(t *testing.T) {
	for name, c := range map[string]struct {
		head revision
		want compare.Change
	}{
		"still inside the recipe": {revision{margin: 50 * time.Millisecond}, compare.Unchanged},
		"past the recipe":         {revision{margin: 300 * time.Millisecond}, compare.Improved},
		"a sleep of seconds":      {revision{margin: 8 * time.Second, sleep: 8 * time.Second}, compare.Improved},
		"a poll with a limit":     {revision{margin: 5 * time.Second}, compare.Fixed},
	} {
		comparison, result := underRecipe(t, c.head, lo.Ternary(c.head.sleep > 0, 80, 0))
		assert.Equal(t, c.want, comparison.Verdict, name)
		check := comparison.Contrasts[0].Recheck
		assert.InEpsilon(t, 10, lo.FromPtr(check.BaseMarginMS), 0.1, name)
		assert.InEpsilon(t, wire.Milliseconds(c.head.margin), lo.FromPtr(check.HeadMarginMS), 0.1, name)
		assert.Regexp(t, `The margin is 1\S+ ms in the base and \S+ m?s in the head`, comparison.Page(result).Finding, name)
	}
}
