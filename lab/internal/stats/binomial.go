package stats

import "math"

// negligible is the share of a sum under which the remaining terms of a tail are dropped.
const negligible = 1e-17

// logBeta is the logarithm of the beta function: the evidence of a-1 failures and b-1 passes under a uniform prior.
func logBeta(a, b float64) float64 { return logGamma(a) + logGamma(b) - logGamma(a+b) }

func logGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

func logChoose(n, k float64) float64 { return logGamma(n+1) - logGamma(k+1) - logGamma(n-k+1) }

// logKernel is log(p^k (1-p)^(n-k)), with 0^0 = 1.
func logKernel(k, n, p float64) float64 {
	sum := 0.0
	if k > 0 {
		sum += k * math.Log(p)
	}
	if k < n {
		sum += (n - k) * math.Log1p(-p)
	}
	return sum
}

// binomialAtLeast is P(X >= k) for k >= np. It sums the tail, since gonum's incomplete beta
// function stops after a fixed number of terms, too few for millions of trials.
func binomialAtLeast(k, n int, p float64) float64 {
	term := math.Exp(logChoose(float64(n), float64(k)) + logKernel(float64(k), float64(n), p))
	sum := 0.0
	for i := k; i <= n && term > sum*negligible; i++ {
		sum += term
		term *= float64(n-i) / float64(i+1) * p / (1 - p)
	}
	return sum
}
