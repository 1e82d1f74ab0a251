package sweep

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

func TestAFailedSetupStandsOnlyForCellsWithItsVariables(t *testing.T) {
	for setup, images := range map[string]int{"": 1, "setup: make,": 2} {
		written, err := scenario.Parse("race.yaml", []byte("{command: x, "+setup+" vary: {CFLAGS: [-O0, -O2], MODE: [a, b]}}"))
		require.NoError(t, err)
		cells, err := plan.Cells(&plan.Subject{Scenario: written})
		require.NoError(t, err)
		assert.Len(t, lo.UniqBy(cells, imageKey), images)
	}
}
