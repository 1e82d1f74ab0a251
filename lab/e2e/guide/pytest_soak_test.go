//go:build soak

package guide_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

func TestTheGuideTakesAPytestTestToAVerdict(t *testing.T) {
	followGuide(t, "A pytest test", []guideStep{
		{"run", []int{1}, func(t *testing.T, run guideResult) {
			cell := run.Cells[0]
			assert.Equal(t, []string{"test_workers.test_restart_runs_the_new_program"}, guideFailedTests(cell))
			assert.Len(t, cell.Tests, 2)
			assert.Positive(t, cell.Masked)
			assert.True(t, slices.ContainsFunc(cell.Tests, func(test summary.Test) bool { return test.Masked == cell.Masked }))
		}},
		{"hunt", []int{1}, guideFindsARace},
		{"compare", []int{0}, guideSaysFixed},
	})
}
