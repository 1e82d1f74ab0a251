package run

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/store"
)

func sentenceOf(cells ...summary.Cell) string {
	return findingOf(cells, false).Text
}

func madeUpCell(c condition.Condition, blocks ...store.Score) summary.Cell {
	failures, trials := 0, 0
	for _, block := range blocks {
		failures, trials = failures+block.Failures, trials+block.Trials
	}
	return summary.Cell{Arm: "arm", Condition: c, Blocks: blocks, Counts: summary.Count(failures, trials, false)}
}

func TestTheFindingSeldomTakesChanceForAnEffect(t *testing.T) {
	conditions, err := condition.Expand([]condition.Matrix{{condition.Tmux: {"3.3a", "3.7c"}, condition.CPUs: {"none", "0.5"}, condition.Load: {"0", "2", "4"}}})
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(3, 4))
	const runs = 300
	claims := 0
	for range runs {
		var cells []summary.Cell
		for _, c := range conditions {
			block := store.Score{Trials: 30}
			for range block.Trials {
				block.Failures += random.IntN(2)
			}
			cells = append(cells, madeUpCell(c, block))
		}
		if !strings.Contains(sentenceOf(cells...), "no clear effect") {
			claims++
		}
	}
	assert.LessOrEqual(t, float64(claims)/runs, falseClaims)
}

func TestOneBadBlockIsNoEffect(t *testing.T) {
	clean, bad := store.Score{Trials: 25}, store.Score{Trials: 25, Failures: 24}
	even := store.Score{Trials: 25, Failures: 6}
	idle, loaded := madeUpCell(nil, clean, clean, clean, clean), condition.Condition{condition.Load: "4"}
	assert.Contains(t, sentenceOf(idle, madeUpCell(loaded, clean, bad, clean, clean)), "no clear effect")
	assert.Contains(t, sentenceOf(idle, madeUpCell(loaded, even, even, even, even)), "failed 24/100 with load=4 and 0/100 without")
}
