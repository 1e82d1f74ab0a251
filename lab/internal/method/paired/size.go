package paired

import (
	"math"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
)

// Rough costs, used only to size rounds.
const (
	containerMS     = 700
	trialOverheadMS = 2
)

// votesToAfford is how many rounds a budget should have room for; the pair test needs eight at the least.
const votesToAfford = 25

// plentyOfFailures is more than the pair test needs against an arm that never fails.
const plentyOfFailures = 50

// valuesInRound make a round's median about as steady as its container is.
const valuesInRound = 10

// TrialsCosting is how many trials of the cells take as long as starting this many containers, and at least 1.
func TrialsCosting(tally *experiment.Tally, containers float64, cells ...string) int {
	return int(math.Ceil(containers * containerMS / (tally.TrialMS(cells...) + trialOverheadMS)))
}

// VoteSize is how many trials each of two cells should get in the next round. The budget is the pair's share, or 0 for none.
func VoteSize(tally *experiment.Tally, first, second string, budget time.Duration) int {
	a, b := tally.Score(first), tally.Score(second)
	seen := min(a.Trials, b.Trials)
	if seen == 0 {
		return 1
	}
	trialMS := tally.TrialMS(first, second) + trialOverheadMS
	size := sizeForRate((float64(max(a.NotPassed(), b.NotPassed()))+0.5)/float64(seen+1), trialMS)
	if min(a.NotPassed(), b.NotPassed()) > 0 || max(a.NotPassed(), b.NotPassed()) > plentyOfFailures {
		// With failures to spare, the longer it takes the closer the rates are, and only large rounds tell those apart.
		size = max(size, min(seen/4, TrialsCosting(tally, 4, first, second)))
	}
	return affordable(size, trialMS, budget)
}

// RoundSize is VoteSize for a latency.
func (t Timing) RoundSize(tally *experiment.Tally, first, second string, budget time.Duration) int {
	a, b := tally.Cell(first), tally.Cell(second)
	seen := min(a.Trials, b.Trials)
	if seen == 0 {
		return 1
	}
	// A round without a value in both cells is wasted.
	trialsForValue := (seen + 1) / (min(len(t.Values(a)), len(t.Values(b))) + 1)
	size := max(trialsForValue, min(valuesInRound*trialsForValue, TrialsCosting(tally, 1, first, second)))
	size = max(size, min(seen/16, TrialsCosting(tally, 2, first, second)))
	return affordable(size, tally.TrialMS(first, second)+trialOverheadMS, budget)
}

func affordable(size int, trialMS float64, budget time.Duration) int {
	if budget > 0 {
		size = min(size, int(wire.Milliseconds(budget)/(votesToAfford*2*trialMS)))
	}
	return max(size, 1)
}

// sizeForRate gives the most rounds with a failure in them for the time spent. Past three expected
// failures a round has nearly nothing left to gain.
func sizeForRate(rate, trialMS float64) int {
	yield := func(size float64) float64 { return (1 - math.Pow(1-rate, size)) / (containerMS + size*trialMS) }
	size := 1.0
	for size*rate < 3 && yield(size+1) > yield(size) {
		size++
	}
	return int(size)
}
