// Package measure has the two measurements that a hunt and a comparison share: a margin, and whether one
// rate stands above another.
package measure

import (
	"math"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// A failure gets several confirmations of several looks each, so each look must meet a strict level.
	significant = 0.005
	// Precision is the ratio within which a margin is found.
	Precision = 1.1
)

// Exceeds reports whether the first rate is significantly above the second.
func Exceeds(a, b store.Score) bool {
	return a.Trials > 0 && b.Trials > 0 && stats.FisherGreater(a.Failures, a.Trials, b.Failures, b.Trials) <= significant
}

// A Point is the failures at one length of a delay.
type Point struct {
	HoldMS float64 `json:"hold_ms"`
	store.Score
}

// A Probe runs so many trials at a length. It gives no trials if there is no time for them.
type Probe func(length time.Duration, trials int) store.Score

// Margin is the shortest delay that fails most trials, given a length that does. It is zero if the time ran out.
func Margin(failing time.Duration, probe Probe) (margin time.Duration, curve []Point) {
	passing := hook.ShortestSleep / 2
	for float64(failing) > Precision*float64(passing) && failing-passing > hook.ShortestSleep {
		length := max(Round(time.Duration(math.Sqrt(float64(passing)*float64(failing)))), hook.ShortestSleep)
		if length <= passing || length >= failing {
			break
		}
		seen, decided := Vote(length, probe)
		if !decided {
			return 0, curve
		}
		if curve = append(curve, Point{wire.Milliseconds(length), seen}); seen.Rate() >= 0.5 {
			failing = length
		} else {
			passing = length
		}
	}
	return failing, curve
}

// Vote takes the best of five trials. Against a long delay the machine's own are small, and one trial tells.
func Vote(length time.Duration, probe Probe) (seen store.Score, decided bool) {
	majority := 3
	if length >= time.Second {
		majority = 1
	}
	for {
		needed := majority - max(seen.Failures, seen.Trials-seen.Failures)
		if needed <= 0 {
			return seen, true
		}
		more := probe(length, needed)
		if more.Trials == 0 {
			return seen, false
		}
		seen.Add(more)
	}
}

// Round keeps two digits.
func Round(length time.Duration) time.Duration {
	unit := time.Duration(1)
	for length/unit >= 100 {
		unit *= 10
	}
	return length.Round(unit)
}
