package recheck

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
)

func TestTimeoutsInTheHeadCastDoubtOnlyWhereTheBaseUsuallyHangs(t *testing.T) {
	for timedOut, want := range map[int]Outcome{0: Gone, 1: Gone, 25: Unsure, 100: Unsure} {
		var base experiment.CellTally
		base.Failures, base.TimedOut = 100, timedOut
		assert.Equal(t, want, judge(&hunt.Hunt{Timeouts: []hunt.Timeout{{}}}, FailureOf(&base), nil).Outcome, timedOut)
	}
}
