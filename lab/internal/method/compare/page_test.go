package compare

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/stats"
)

func TestTheHeadsBoundIsRoundedUpAndStaysUnderItsLimit(t *testing.T) {
	for trials, want := range map[int]string{20: "26.1%", 158: "4.98%", 200: "4.1%"} {
		assert.Equal(t, want, headBound(Contrast{HeadHigh: stats.Robbins(0, trials).High, FixedBelow: 0.05}))
	}
}
