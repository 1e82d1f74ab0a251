package gate

import (
	"math"

	"github.com/racelab/racelab/lab/internal/stats"
)

// MaxRounds is the most rounds that one cell gets.
const MaxRounds = 40

var voteChange = change{odds: 1.5, median: 1.1}

// RoundSize is how many trials each side of a round has, for a cell of so many planned trials.
func RoundSize(planned int) int { return min(max(planned/4, 5), 50) }

// Round is one block of tonight's build and one of the baseline's own, each in a fresh container.
// Under a band, Baseline is empty.
type Round struct{ Tonight, Baseline Sample }

// Band is how far a cell may be from its stored figures when the baseline's build cannot be run.
type Band struct {
	Rate   float64 `json:"rate"`   // added to the bound of the stored rate's interval
	Median float64 `json:"median"` // a factor
}

type vote int

const (
	abstains vote = iota
	agrees
	disagrees
)

// beside is a round's vote when both builds ran. If they are alike, it agrees at most as often as it
// disagrees, since the two containers could as well have been swapped.
func (m Move) beside(r Round) vote {
	high, low := m.ordered(r.Tonight, r.Baseline)
	a, b := high.Value(m.Measure), low.Value(m.Measure)
	switch {
	case math.IsNaN(a) || math.IsNaN(b):
		return abstains
	case m.Measure == Rate && a == b && (a == 0 || a == 1):
		return abstains
	case voteChange.exceeds(high, low, m.Measure):
		return agrees
	}
	return disagrees
}

// outside is a round's vote when only tonight's build ran.
func (m Move) outside(band Band, tonight, stored Sample) vote {
	value := tonight.Value(m.Measure)
	if math.IsNaN(value) {
		return abstains
	}
	var low, high float64
	if m.Measure == Rate {
		interval := stats.ClopperPearson(stored.Failures, stored.Trials)
		low, high = interval.Low-band.Rate, interval.High+band.Rate
	} else {
		median := stored.Value(m.Measure)
		low, high = min(median/band.Median, median-noiseMS), max(median*band.Median, median+noiseMS)
	}
	if m.Worse && value > high || !m.Worse && value < low {
		return agrees
	}
	return disagrees
}

// tally is a sequential sign test over the rounds' votes.
type tally struct{ agreed, disagreed, abstained int }

func (t *tally) count(v vote) {
	switch v {
	case agrees:
		t.agreed++
	case disagrees:
		t.disagreed++
	case abstains:
		t.abstained++
	}
}

// ratio is how much likelier the votes are if a share of rounds agrees than if half do.
func (t tally) ratio(share float64) float64 {
	return math.Pow(2*share, float64(t.agreed)) * math.Pow(2*(1-share), float64(t.disagreed))
}

// p holds at every look, by Ville's inequality: when at most half of all rounds agree, a mean of
// such ratios ever reaches 1/p with a chance of at most p.
func (t tally) p() float64 { return min(1, 2/(t.ratio(0.8)+t.ratio(0.97))) }

// promise falls as a suspect looks less real. It only saves time, and has no part in confirming.
func (t tally) promise() float64 { return t.ratio(0.85) * math.Pow(0.65, float64(t.abstained)) }

// hopeless is the promise at which a suspect is dropped: after three rounds against, or nine with no vote.
const hopeless = 0.03
