package stats

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat/distuv"
)

// A wait that timed out is +Inf in every function of this file: it ranks as the slowest and is never dropped.

// Median is the middle of sorted values, or NaN when there are none.
func Median(sorted []float64) float64 { return Quantile(sorted, 0.5) }

// Quantile interpolates between the two nearest sorted values. It is NaN when there are none.
func Quantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	at := min(max(q, 0), 1) * float64(len(sorted)-1)
	low, high := sorted[int(at)], sorted[int(math.Ceil(at))]
	if low == high {
		return low
	}
	return low + (high-low)*(at-math.Floor(at))
}

// MedianInterval is the median's 95% interval from order statistics. Five values or fewer have none.
func MedianInterval(sorted []float64) (Interval, bool) { return MedianIntervalAt(sorted, Alpha, false) }

// MedianIntervalAt is MedianInterval at another error rate. A sequential one keeps every median that the pair test
// does not reject, so it is valid at every look; at 95% it needs eight values.
func MedianIntervalAt(sorted []float64, alpha float64, sequential bool) (Interval, bool) {
	n := len(sorted)
	rank := sort.Search(n/2, func(below int) bool {
		if sequential {
			return PairP(below, n) > alpha
		}
		return binomialAtLeast(n-below, n, 0.5) > alpha/2
	})
	if rank == 0 {
		return Interval{}, false
	}
	return Interval{sorted[rank-1], sorted[n-rank]}, true
}

// exactRanks is the most values, both samples together, for which the rank sum's distribution is counted out.
const exactRanks = 40

// MannWhitneyGreater is the one-sided p-value of the U test: small when a's values tend to be above b's.
// The samples need not be sorted, and may have ties.
func MannWhitneyGreater(a, b []float64) float64 {
	if len(a) == 0 || len(b) == 0 {
		return 1
	}
	all := slices.Concat(a, b)
	slices.Sort(all)
	sum := 0
	for _, value := range a {
		sum += doubleRank(all, value)
	}
	if len(all) <= exactRanks {
		return rankSumAtLeast(all, len(a), sum)
	}
	n1, n2, n := float64(len(a)), float64(len(b)), float64(len(all))
	squares := 0.0
	for _, value := range all {
		fromMean := float64(doubleRank(all, value))/2 - (n+1)/2
		squares += fromMean * fromMean
	}
	if squares == 0 {
		return 1
	}
	const continuity = 0.5
	z := (float64(sum)/2 - n1*(n+1)/2 - continuity) / math.Sqrt(n1*n2*squares/(n*(n-1)))
	return distuv.UnitNormal.CDF(-z)
}

// doubleRank is twice the value's mean rank among its ties, which is a whole number.
func doubleRank(sorted []float64, value float64) int {
	below := sort.SearchFloat64s(sorted, value)
	through := sort.Search(len(sorted), func(i int) bool { return sorted[i] > value })
	return below + 1 + through
}

// rankSumAtLeast is the share of all samples of this size whose double ranks add up to sum or more.
func rankSumAtLeast(sorted []float64, size, sum int) float64 {
	width := 2*len(sorted)*size + 1
	ways := make([][]float64, size+1)
	for i := range ways {
		ways[i] = make([]float64, width)
	}
	ways[0][0] = 1
	for _, value := range sorted {
		rank := doubleRank(sorted, value)
		for taken := size; taken > 0; taken-- {
			for s := rank; s < width; s++ {
				ways[taken][s] += ways[taken-1][s-rank]
			}
		}
	}
	var tail, total float64
	for s, count := range ways[size] {
		total += count
		if s >= sum {
			tail += count
		}
	}
	return tail / total
}
