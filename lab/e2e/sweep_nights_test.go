//go:build soak

package e2e_test

import (
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/gate"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/verdict"
)

const smallMatrix = `trials: 100
scenarios:
  - {scenario: kill-server-window, arms: naive, plain: true, matrix: {load: [0, 1]}}
  - {scenario: single-processor-supervisor, arms: naive, plain: true, matrix: {gomaxprocs: 2}}
  - {name: unit, command: ./test.sh, expect: any}
`

func TestTenSweepsStayGreenAndAPlantedRegressionIsRed(t *testing.T) {
	n := newNightly(t, smallMatrix)
	n.commit("test.sh", "#!/bin/sh\nexit 0\n")
	nights := []*record.Run{n.open(n.gate("sweep", "nightly.yaml").Run)}
	n.tool(labtest.Racelab(t), "accept", "latest")
	for night := 1; night <= 10; night++ {
		// A commit that changes nothing under test still makes tonight's build another than the baseline's.
		n.commit("notes.txt", strconv.Itoa(night))
		result := n.gate("sweep", "nightly.yaml")
		t.Logf("night %2d: exit %d, %d suspects, %d red", night, result.Exit, len(result.Sweep.Moves), len(result.Sweep.Regressions()))
		assert.Equal(t, verdict.ExitHeld, result.Exit, "%+v", result.Sweep)
		nights = append(nights, n.open(result.Run))
	}
	logNoise(t, nights)

	n.commit("test.sh", "#!/bin/sh\n[ $((TRIAL % 10)) != 0 ]\n")
	result := n.gate("sweep", "nightly.yaml")
	assert.Equal(t, verdict.ExitBroken, result.Exit)
	require.NotEmpty(t, result.Sweep.Regressions())
	move := result.Sweep.Regressions()[0]
	t.Logf("planted 10%%: exit %d in %s: %s", result.Exit, filepath.Base(result.Run), move)
	assert.Equal(t, "unit/command/plain failure rate", move.Cell+" "+move.Measure())
}

// logNoise prints how far each cell strays between nights and between the blocks of one night, beyond
// what chance explains, on the scales of the gate's simulation.
func logNoise(t *testing.T, nights []*record.Run) {
	for _, cell := range nights[0].Cells {
		var wholes []gate.Sample
		var rateBlocks, medianBlocks float64
		for _, night := range nights {
			blocks := blocksOf(t, night, cell.ID)
			var whole gate.Sample
			for _, block := range blocks {
				whole.Add(block)
			}
			wholes = append(wholes, whole)
			rateBlocks += rateVariance(blocks) / float64(len(nights))
			medianBlocks += medianVariance(blocks) / float64(len(nights))
		}
		sd := func(variance float64) float64 { return math.Sqrt(max(0, variance)) }
		t.Logf("%s: log odds: nights %.2f, blocks %.2f; log median: nights %.2f, blocks %.2f",
			cell.ID, sd(rateVariance(wholes)), sd(rateBlocks), sd(medianVariance(wholes)), sd(medianBlocks))
	}
}

func blocksOf(t *testing.T, run *record.Run, id string) []gate.Sample {
	blocks := map[int]gate.Sample{}
	require.NoError(t, run.Trials(func(trial record.Trial) error {
		if trial.Cell == id && trial.Status != record.Error {
			one := gate.Sample{Trials: 1, Latency: map[string][]float64{"trial": {trial.MS}}}
			if trial.Status == record.Fail {
				one.Failures = 1
			}
			block := blocks[trial.Block]
			block.Add(one)
			blocks[trial.Block] = block
		}
		return nil
	}))
	return slices.Collect(maps.Values(blocks))
}

func meanAndVariance(samples []gate.Sample, value func(gate.Sample) float64) (mean, variance float64) {
	for _, s := range samples {
		mean += value(s) / float64(len(samples))
	}
	for _, s := range samples {
		variance += (value(s) - mean) * (value(s) - mean) / float64(len(samples)-1)
	}
	return mean, variance
}

// rateVariance is that of the log odds, less the binomial part.
func rateVariance(samples []gate.Sample) float64 {
	rate, variance := meanAndVariance(samples, func(s gate.Sample) float64 { return s.Value(gate.Rate) })
	spread := rate * (1 - rate)
	if spread < 1e-9 {
		return 0
	}
	return (variance - spread/float64(samples[0].Trials)) / (spread * spread)
}

// medianVariance is that of the median's logarithm. It keeps the part that is chance, and so errs high.
func medianVariance(samples []gate.Sample) float64 {
	_, variance := meanAndVariance(samples, func(s gate.Sample) float64 { return math.Log(s.Value("trial")) })
	return variance
}
