package hunt

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestARaceAfterALongSleepIsFoundInLittleMoreThanItsConfirmation(t *testing.T) {
	p := readyTooSoon(30).skipping(true)
	p.goroutines[0][0].takes = 8 * time.Second
	assert.Equal(t, "n++", p.finding(t).Late.Text)
	assert.Less(t, p.took, 40*time.Second)
}

func TestQuickTrialsLeaveTimeForThePlainTrialsOfASlowTest(t *testing.T) {
	p := readyTooSoon(300).skipping(true)
	p.goroutines[0][0].takes = 1100 * time.Millisecond
	p.fails = func(ran) bool { return false }
	p.options.Budget = 20 * time.Second
	answer := p.hunt(t)
	require.True(t, answer.Coverage.OutOfBudget)
	assert.Equal(t, store.Score{Trials: fewestPlain}, answer.Plain)
	assert.Equal(t, 0, exitOf(answer, store.Finished))
}

func TestOnlyTrialsInRealTimeAreStored(t *testing.T) {
	p := readyTooSoon(30).skipping(true)
	p.onTrial = func(r sim.Request) {
		assert.True(t, r.Unstored || r.Skipping == nil && !r.Container.From.Search, r.Cell.ID)
	}
	answer := p.hunt(t)
	assert.Positive(t, answer.Coverage.Schedules)
	text, err := json.Marshal(answer)
	require.NoError(t, err)
	assert.Less(t, len(text), 10_000)
}

func TestTheAnswerDoesNotGrowWithTheSearch(t *testing.T) {
	size := func(statements int) (trials, bytes int) {
		answer := readyTooSoon(statements).skipping(true).hunt(t)
		text, err := json.Marshal(answer)
		require.NoError(t, err)
		return answer.Coverage.Trials, len(text)
	}
	few, small := size(3)
	many, large := size(200)
	require.Greater(t, many, 2*few)
	assert.InEpsilon(t, small, large, 0.15)
}

func TestAHuntOfStatementsFirstTriesTheRestOnlyWithRealSleeps(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3).skipping(skips)
		p.options.StatementsFirst, p.goroutines[0][4].after = true, "n++"
		covered := p.hunt(t).Coverage
		assert.Equal(t, covered.Places, covered.PlacesHeld)
		assert.Equal(t, skips, len(covered.Conditions) == 0, covered.Conditions)
	})
}

func TestAFailureThatOnlyQuickTrialsHaveIsListedAndNoFinding(t *testing.T) {
	p := readyTooSoon(3).skipping(true)
	isLate := p.fails
	p.fails = func(r ran) bool { return r.quick && isLate(r) }
	answer := p.hunt(t)
	assert.Empty(t, answer.Findings)
	assert.Len(t, answer.Unrepeated, 1)
	assert.Equal(t, 3, exitOf(answer, store.Finished))
}

func TestATestThatSkippingAloneFailsIsSearchedWithRealSleeps(t *testing.T) {
	p := readyTooSoon(3).skipping(true)
	p.fails = func(r ran) bool { return r.quick }
	answer := p.hunt(t)
	assert.Contains(t, answer.Coverage.RealSleeps, "skipping idle time alone")
	assert.Equal(t, answer.Coverage.Places, answer.Coverage.PlacesHeld)
	assert.Equal(t, 0, exitOf(answer, store.Finished))
}

func TestATestWithAChildIsSearchedWithRealSleeps(t *testing.T) {
	p := readyTooSoon(3).skipping(true)
	p.forks = true
	answer := p.hunt(t)
	assert.Contains(t, answer.Coverage.RealSleeps, "child processes")
	assert.Zero(t, answer.Coverage.Schedules)
	assert.Len(t, answer.Findings, 1)
}

// twoRaces allows its goroutine 60 ms to start, and then looks too soon.
func twoRaces() *program {
	p := readyTooSoon(40)
	tooSlow := func(r ran) bool { return r.at["close(ready)"]-r.at["go f1()"] > 60*time.Millisecond }
	tooSoon := p.fails
	p.fails = func(r ran) bool { return tooSlow(r) || tooSoon(r) }
	p.says = func(r ran) string {
		if tooSlow(r) {
			return "not ready in time"
		}
		return "not counted"
	}
	return p
}

func TestEveryRaceOfATestIsListedByHowSoonItFlakes(t *testing.T) {
	findings := twoRaces().skipping(true).hunt(t).Findings
	require.Len(t, findings, 2)
	assert.Equal(t, []string{"not counted", "not ready in time"}, []string{findings[0].Signature, findings[1].Signature})
	assert.Equal(t, []explain.Kind{explain.Order, explain.Deadline}, []explain.Kind{findings[0].Kind, findings[1].Kind})
	assert.NotEqual(t, findings[0].Recipe, findings[1].Recipe)
}

func TestARaceWithNoTimerIsOneOfOrderHoweverSlowTheOtherGoroutine(t *testing.T) {
	p := readyTooSoon(3).skipping(true)
	p.goroutines[0] = slices.Insert(p.goroutines[0], 6, filler("compute", 3000)...)
	p.goroutines[0][0].kind, p.options.OneRace = wire.KindTimer, true
	f := p.finding(t)
	assert.Greater(t, *f.MarginMS, 20.0)
	assert.Equal(t, explain.Order, f.Kind)
}

func TestTheFailureThatComesByItselfGetsItsRecipeBeforeAnEasierOne(t *testing.T) {
	p := readyTooSoon(40).skipping(true)
	tooSoon := p.fails
	tooSlow := func(r ran) bool { return r.at["go f1()"] > 500*time.Microsecond }
	p.fails = func(r ran) bool { return tooSlow(r) || tooSoon(r) || !r.quick && r.toss }
	p.says = func(r ran) string { return map[bool]string{true: "slow to set up", false: "not counted"}[tooSlow(r)] }
	foundAt := map[string]float64{}
	for _, f := range p.hunt(t).Findings {
		foundAt[f.Signature] = f.FoundMS
	}
	require.Len(t, foundAt, 2)
	assert.Less(t, foundAt["not counted"], foundAt["slow to set up"])
}

func TestMovingAHoldLosesNoRaceThatNeedsAShorterStall(t *testing.T) {
	p := readyTooSoon(3).skipping(true)
	p.fails = func(r ran) bool {
		since := func(line string) time.Duration { return r.at[line] - r.at["go f1()"] }
		return since("close(ready)") > 3*time.Millisecond || since("n++") > 18*time.Millisecond
	}
	var late []string
	for _, f := range p.hunt(t).Findings {
		late = append(late, f.Late.Text)
	}
	assert.Equal(t, []string{"close(ready)", "n++"}, late)
}

func TestARaceThatNeedsOneOrderOfAMapGetsThatSeedBesideItsHold(t *testing.T) {
	p := readyTooSoon(3).skipping(true)
	tooSoon := p.fails
	p.walksMap, p.fails = true, func(r ran) bool { return tooSoon(r) && r.toss }
	found := p.hunt(t).Findings
	require.Len(t, found, 1)
	assert.True(t, found[0].Under.Always(), found[0].Cause)
	assert.EqualValues(t, "order", found[0].Kind)
	require.Len(t, found[0].Pins, 1)
	assert.EqualValues(t, "map-order", found[0].Pins[0].Kind)
}
