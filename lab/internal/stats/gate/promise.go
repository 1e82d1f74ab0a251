package gate

import "math"

// A suspect's promise is roughly the log of the odds that it is real. It says which suspect runs next and
// which is dropped, and has no part in confirming. So its assumptions can cost time or power, but no false red.

// hopeless is the promise at which a suspect is dropped.
var hopeless = math.Log(0.03)

// promise is what a round adds when only its vote is known: three against, or nine that abstain, are hopeless.
func (v vote) promise() float64 {
	if math.IsNaN(float64(v)) {
		return math.Log(0.65)
	}
	return math.Log(1 + 0.7*float64(v))
}

// scale describes a measure in logarithms, of the odds or of the time.
type scale struct {
	regression float64 // the smallest that should seldom be missed
	// These are variances of the difference between two containers.
	sameNight, otherNight float64
	// doubt is the promise of a suspect whose screen lay halfway to a regression.
	doubt float64
}

var (
	rateScale   = scale{regression: 1.35, sameNight: 0.8, otherNight: 1, doubt: 0}
	medianScale = scale{regression: 0.4, sameNight: 0.08, otherNight: 0.12, doubt: -1.2}
	tailScale   = scale{regression: 0.6, sameNight: 0.25, otherNight: 0.4, doubt: -0.5}
)

func (m Measure) scale() scale {
	switch {
	case m == Rate:
		return rateScale
	case m.Tail:
		return tailScale
	}
	return medianScale
}

// shift is how far two samples lie apart in the move's direction, and what their few failures add to its variance.
func (m Move) shift(now, before Sample) (by, variance float64) {
	high, low := m.ordered(now, before)
	if m.Measure != Rate {
		// A wait that timed out is far off, but two of them are not far apart.
		ms := func(s Sample) float64 { return min(s.Value(m.Measure), 1e9) + noiseMS }
		return math.Log(ms(high) / ms(low)), 0
	}
	for _, count := range []int{high.Failures, high.Trials - high.Failures, low.Failures, low.Trials - low.Failures} {
		variance += 1 / (float64(count) + 0.5)
	}
	return math.Log(high.odds() / low.odds()), variance
}

// logOdds weighs a regression against no change.
func (s scale) logOdds(shift, variance float64) float64 {
	return s.regression * (shift - s.regression/2) / variance
}

// screenClarity is the screen's move in standard deviations of the drift between nights.
func (s *Suspect) screenClarity() float64 {
	by, variance := s.shift(s.Cell.Tonight, s.Cell.Stored)
	return by / math.Sqrt(variance+s.Measure.scale().otherNight)
}

// mostPromise is how far one container can move a promise, however odd it is.
const mostPromise = 1.4

func limited(promise float64) float64 { return min(max(promise, -mostPromise), mostPromise) }

// newFailure is the first promise of a failure that the baseline never had. A rare one needs the room for clean rounds.
const newFailure = 0.5

func (s *Suspect) firstPromise() float64 {
	if s.isNew() {
		return newFailure
	}
	scale := s.Measure.scale()
	by, variance := s.shift(s.Cell.Tonight, s.Cell.Stored)
	return scale.doubt + limited(scale.logOdds(by, variance+scale.otherNight))
}

// isNew tells a failure that the baseline never had. Even a few of those matter, so their size does not.
func (s *Suspect) isNew() bool { return s.Move == rise && s.Cell.Stored.Failures == 0 }

func (s *Suspect) promiseOf(round Round, v vote) float64 {
	if math.IsNaN(float64(v)) || s.isNew() && round.Baseline.Failures == 0 {
		return v.promise()
	}
	scale := s.Measure.scale()
	by, variance := s.shift(round.Tonight, round.Baseline)
	return limited(scale.logOdds(by, variance+scale.sameNight))
}
