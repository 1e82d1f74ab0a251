package gate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func failing(failures, trials int) Sample { return Sample{Trials: trials, Failures: failures} }

func taking(ms float64) Sample {
	return Sample{Trials: 25, Latency: map[string][]float64{"window": slices.Repeat([]float64{ms}, 25)}}
}

// settle repeats one round until the cell's only suspect is settled.
func settle(t *testing.T, cell *Cell, round Round, measures int) Suspect {
	for len(Next(Judge(CurrentRule, []*Cell{cell}, Size{Measures: measures}))) > 0 {
		cell.Rounds = append(cell.Rounds, round)
	}
	suspects := Judge(CurrentRule, []*Cell{cell}, Size{Measures: measures})
	require.Len(t, suspects, 1)
	return suspects[0]
}

func TestStoredFiguresAloneAreNeverRed(t *testing.T) {
	suspects := Judge(CurrentRule, []*Cell{{Stored: failing(0, 1000), Tonight: failing(1000, 1000)}}, Size{Measures: 1})
	require.Len(t, suspects, 1)
	assert.Equal(t, Pending, suspects[0].Status)
}

func TestALargerSweepNeedsMoreRounds(t *testing.T) {
	rounds := slices.Repeat([]Round{{failing(3, 25), failing(0, 25)}}, 20)
	for _, c := range []struct {
		rule   Rule
		size   Size
		rounds int
	}{
		{CurrentRule, Size{Measures: 500, Shards: 1}, 6}, // the clearest suspect
		{CurrentRule, Size{Measures: 500, Shards: 8}, 8},
		{CurrentRule, Size{Measures: 500}, 11},
		{ThirdRule, Size{Measures: 2, Shards: 1}, 9},
		{ThirdRule, Size{Measures: 300, Shards: 1}, 17},
	} {
		suspect := Judge(c.rule, []*Cell{{Stored: failing(0, 100), Tonight: failing(10, 100), Rounds: rounds}}, c.size)[0]
		assert.True(t, suspect.Red())
		assert.Equal(t, c.rounds, suspect.Rounds, c)
	}
}

// Each container is fast or a hundred times slower, whatever its build, and the screen has picked the worst night.
func TestContainersOfTwoKindsAreSeldomRed(t *testing.T) {
	t.Parallel()
	const nights = 2000
	for name, slowShare := range map[string]func(round int) float64{
		"half are slow":             func(int) float64 { return 0.5 },
		"a few are slow":            func(int) float64 { return 0.1 },
		"the host drifts in rounds": func(round int) float64 { return []float64{0.1, 0.5, 0.9}[round/2%3] },
	} {
		random, red := rand.New(rand.NewPCG(2, 0)), 0
		fast, slow := taking(1), taking(100)
		for range nights {
			cell := &Cell{Stored: fast, Tonight: slow}
			for round := range CurrentRule.maxRounds() {
				container := func() Sample { return lo.Ternary(random.Float64() < slowShare(round), slow, fast) }
				cell.Rounds = append(cell.Rounds, Round{container(), container()})
			}
			if Judge(CurrentRule, []*Cell{cell}, Size{Measures: 2, Shards: 1})[0].Red() {
				red++
			}
		}
		assert.Less(t, float64(red)/nights, Alpha/2, name)
	}
}

func TestAlikeContainersRankApartAtMostAsOftenAsThePValueSays(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	const tests, level = 20_000, 0.05
	confirmed := 0
	for range tests {
		var order ranks
		for len(order.high) < 20 && order.p() > level {
			order.high, order.low = inserted(order.high, random.Float64()), inserted(order.low, random.Float64())
		}
		if order.p() <= level {
			confirmed++
		}
	}
	assert.LessOrEqual(t, float64(confirmed)/tests, level)
	assert.Positive(t, confirmed)
}

func TestOneBadContainerIsOneVote(t *testing.T) {
	cell := &Cell{Stored: failing(0, 100), Tonight: failing(100, 100), Rounds: []Round{{failing(5000, 5000), failing(0, 5000)}}}
	assert.Equal(t, NotConfirmed, settle(t, cell, Round{failing(0, 25), failing(0, 25)}, 1).Status)
}

