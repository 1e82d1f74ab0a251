//go:build soak

package compare_test

import "testing"

// TestFigures prints the simulated figures of docs/methods.md.
func TestFigures(t *testing.T) {
	const runs = 2000
	checkEqualRates(t, runs, 0.01, 0.05, 0.2, 0.5)
	checkHalfFixes(t, runs)
	checkFixes(t, runs)
	for _, r := range []rates{{0.3, 0.3}, {0, 0.05}, {0, 0.2}} {
		caughtShare(t, r.base, r.head, runs)
	}
	for _, correlation := range []float64{0, 0.3} {
		for _, r := range []rates{{0.05, 0}, {0.5, 0.25}, {0, 0.05}, {0.01, 0.05}, {0.1, 0.3}} {
			simulate(t, world{conditions: []rates{r}, correlation: correlation}, runs)
		}
	}
}
