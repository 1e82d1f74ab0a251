package gate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A trial takes as long as its window, and a container is started and removed in containerMS.
const (
	smallSweep  = 4
	trialMS     = 100.0
	containerMS = 700.0
)

// redWithin runs a night of a small sweep as method sweep spends its budget, which is so many first nights.
// The first cells change, and a night counts only if one of those is red.
func (w world) redWithin(firstNights float64, changed int, after build) bool {
	before := build{medianMS: trialMS}
	budget := firstNights * smallSweep * (containerMS + screenTrials*trialMS)
	builds := slices.Concat(slices.Repeat([]build{after}, changed), slices.Repeat([]build{before}, smallSweep-changed))
	blockMS := 0.0
	for _, b := range builds {
		blockMS += screenBlock * b.medianMS
	}
	blocks := min(screenTrials/screenBlock, int((budget*2/3-smallSweep*containerMS)/blockMS))
	budget -= smallSweep*containerMS + float64(blocks)*blockMS

	accepted, tonight := w.night(), w.night()
	cells := make([]*Cell, smallSweep)
	for i := range cells {
		cells[i] = &Cell{
			ID: fmt.Sprint(i), Stored: accept(w.container(before, accepted[i], screenTrials/screenBlock, screenBlock)),
			Tonight: w.container(builds[i], tonight[i], blocks, screenBlock),
		}
	}
	for {
		suspects := Judge(CurrentRule, cells, Size{Measures: measuresPerCell * smallSweep, Shards: 1})
		if slices.ContainsFunc(suspects, func(s Suspect) bool { return s.Red() && slices.Index(cells, s.Cell) < changed }) {
			return true
		}
		next := Next(suspects)
		if len(next) == 0 || budget <= 0 {
			return false
		}
		for _, s := range next {
			i, each := slices.Index(cells, s.Cell), s.RoundSize(screenTrials)
			if budget -= 2*containerMS + float64(each)*(builds[i].medianMS+trialMS); budget >= 0 {
				s.Cell.Rounds = append(s.Cell.Rounds, Round{w.container(builds[i], tonight[i], 1, each), w.container(before, tonight[i], 1, each)})
			}
		}
	}
}

func TestASmallSweepIsRedWithinItsBudget(t *testing.T) {
	t.Parallel()
	const nights = 1000
	for _, c := range []struct {
		name               string
		changed            int
		after              build
		firstNights, least float64
	}{
		{"every median doubles", smallSweep, build{medianMS: 2 * trialMS}, 5, 0.99},
		{"every median doubles", smallSweep, build{medianMS: 2 * trialMS}, 3, 0.9},
		{"one rate from 0% to 50%", 1, build{medianMS: trialMS, rate: 0.5}, 5, 0.99},
		{"one rate from 0% to 50%", 1, build{medianMS: trialMS, rate: 0.5}, 3, 0.9},
	} {
		w, red := world{rand.New(rand.NewPCG(7, 0)), latencyNoise}, 0
		for range nights {
			if w.redWithin(c.firstNights, c.changed, c.after) {
				red++
			}
		}
		t.Logf("%s: red within %g first nights on %d of %d nights", c.name, c.firstNights, red, nights)
		assert.GreaterOrEqual(t, float64(red)/nights, c.least, c.name)
	}
}
