package measure

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/store"
)

func failingFrom(margin time.Duration) Probe {
	return func(length time.Duration, trials int) store.Score {
		if length >= margin {
			return store.Score{Trials: trials, Failures: trials}
		}
		return store.Score{Trials: trials}
	}
}

func TestAMarginIsFoundWithinItsPrecision(t *testing.T) {
	for _, want := range []time.Duration{2 * time.Millisecond, 37 * time.Millisecond, 499 * time.Millisecond, 5 * time.Second} {
		margin, curve := Margin(6*time.Second, failingFrom(want))
		assert.GreaterOrEqual(t, margin, want)
		assert.LessOrEqual(t, float64(margin), Precision*float64(want))
		assert.Less(t, len(curve), 10)
	}
}

func TestAMarginThatThereWasNoTimeForIsNotGuessed(t *testing.T) {
	margin, _ := Margin(time.Second, func(time.Duration, int) store.Score { return store.Score{} })
	assert.Zero(t, margin)
}
