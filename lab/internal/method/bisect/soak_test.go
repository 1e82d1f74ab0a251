//go:build soak

package bisect_test

import "testing"

// TestFigures prints the simulated figures of docs/methods.md.
func TestFigures(t *testing.T) {
	const runs = 1000
	checkFindsTheCommit(t, runs)
	checkNoChange(t, runs, 0.02, 0.3)
	simulate(t, 0, 1, 0, runs)
	simulate(t, 0, 0.05, 0, runs)
	simulate(t, 0.3, 0.5, 0, runs)
}
