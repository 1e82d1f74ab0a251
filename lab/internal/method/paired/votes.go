package paired

import (
	"iter"
	"math"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Losses is what a vote counts against an arm.
type Losses func(experiment.RoundTally) int

// Failures counts only the failures that --match matches.
func Failures(r experiment.RoundTally) int { return r.Failures }

// NotPassed counts failures of both kinds.
func NotPassed(r experiment.RoundTally) int { return r.NotPassed() }

// Votes counts the pairs of containers in which one arm failed more often than the other.
type Votes struct {
	FirstLost  int `json:"base_lost"`
	SecondLost int `json:"head_lost"`
	// Worse is 1 once the pair test has shown the first arm to be the worse, and -1 for the second.
	Worse int `json:"-"`
}

// Together gives the rounds in which both cells ran equally many trials.
func Together(first, second *experiment.CellTally) iter.Seq2[experiment.RoundTally, experiment.RoundTally] {
	return func(yield func(experiment.RoundTally, experiment.RoundTally) bool) {
		others := second.Rounds
		for _, round := range first.Rounds {
			for len(others) > 0 && others[0].Number < round.Number {
				others = others[1:]
			}
			if len(others) > 0 && others[0].Number == round.Number && others[0].Trials == round.Trials && !yield(round, others[0]) {
				return
			}
		}
	}
}

// Vote gives each round in which both arms ran equally many trials one vote. Under equal rates that
// vote is a fair coin, however strongly the trials of a container are correlated.
func Vote(first, second *experiment.CellTally, lost Losses, alpha float64) Votes {
	var votes Votes
	for round, other := range Together(first, second) {
		switch difference := lost(round) - lost(other); {
		case difference > 0:
			votes.FirstLost++
		case difference < 0:
			votes.SecondLost++
		default:
			continue
		}
		if stats.PairP(votes.FirstLost, votes.FirstLost+votes.SecondLost) <= alpha {
			votes.Worse = -1
			if votes.FirstLost > votes.SecondLost {
				votes.Worse = 1
			}
		}
	}
	return votes
}

func byContainer(c *experiment.CellTally, lost Losses) (failures, trials []int) {
	failures, trials = make([]int, len(c.Rounds)), make([]int, len(c.Rounds))
	for i, round := range c.Rounds {
		failures[i], trials[i] = lost(round), round.Trials
	}
	return failures, trials
}

// ContainersDisagree reports whether the rounds differ more than chance allows.
func ContainersDisagree(c *experiment.CellTally) bool {
	const falseWarnings = 0.001
	return stats.BlocksDisagree(byContainer(c, Failures)) < falseWarnings
}

// independent shrinks a cell's counts to about as many independent trials as its containers are worth.
func independent(c *experiment.CellTally, lost Losses) (failures, trials int) {
	failures = lost(experiment.RoundTally{Score: c.Score})
	dispersion := stats.Dispersion(byContainer(c, lost))
	return int(math.Round(float64(failures) / dispersion)), int(math.Round(float64(c.Trials) / dispersion))
}

// RateDifference is the interval of the second cell's rate minus the first's.
func RateDifference(first, second *experiment.CellTally, lost Losses, sequential bool) stats.Interval {
	k1, n1 := independent(first, lost)
	k2, n2 := independent(second, lost)
	if sequential {
		return stats.RobbinsDifference(k2, n2, k1, n1)
	}
	return stats.Newcombe(k2, n2, k1, n1)
}

// DefaultMargin is the widest difference of two rates that counts as no change.
const DefaultMargin = 0.10

// finestMargin is the smallest difference of two rates that is worth the trials to exclude.
const finestMargin = 0.02

// MarginFor narrows the margin for rare failures, where it would otherwise hide a rate that doubled.
func MarginFor(widest float64, first, second store.Score) float64 {
	pooled := float64(first.NotPassed()+second.NotPassed()) / float64(max(first.Trials+second.Trials, 1))
	return min(widest, max(pooled, finestMargin))
}

// WithinMargin reports whether a difference is shown to be no larger than margin, either way.
func WithinMargin(difference stats.Interval, margin float64) bool {
	return -margin <= difference.Low && difference.High <= margin
}
