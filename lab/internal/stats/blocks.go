package stats

import (
	"math/rand/v2"
	"sort"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// Chi-square is trusted from this many expected events in every block, or this many in all.
	enoughInBlock = 5
	enoughInAll   = 300
	// Shuffling stops at this many shuffles, or once this many were as uneven as the data (Besag and Clifford).
	mostShuffles = 20000
	enoughUneven = 20
)

// blocks counts the rarer of failures and passes in each block that has trials.
type blocks struct {
	events, trials []int
	allEvents      int
	allTrials      int
}

func newBlocks(failures, trials []int) blocks {
	var b blocks
	for i, n := range trials {
		if n > 0 {
			b.events, b.trials = append(b.events, failures[i]), append(b.trials, n)
			b.allEvents += failures[i]
			b.allTrials += n
		}
	}
	if 2*b.allEvents > b.allTrials {
		b.allEvents = b.allTrials - b.allEvents
		for i, n := range b.trials {
			b.events[i] = n - b.events[i]
		}
	}
	return b
}

func (b blocks) rate() float64 { return float64(b.allEvents) / float64(b.allTrials) }

// squares is the only part of Pearson's statistic that moving events between blocks changes.
func (b blocks) squares() float64 {
	sum := 0.0
	for i, k := range b.events {
		sum += float64(k) * float64(k) / float64(b.trials[i])
	}
	return sum
}

func (b blocks) pearson() float64 {
	p := b.rate()
	return max(0, (b.squares()-float64(b.allEvents)*p)/(p*(1-p)))
}

// Dispersion is how many times more the blocks' rates vary than chance alone would make them, and at least 1.
// Counts divided by it are about as informative as that many independent trials.
func Dispersion(failures, trials []int) float64 {
	b := newBlocks(failures, trials)
	if len(b.trials) < 2 || b.allEvents == 0 {
		return 1
	}
	return max(1, b.pearson()/float64(len(b.trials)-1))
}

// BlocksDisagree is the p-value for all blocks sharing one rate: small when they differ more than chance allows.
// Equal input gives an equal result.
func BlocksDisagree(failures, trials []int) float64 {
	b := newBlocks(failures, trials)
	if len(b.trials) < 2 || b.allEvents == 0 || b.allTrials == len(b.trials) {
		return 1
	}
	p, sparse, variance := b.rate(), false, 0.0
	for _, n := range b.trials {
		size := float64(n)
		sparse = sparse || size*p < enoughInBlock
		variance += 2 + (1/(p*(1-p))-6)/size
	}
	if sparse && b.allEvents < enoughInAll {
		return b.shuffled()
	}
	// Chi-square, scaled to the statistic's variance given the total, which is not 2 a block when blocks are small.
	count := float64(len(b.trials))
	variance -= count * count * (1 - 2*p) * (1 - 2*p) / (float64(b.allTrials) * p * (1 - p))
	scale := variance / (2 * count)
	return distuv.ChiSquared{K: (count - 1) / scale}.Survival(b.pearson() / scale)
}

// shuffled deals the events out over all trials at random, and counts the deals as uneven as the data.
func (b blocks) shuffled() float64 {
	ends := make([]int, len(b.trials))
	total := 0
	for i, n := range b.trials {
		total += n
		ends[i] = total
	}
	const rounding = 1e-9
	observed := b.squares() * (1 - rounding)
	random := rand.New(rand.NewPCG(1, 1))
	taken, counts := map[int]bool{}, map[int]int{}
	uneven := 0
	for deals := 1; deals <= mostShuffles; deals++ {
		clear(taken)
		clear(counts)
		squares := 0.0
		for len(taken) < b.allEvents {
			if trial := random.IntN(total); !taken[trial] {
				taken[trial] = true
				block := sort.SearchInts(ends, trial+1)
				squares += float64(2*counts[block]+1) / float64(b.trials[block])
				counts[block]++
			}
		}
		if squares >= observed {
			if uneven++; uneven == enoughUneven {
				return float64(uneven) / float64(deals)
			}
		}
	}
	return float64(uneven+1) / (mostShuffles + 1)
}
