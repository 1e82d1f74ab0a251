//go:build soak

package sweep_test

import (
	"cmp"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

const smallMatrix = `trials: 100
scenarios:
  - {scenario: kill-server-window, arms: naive, plain: true, matrix: {load: [0, 1]}}
  - {name: unit, command: ./test.sh, expect: any}
`

func TestTenSweepsStayGreenAndAPlantedRegressionIsRed(t *testing.T) {
	n := newNightly(t, smallMatrix)
	n.commitFile("test.sh", "#!/bin/sh\nexit 0\n")
	nights := []*store.Run{n.open(n.gate("sweep", "nightly.yaml").Run)}
	n.Racelab("accept", "latest").Exits(0)
	for night := 1; night <= 10; night++ {
		// A commit that changes nothing under test still makes tonight's build another than the baseline's.
		n.commitFile("notes.txt", strconv.Itoa(night))
		result := n.gate("sweep", "nightly.yaml")
		t.Logf("night %2d: exit %d, %d suspects", night, result.Exit, len(result.Sweep.Moves))
		for _, move := range result.Sweep.Moves {
			t.Logf("  %s, %s: %s after %d rounds", move.Cell, move.Measure(), move.Status, move.Rounds)
		}
		assert.Equal(t, verdict.ExitOK, result.Exit, "%+v", result.Sweep)
		nights = append(nights, n.open(result.Run))
	}
	logNoise(t, nights)

	n.commitFile("test.sh", "#!/bin/sh\n[ $((TRIAL % 10)) != 0 ]\n")
	result := n.gate("sweep", "nightly.yaml")
	assert.Equal(t, verdict.ExitBroken, result.Exit)
	require.NotEmpty(t, result.Sweep.Regressions())
	move := result.Sweep.Regressions()[0]
	t.Logf("planted 10%%: exit %d in %s: %s", result.Exit, filepath.Base(result.Run), move)
	assert.Equal(t, "unit/command/plain failure rate", move.Cell+" "+move.Measure())
}

// logNoise prints how far each measure strays between nights and between the blocks of one night, beyond
// what chance explains, on the scales of the gate's simulation.
func logNoise(t *testing.T, nights []*store.Run) {
	for _, cell := range nights[0].Cells {
		var all gate.Sample
		wholes, blocks := make([]gate.Sample, len(nights)), make([][]gate.Sample, len(nights))
		for i, night := range nights {
			blocks[i] = blocksOf(t, night, cell.ID)
			for _, block := range blocks[i] {
				wholes[i].Add(block)
				all.Add(block)
			}
		}
		for _, name := range append([]string{""}, slices.Sorted(maps.Keys(all.Latency))...) {
			measure := gate.Measure{Latency: name}
			var withinNights float64
			for _, night := range blocks {
				withinNights += excessVariance(night, measure) / float64(len(nights))
			}
			t.Logf("%s, %s (%.3g): nights %.2f, blocks %.2f", cell.ID, cmp.Or(name, "rate"), all.Value(measure),
				math.Sqrt(max(0, excessVariance(wholes, measure))), math.Sqrt(max(0, withinNights)))
		}
	}
}

func blocksOf(t *testing.T, run *store.Run, id string) []gate.Sample {
	var tally experiment.Tally
	require.NoError(t, run.Trials(func(trial store.Trial) error {
		trial.Round = trial.Block
		tally.Add(trial)
		return nil
	}))
	return lo.Map(tally.Cell(id).Rounds, func(block experiment.RoundTally, _ int) gate.Sample {
		return gate.Sample{Trials: block.Trials, Failures: block.Failures, Latency: block.Latencies}
	})
}

// excessVariance is that of a rate's log odds, less the binomial part, or that of a median's
// logarithm, which keeps the part that is chance and so errs high.
func excessVariance(samples []gate.Sample, measure gate.Measure) float64 {
	var values []float64
	for _, s := range samples {
		if measure == gate.Rate {
			values = append(values, s.Value(measure))
		} else if s.Count(measure) > 0 {
			values = append(values, math.Log(s.Value(measure)))
		}
	}
	var mean, variance float64
	for _, value := range values {
		mean += value / float64(len(values))
	}
	for _, value := range values {
		variance += (value - mean) * (value - mean) / float64(max(1, len(values)-1))
	}
	if measure != gate.Rate {
		return variance
	}
	spread := mean * (1 - mean)
	if spread < 1e-9 {
		return 0
	}
	return (variance - spread/float64(samples[0].Trials)) / (spread * spread)
}
