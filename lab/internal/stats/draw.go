package stats

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"
)

// DrawRate gives a simulated container its own rate: beta-distributed around the mean, so that two of its
// trials have the given correlation.
func DrawRate(random rand.Source, mean, correlation float64) float64 {
	if correlation <= 0 || mean <= 0 || mean >= 1 {
		return mean
	}
	weight := 1/correlation - 1
	return distuv.Beta{Alpha: mean * weight, Beta: (1 - mean) * weight, Src: random}.Rand()
}
