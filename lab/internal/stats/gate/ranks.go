package gate

import (
	"math"
	"slices"
)

// ranks is a sequential test of the order of all the rounds' containers. A vote compares two of them, and so
// at most halves the p-value. Where every container of one build lies above every one of the other, a round
// nearly quarters it. Each container is still one value, however its trials are correlated.
type ranks struct{ high, low []float64 }

// add counts a round in which both builds have a value. Rounds that tie count too: leaving them out would
// set the rest further apart than chance does.
func (r *ranks) add(m Move, round Round) {
	high, low := m.ordered(round.Tonight, round.Baseline)
	a, b := high.Value(m.Measure), low.Value(m.Measure)
	if math.IsNaN(a) || math.IsNaN(b) {
		return
	}
	if m.Measure == Rate {
		a, b = a/(1-a), b/(1-b)*m.Measure.margin()
	} else {
		b = max(b*m.Measure.margin(), b+noiseMS)
	}
	r.high, r.low = inserted(r.high, a), inserted(r.low, b)
}

func inserted(sorted []float64, value float64) []float64 {
	at, _ := slices.BinarySearch(sorted, value)
	return slices.Insert(sorted, at, value)
}

// favour is the bet: that of the containers left, each of the higher build is so many times likelier to be the top one.
const favour = 30

// p is the chance of this order if all orders are alike, over its chance under the bet (a Lehmann alternative).
// Its inverse is a martingale for containers that are independent and alike, so it is valid at every look.
// A tie counts against the move.
func (r *ranks) p() float64 {
	p := 1.0
	for high, low := len(r.high), len(r.low); high > 0 && low > 0; {
		p *= float64(favour*high+low) / float64(high+low)
		if r.high[high-1] > r.low[low-1] {
			p /= favour
			high--
		} else {
			low--
		}
	}
	return min(1, p)
}
