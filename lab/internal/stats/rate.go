// Package stats has the intervals and tests, on plain numbers.
package stats

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/stat/distuv"
)

// Alpha is the error rate of every interval and test that takes none as an argument.
const Alpha = 0.05

// Interval is a closed range of values.
type Interval struct{ Low, High float64 }

// ClopperPearson is the exact 95% interval of a rate after k failures in n trials, where n was fixed beforehand.
func ClopperPearson(k, n int) Interval {
	if n <= 0 {
		return Interval{0, 1}
	}
	return Interval{Low: lowestRate(k, n), High: 1 - lowestRate(n-k, n)}
}

// RateInterval is Robbins where the results could decide when to stop, and else ClopperPearson.
func RateInterval(k, n int, sequential bool) Interval {
	if sequential {
		return Robbins(k, n)
	}
	return ClopperPearson(k, n)
}

// lowestRate is the rate at which k or more failures have probability Alpha/2.
func lowestRate(k, n int) float64 {
	if k <= 0 {
		return 0
	}
	return boundary(0, float64(k)/float64(n), func(p float64) bool { return binomialAtLeast(k, n, p) > Alpha/2 })
}

// Robbins is the 95% confidence sequence of a rate. It is valid at every look, so a run may stop whenever it likes.
func Robbins(k, n int) Interval { return RobbinsAt(float64(k), float64(n), Alpha) }

// RobbinsAt is Robbins at another error rate. Counts may be fractional, for trials that weigh less than one.
func RobbinsAt(k, n, alpha float64) Interval {
	if n <= 0 {
		return Interval{0, 1}
	}
	limit := math.Log(alpha) - math.Log1p(n) - logChoose(n, k)
	kept := func(p float64) bool { return logKernel(k, n, p) > limit }
	in := Interval{0, 1}
	if k > 0 {
		in.Low = boundary(0, k/n, kept)
	}
	if k < n {
		in.High = boundary(1, k/n, kept)
	}
	return in
}

// Newcombe is the 95% interval of the first rate minus the second. It describes a difference; Fisher decides.
func Newcombe(k1, n1, k2, n2 int) Interval {
	if n1 <= 0 || n2 <= 0 {
		return Interval{-1, 1}
	}
	p1, p2 := float64(k1)/float64(n1), float64(k2)/float64(n2)
	return difference(p1, wilson(p1, float64(n1)), p2, wilson(p2, float64(n2)))
}

// RobbinsDifference describes the first rate minus the second where a run may stop at any look.
// It joins two Robbins intervals as Newcombe joins two of Wilson's.
func RobbinsDifference(k1, n1, k2, n2 int) Interval {
	if n1 <= 0 || n2 <= 0 {
		return Interval{-1, 1}
	}
	return difference(float64(k1)/float64(n1), Robbins(k1, n1), float64(k2)/float64(n2), Robbins(k2, n2))
}

func difference(p1 float64, in1 Interval, p2 float64, in2 Interval) Interval {
	return Interval{
		Low:  max(-1, p1-p2-math.Hypot(p1-in1.Low, in2.High-p2)),
		High: min(1, p1-p2+math.Hypot(in1.High-p1, p2-in2.Low)),
	}
}

func wilson(p, n float64) Interval {
	z := distuv.UnitNormal.Quantile(1 - Alpha/2)
	centre := p + z*z/(2*n)
	spread := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return Interval{(centre - spread) / (1 + z*z/n), (centre + spread) / (1 + z*z/n)}
}

// TrialsToExclude is how many clean trials exclude a rate, one-sided at 95%. A rate of 0 gives math.MaxInt32.
func TrialsToExclude(rate float64) int {
	if rate <= 0 {
		return math.MaxInt32
	}
	return int(max(1, min(math.MaxInt32, math.Ceil(math.Log(Alpha)/math.Log1p(-min(rate, 1))))))
}

// TrialsToBound is how many clean trials bring the upper end of Robbins' interval under a rate.
func TrialsToBound(rate float64) int {
	return sort.Search(math.MaxInt32, func(n int) bool {
		return float64(n)*math.Log1p(-rate)+math.Log1p(float64(n)) < math.Log(Alpha)
	})
}

// boundary finds where kept turns true between out, where it is false, and in, where it is true.
func boundary(out, in float64, kept func(float64) bool) float64 {
	for range 60 {
		if mid := (out + in) / 2; kept(mid) {
			in = mid
		} else {
			out = mid
		}
	}
	return out
}
