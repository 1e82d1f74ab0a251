package trial

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestOnlyAQuickTrialDropsTheRaceDetectorsSleepAndTheUsersOptionsComeLast(t *testing.T) {
	for want, skipping := range map[string]*wire.Skipping{"halt_on_error=1": nil, "atexit_sleep_ms=0 halt_on_error=1": {}} {
		b, a := block{Block: &wire.Block{Skipping: skipping}, lab: new(lab)}, attempt{env: environment{"GORACE=halt_on_error=1"}}
		_, err := b.beginHolds(&a, new(wire.Trial))
		require.NoError(t, err)
		got, _ := a.environment().get("GORACE")
		assert.Equal(t, want, got)
	}
}
