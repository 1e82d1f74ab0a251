package place

import (
	"math"
	"slices"
	"time"
)

// A Contrast has, for like trials that failed and that passed, the time at which each came to some places.
type Contrast struct{ Failed, Passed [][]time.Duration }

const (
	// Never is the time of a place that a trial did not come to.
	Never = time.Duration(math.MaxInt64)
	// Telling is the least score at which a hold may settle the race.
	Telling = 0.5
)

// Overtaken scores a place by the rival that came before it in the most trials that failed, and the fewest that passed.
func (c Contrast) Overtaken(i int, isRival func(other int) bool) (score float64) {
	shareBefore := func(trials [][]time.Duration, other int) (share float64) {
		for _, at := range trials {
			if at[other] < at[i] {
				share += 1 / float64(len(trials))
			}
		}
		return share
	}
	for other := range c.Passed[0] {
		if isRival(other) {
			score = max(score, shareBefore(c.Failed, other)-shareBefore(c.Passed, other))
		}
	}
	return score
}

// InAll reports whether every trial came to a place.
func (c Contrast) InAll(i int) bool {
	lacks := func(at []time.Duration) bool { return at[i] == Never }
	return !slices.ContainsFunc(c.Failed, lacks) && !slices.ContainsFunc(c.Passed, lacks)
}
