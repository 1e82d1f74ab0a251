package gate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func failing(failures, trials int) Sample { return Sample{Trials: trials, Failures: failures} }

func taking(ms float64) Sample {
	return Sample{Trials: 25, Latency: map[string][]float64{"window": slices.Repeat([]float64{ms}, 25)}}
}

// settle repeats one round until the cell's only suspect is settled.
func settle(t *testing.T, cell *Cell, round Round, measures int) Suspect {
	for len(Next(Judge([]*Cell{cell}, measures))) > 0 {
		cell.Rounds = append(cell.Rounds, round)
	}
	suspects := Judge([]*Cell{cell}, measures)
	require.Len(t, suspects, 1)
	return suspects[0]
}

func TestStoredFiguresAloneAreNeverRed(t *testing.T) {
	suspects := Judge([]*Cell{{Stored: failing(0, 1000), Tonight: failing(1000, 1000)}}, 1)
	require.Len(t, suspects, 1)
	assert.Equal(t, Pending, suspects[0].Status)
}

func TestALargerSweepNeedsMoreRounds(t *testing.T) {
	for measures, rounds := range map[int]int{2: 9, 300: 17} {
		suspect := settle(t, &Cell{Stored: failing(0, 100), Tonight: failing(10, 100)}, Round{failing(3, 25), failing(0, 25)}, measures)
		assert.True(t, suspect.Red())
		assert.Equal(t, rounds, suspect.Rounds)
	}
}

func TestOneBadContainerIsOneVote(t *testing.T) {
	cell := &Cell{Stored: failing(0, 100), Tonight: failing(100, 100), Rounds: []Round{{failing(5000, 5000), failing(0, 5000)}}}
	assert.Equal(t, NotConfirmed, settle(t, cell, Round{failing(0, 25), failing(0, 25)}, 1).Status)
}

func TestWaitsThatTimedOutRankSlowest(t *testing.T) {
	never := taking(math.Inf(1))
	assert.True(t, settle(t, &Cell{Stored: taking(5), Tonight: never}, Round{never, taking(5)}, 2).Red())
	assert.Empty(t, Judge([]*Cell{{Stored: never, Tonight: never}}, 2))
}

func TestAMoveInsideTheBandIsNotConfirmed(t *testing.T) {
	for ms, want := range map[float64]Status{19: NotConfirmed, 21: Confirmed} {
		cell := &Cell{Stored: taking(10), Tonight: taking(ms), Band: &Band{Median: 2}}
		assert.Equal(t, want, settle(t, cell, Round{Tonight: taking(ms)}, 2).Status)
	}
}

func TestFairVotesConfirmAtMostAsOftenAsThePValueSays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	const tallies = 20_000
	confirmed := 0
	for range tallies {
		var votes tally
		for round := 0; round < MaxRounds && votes.p() > Alpha; round++ {
			votes.count([]vote{agrees, disagrees}[random.IntN(2)])
		}
		if votes.p() <= Alpha {
			confirmed++
		}
	}
	assert.LessOrEqual(t, float64(confirmed)/tallies, Alpha)
}
