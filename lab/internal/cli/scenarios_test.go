package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
)

func TestListRefusesWhatADryRunDoes(t *testing.T) {
	inProject(t, map[string]string{
		"good.yaml": "vary: {DELAY: [5ms]}\nsteps:\n  - pause: ${DELAY}\n",
		"typo.yaml": "vary: {DELAY: [5ms]}\nsteps:\n  - pause: ${DELY}\n",
		"unit.yaml": "vary: {DELAY: [5]}\nsteps:\n  - pause: ${DELAY}\n",
	})
	_, err := invoke(t, "list good.yaml")
	require.NoError(t, err)
	for _, file := range []string{"typo.yaml", "unit.yaml"} {
		_, want := invoke(t, "run --dry-run "+file)
		require.Error(t, want)
		_, err := invoke(t, "list good.yaml "+file)
		require.EqualError(t, err, want.Error())
		assert.True(t, fault.IsInput(err))
	}
}
