package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Batch is the trials of one container.
type Batch struct{ Failures, Trials int }

// rateSteps rates, evenly spaced in arcsine, stand for Jeffreys' prior: it is densest near 0 and 1.
const rateSteps = 64

// correlations are the values, with their prior, that the correlation of two trials in one container can take.
var correlations = [...]struct{ value, prior float64 }{{0.001, 0.4}, {0.03, 0.2}, {0.1, 0.2}, {0.3, 0.1}, {0.6, 0.1}}

// surface is a log likelihood for each correlation and rate.
type surface [len(correlations)][rateSteps]float64

func (s *surface) add(other *surface, sign float64) {
	for c := range s {
		floats.AddScaled(s[c][:], sign, other[c][:])
	}
}

// overRates is the log likelihood at one correlation, with the rate averaged out.
func (s *surface) overRates(correlation int) float64 {
	return floats.LogSumExp(s[correlation][:]) - math.Log(rateSteps)
}

// ChangeFinder locates the one place in a sequence where a rate changed. Its zero value is ready to use.
type ChangeFinder struct{ known map[Batch]*surface }

// likelihood is beta-binomial, so one odd container counts for less than its trials would.
func (f *ChangeFinder) likelihood(batch Batch) *surface {
	if s := f.known[batch]; s != nil {
		return s
	}
	s := new(surface)
	for c, correlation := range correlations {
		weight := 1/correlation.value - 1
		for i := range rateSteps {
			sine := math.Sin((float64(i) + 0.5) / rateSteps * math.Pi / 2)
			a, b := weight*sine*sine, weight*(1-sine*sine)
			s[c][i] = logBeta(a+float64(batch.Failures), b+float64(batch.Trials-batch.Failures)) - logBeta(a, b)
		}
	}
	if f.known == nil {
		f.known = map[Batch]*surface{}
	}
	f.known[batch] = s
	return s
}

// Posterior takes the batches at each of two or more places. Element i of its result is the probability
// that place i is the first with the new rate, and element 0 that the rate never changed. Both rates and
// the correlation are unknown and averaged out. Before any trial, no change is as likely as all changes together.
func (f *ChangeFinder) Posterior(places [][]Batch) []float64 {
	var before, after surface
	for _, batches := range places {
		for _, batch := range batches {
			after.add(f.likelihood(batch), 1)
		}
	}
	weights := make([]float64, len(places))
	weights[0] = evidence(&before, &after) + math.Log(float64(len(places)-1))
	current := evidence(&before, &after)
	for i, batches := range places[:len(places)-1] {
		for _, batch := range batches {
			before.add(f.likelihood(batch), 1)
			after.add(f.likelihood(batch), -1)
		}
		if len(batches) > 0 {
			current = evidence(&before, &after)
		}
		weights[i+1] = current
	}
	total := floats.LogSumExp(weights)
	for i, weight := range weights {
		weights[i] = math.Exp(weight - total)
	}
	return weights
}

func evidence(before, after *surface) float64 {
	var terms [len(correlations)]float64
	for c, correlation := range correlations {
		terms[c] = math.Log(correlation.prior) + before.overRates(c) + after.overRates(c)
	}
	return floats.LogSumExp(terms[:])
}
