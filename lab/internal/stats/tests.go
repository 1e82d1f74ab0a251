package stats

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"
)

// table is a 2x2 table with its margins fixed, so that the first arm's failures are hypergeometric.
type table struct{ n1, n2, failures int }

func (t table) least() int { return max(0, t.failures-t.n2) }
func (t table) most() int  { return min(t.n1, t.failures) }
func (t table) mode() int  { return (t.n1 + 1) * (t.failures + 1) / (t.n1 + t.n2 + 2) }

func (t table) logProbability(k int) float64 {
	n1, n2, f := float64(t.n1), float64(t.n2), float64(t.failures)
	return logChoose(n1, float64(k)) + logChoose(n2, f-float64(k)) - logChoose(n1+n2, f)
}

// tail sums from k away from the mode, by step 1 or -1.
func (t table) tail(k, step int) float64 {
	sum := 0.0
	for ; t.least() <= k && k <= t.most(); k += step {
		term := math.Exp(t.logProbability(k))
		if term <= sum*negligible {
			break
		}
		sum += term
	}
	return sum
}

// FisherGreater is the one-sided p-value of Fisher's exact test: small when the first rate is the higher.
func FisherGreater(k1, n1, k2, n2 int) float64 {
	t := table{n1, n2, k1 + k2}
	if k1 > t.mode() {
		return min(1, t.tail(k1, 1))
	}
	return max(0, 1-t.tail(k1-1, -1))
}

// Fisher is the two-sided p-value of Fisher's exact test: the sum over tables no likelier than this one.
func Fisher(k1, n1, k2, n2 int) float64 {
	t := table{n1, n2, k1 + k2}
	const rounding = 1e-7
	limit, mode := t.logProbability(k1)+rounding, t.mode()
	if t.logProbability(mode) <= limit {
		return 1
	}
	above := mode + sort.Search(t.most()-mode+1, func(i int) bool { return t.logProbability(mode+i) <= limit })
	below := mode - sort.Search(mode-t.least()+1, func(i int) bool { return t.logProbability(mode-i) <= limit })
	return min(1, t.tail(above, 1)+t.tail(below, -1))
}

// PairP is the pair test's p-value, given the d pairs that disagreed and the b of them that one arm lost:
// (d+1) C(d,b) / 2^d, and at most 1. It is valid however often it is looked at.
func PairP(lost, disagreed int) float64 {
	b, d := float64(lost), float64(disagreed)
	return min(1, math.Exp(math.Log1p(d)+logChoose(d, b)-d*math.Ln2))
}

// Holm adjusts p-values for their number, keeping their order. Those at or under an error rate are rejected at it.
func Holm(p []float64) []float64 {
	order := lo.Range(len(p))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p[a], p[b]) })
	adjusted := make([]float64, len(p))
	highest := 0.0
	for rank, i := range order {
		highest = max(highest, min(1, float64(len(p)-rank)*p[i]))
		adjusted[i] = highest
	}
	return adjusted
}

// SignGreater is the exact one-sided p-value that an arm lost this many of the pairs that disagreed,
// where the number of pairs was fixed beforehand.
func SignGreater(lost, disagreed int) float64 {
	if 2*lost > disagreed {
		return binomialAtLeast(lost, disagreed, 0.5)
	}
	return 1 - binomialAtLeast(disagreed-lost+1, disagreed, 0.5)
}