func TestWaitsThatTimedOutRankSlowest(t *testing.T) {
	never := taking(math.Inf(1))
	assert.True(t, settle(t, &Cell{Stored: taking(5), Tonight: never}, Round{never, taking(5)}, 2).Red())
	assert.Empty(t, Judge(CurrentRule, []*Cell{{Stored: never, Tonight: never}}, Size{Measures: 2}))
}

func TestWithoutTheBaselinesBuildOnlyAMoveBeyondAllDriftIsConfirmed(t *testing.T) {
	declared := Band{Rate: 0.2, Median: 2}
	for name, c := range map[string]struct {
		band            Band
		stored, tonight Sample
		want            Status
	}{
		"a median inside the band":  {declared, taking(10), taking(19), NotConfirmed},
		"the same with no band":     {Band{}, taking(10), taking(19), OutsideBand},
		"a median outside it":       {declared, taking(10), taking(21), OutsideBand},
		"a median beyond drift":     {declared, taking(10), taking(101), Confirmed},
		"a band wider than drift":   {Band{Median: 20}, taking(10), taking(101), NotConfirmed},
		"a rate inside the band":    {declared, failing(0, 100), failing(3, 25), NotConfirmed},
		"that rate with no band":    {Band{}, failing(0, 100), failing(3, 25), OutsideBand},
		"a rate that was often bad": {declared, failing(20, 100), failing(18, 25), OutsideBand},
		"a rate beyond drift":       {declared, failing(0, 100), failing(18, 25), Confirmed},
		"a fall beyond drift":       {declared, failing(90, 100), failing(0, 25), Confirmed},
	} {
		cell := &Cell{Stored: c.stored, Tonight: c.tonight, Band: &c.band}
		assert.Equal(t, c.want, settle(t, cell, Round{Tonight: c.tonight}, 2).Status, name)
	}
}

func TestTheFirstRuleStillJudgesItsOwnSweeps(t *testing.T) {
	tonight := Sample{Trials: 100, Failures: 25, Failed: map[string]int{"TestX": 25}}
	assert.Empty(t, Judge(FirstRule, []*Cell{{Stored: failing(20, 100), Tonight: tonight}}, Size{Measures: 2}))
	rounds := slices.Repeat([]Round{{failing(3, 25), failing(0, 25)}}, 9)
	assert.True(t, Judge(FirstRule, []*Cell{{Stored: failing(0, 100), Tonight: tonight, Rounds: rounds}}, Size{Measures: 2})[0].Red())
}

func TestFairVotesConfirmAtMostAsOftenAsThePValueSays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	const tallies = 20_000
	confirmed := 0
	for range tallies {
		votes := newTally()
		for round := 0; round < CurrentRule.maxRounds() && votes.p() > Alpha; round++ {
			votes.count([]vote{1, -1, 0.5, -0.5}[random.IntN(4)])
		}
		if votes.p() <= Alpha {
			confirmed++
		}
	}
	assert.LessOrEqual(t, float64(confirmed)/tallies, Alpha)
}

func TestARedTestEndsTheRoundsForItsCellsRate(t *testing.T) {
	with := func(s Sample, failures int) Sample {
		s.Failed = map[string]int{"TestX": failures}
		return s
	}
	cell := &Cell{Stored: with(failing(30, 100), 0), Tonight: with(failing(40, 100), 15)}
	suspect := settle(t, cell, Round{with(failing(10, 25), 4), failing(8, 25)}, 202)
	assert.Equal(t, "TestX", suspect.Test)
	assert.True(t, suspect.Red())
	assert.Len(t, cell.Rounds, suspect.Rounds)
}

func TestABaselineWithoutTestsNeedsItsBuildToTellThemApart(t *testing.T) {
	cell := &Cell{Stored: failing(30, 100), Tonight: Sample{Trials: 100, Failures: 30, Failed: map[string]int{"TestOld": 30}}}
	assert.Len(t, Judge(CurrentRule, []*Cell{cell}, Size{Measures: 2}), 1)
	cell.Band = &Band{}
	assert.Empty(t, Judge(CurrentRule, []*Cell{cell}, Size{Measures: 2}))
}

