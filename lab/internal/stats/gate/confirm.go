package gate

import (
	"math"
	"slices"
)

// Round is one block of tonight's build and one of the baseline's own, each in a fresh container.
// Under a band, Baseline is empty.
type Round struct{ Tonight, Baseline Sample }

// vote is a round's say on a move: from -1, against it, to 1. It is NaN where the round abstains.
type vote float64

var abstains = vote(math.NaN())

func voteOf(agrees bool) vote {
	if agrees {
		return 1
	}
	return -1
}

var voteChange = change{odds: 1.5, median: 1.1}

// margin is the factor by which one container must exceed another to count as higher.
func (m Measure) margin() float64 {
	switch {
	case m == Rate:
		return evenOdds
	case m.Tail:
		return tailMargin
	}
	return voteChange.median
}

// A weighed vote is neutral at evenOdds, and steepness suits an odds ratio of 4 between noisy containers.
const evenOdds, steepness = 1.2, 1.5

// beside is a round's vote when both builds ran. If they are alike, its mean is at most 0, since the
// two containers could as well have been swapped.
func (m Move) beside(rule Rule, r Round) vote {
	high, low := m.ordered(r.Tonight, r.Baseline)
	a, b := high.Value(m.Measure), low.Value(m.Measure)
	switch {
	case math.IsNaN(a) || math.IsNaN(b):
		return abstains
	case m.Measure == Rate && a == b && (a == 0 || a == 1):
		return abstains
	case m.Measure == Rate && rule != FirstRule:
		return vote(math.Tanh(steepness * math.Log(high.odds()/low.odds()/evenOdds)))
	case m.Measure.Tail:
		return voteOf(change{median: tailMargin}.exceeds(high, low, m.Measure))
	}
	return voteOf(voteChange.exceeds(high, low, m.Measure))
}

// Ending names the trials that ended in one way.
type Ending string

// The endings.
const (
	Passes   Ending = "passes"
	Failures Ending = "failures"
)

// LikeWithLike keeps the passes or the failures of a split latency, whichever both sides have more of.
// A trial that fails can end early, and a fix must not read as a slowdown. The ending is "" if nothing was left out.
func (r Round) LikeWithLike(rule Rule, m Measure) (Round, Ending) {
	now, isSplit := r.Tonight.Split[m.Latency]
	if !isSplit || rule <= SecondRule {
		return r, ""
	}
	before := r.Baseline.Split[m.Latency]
	if len(now.Failed)+len(before.Failed) == 0 || len(now.Passed)+len(before.Passed) == 0 {
		return r, ""
	}
	passes, failures := min(len(now.Passed), len(before.Passed)), min(len(now.Failed), len(before.Failed))
	// Where the passes take longer, the tail is theirs, however many more fail.
	tailPasses := m.Tail && passes > 0 &&
		timed(m, slices.Concat(now.Passed, before.Passed)).Value(m) > timed(m, slices.Concat(now.Failed, before.Failed)).Value(m)
	if failures > passes && !tailPasses {
		return Round{timed(m, now.Failed), timed(m, before.Failed)}, Failures
	}
	return Round{timed(m, now.Passed), timed(m, before.Passed)}, Passes
}

// tally is a sequential test of the rounds' votes. Each of its products is what a gambler would have,
// who began with 1 and staked a fixed share on every vote. Its zero value is not ready: see newTally.
type tally struct {
	careful, bold     float64
	agreed, abstained int
}

func newTally() tally { return tally{careful: 1, bold: 1} }

func (t *tally) count(v vote) {
	x := float64(v)
	if math.IsNaN(x) {
		t.abstained++
		return
	}
	t.careful *= 1 + 0.6*x
	t.bold *= 1 + 0.94*x
	if x > 0 {
		t.agreed++
	}
}

// p is valid at every look, by Ville's inequality: when the votes' mean is at most 0, the mean of such
// products ever reaches 1/p with a chance of at most p.
func (t *tally) p() float64 { return min(1, 2/(t.careful+t.bold)) }