func TestANewKindOfFailureIsConfirmedAndNotRed(t *testing.T) {
	with := func(s Sample, failures int) Sample {
		s.Kinds = map[string]int{"new": failures}
		return s
	}
	cell := &Cell{Stored: with(failing(40, 100), 0), Tonight: with(failing(40, 100), 40)}
	assert.Empty(t, Judge(SecondRule, []*Cell{cell}, Size{Measures: 2}))
	suspect := settle(t, cell, Round{with(failing(10, 25), 10), failing(10, 25)}, 2)
	assert.Equal(t, Confirmed, suspect.Status)
	assert.False(t, suspect.Red())

	// An older baseline has no kinds, and one round of its build shows that this one is not new.
	cell = &Cell{Stored: failing(40, 100), Tonight: cell.Tonight}
	suspect = settle(t, cell, Round{with(failing(10, 25), 10), with(failing(10, 25), 10)}, 2)
	assert.Equal(t, NotConfirmed, suspect.Status)
	assert.Len(t, cell.Rounds, 1)
}

func TestAMedianThatTheRoundsSeldomSeeIsUnjudged(t *testing.T) {
	few := func(values ...float64) Sample {
		return Sample{Trials: 25, Latency: map[string][]float64{"window": values}}
	}
	assert.Equal(t, Unjudged, settle(t, &Cell{Stored: few(1, 1), Tonight: few(9, 9)}, Round{few(9), few()}, 2).Status)
	assert.Equal(t, Unjudged, settle(t, &Cell{Stored: few(1, 1), Tonight: few(9, 9)}, Round{few(), few()}, 2).Status)
}

func TestABaselinesBuildThatNoLongerWorksClearsNoMove(t *testing.T) {
	rose := &Cell{Stored: failing(0, 100), Tonight: failing(30, 100)}
	assert.Equal(t, Unjudged, settle(t, rose, Round{failing(8, 25), failing(25, 25)}, 2).Status)
	slowed := &Cell{Stored: taking(1), Tonight: taking(9)}
	assert.Equal(t, Unjudged, settle(t, slowed, Round{taking(9), failing(25, 25)}, 2).Status)
}

// A fix lets every trial reach a step that the baseline's build seldom does. The step itself is as it was.
func TestATailIsNotRedForHavingMoreValues(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	window := func(count int, spread float64) Sample {
		return timed(Measure{Latency: "window"}, lo.Times(count, func(int) float64 { return math.Exp(spread * random.NormFloat64()) }))
	}
	for range 20 {
		cell := &Cell{Stored: accept(window(100, 0.1)), Tonight: window(100, 1)}
		cell.Stored.Tails["window"] = 1.2
		for range CurrentRule.maxRounds() {
			cell.Rounds = append(cell.Rounds, Round{window(50, 1), window(3, 1)})
		}
		tail, found := lo.Find(Judge(CurrentRule, []*Cell{cell}, Size{Measures: 3, Shards: 1}), func(s Suspect) bool { return s.Measure.Tail })
		require.True(t, found)
		assert.False(t, tail.Red())
	}
}

func TestTheTimeThatAFixAddsIsNotPutDownToTheHost(t *testing.T) {
	ending := func(failures int, failedMS, passedMS float64) Sample {
		split := Split{Passed: slices.Repeat([]float64{passedMS}, 30-failures), Failed: slices.Repeat([]float64{failedMS}, failures)}
		return Sample{
			Trials: 30, Failures: failures, Split: map[string]Split{"trial": split},
			Latency: map[string][]float64{"trial": slices.Concat(split.Passed, split.Failed)},
		}
	}
	fixed := ending(0, 0, 60)
	cell := &Cell{Stored: ending(20, 10, 40), Tonight: fixed, Rounds: slices.Repeat([]Round{{fixed, ending(20, 15, 60)}}, 20)}
	median, _ := lo.Find(Judge(CurrentRule, []*Cell{cell}, Size{Measures: 2, Shards: 1}), func(s Suspect) bool { return s.Measure != Rate })
	assert.Equal(t, NotConfirmed, median.Status)
}
