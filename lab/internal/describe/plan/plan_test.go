package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/store"
)

func load(t *testing.T, text string) *plan.Subject {
	t.Helper()
	subject, err := plan.Load(store.Subject{Name: "race", AsRun: "format: 1\nname: race\n" + text})
	require.NoError(t, err)
	return subject
}

func TestCellsAreEveryArmUnderEveryCondition(t *testing.T) {
	cells, err := plan.Cells(load(t, `
trials: 7
matrix: {cpus: [.50], load: [0, 4]}
arms:
  naive: {expect: fails, steps: [{run: "false"}]}
  fixed: {steps: [{run: "true"}]}
`))
	require.NoError(t, err)
	var got []string
	for _, cell := range cells {
		got = append(got, fmt.Sprintln(cell.ID, cell.Planned, cell.Expect.Kind))
	}
	assert.Equal(t, []string{
		"race/naive/cpus=0.5,load=0 7 fails\n", "race/naive/cpus=0.5,load=4 7 fails\n",
		"race/fixed/cpus=0.5,load=0 7 passes\n", "race/fixed/cpus=0.5,load=4 7 passes\n",
	}, got)

	renamed := cells[0].As("base").InStage("search")
	assert.Equal(t, "race/base/cpus=0.5,load=0#search", renamed.ID)
	assert.Equal(t, "naive", renamed.StepsFrom)
	assert.Equal(t, "naive", cells[0].Arm)
}

func TestAConditionOverridesTheScenariosEnvironment(t *testing.T) {
	t.Setenv("PASSED_ON", "from the host")
	cells, err := plan.Cells(load(t, `
env: {SHELL: bash}
private_env: [PASSED_ON, GIVEN=1]
matrix: {gomaxprocs: 2, vary: {SHELL: [dash]}}
command: [x]
`))
	require.NoError(t, err)
	setup, err := cells[0].Setup()
	require.NoError(t, err)
	assert.Equal(t, []string{"SHELL=bash", "PASSED_ON=from the host", "GIVEN=1", "GOMAXPROCS=2", "SHELL=dash"}, setup.Env)
}

func TestAVariableThatIsNotSetIsNamed(t *testing.T) {
	_, err := load(t, "private_env: [RACELAB_NEVER_SET]\ncommand: [x]\n").Env()
	require.ErrorContains(t, err, "--env RACELAB_NEVER_SET=VALUE")
}

// seeded draws from fixed seeds, so that a property cannot fail one run and pass the next.
func seeded[T any](generator *rapid.Generator[T], check func(T)) {
	for seed := range 200 {
		check(generator.Example(seed))
	}
}

func cellsPlanning(trials []int) []*plan.Cell {
	var cells []*plan.Cell
	for i, planned := range trials {
		cells = append(cells, &plan.Cell{Cell: store.Cell{ID: fmt.Sprint(i), Planned: planned}})
	}
	return cells
}

func TestBlocksHaveExactlyTheTrialsThatAreLeft(t *testing.T) {
	seeded(rapid.SliceOfN(rapid.IntRange(1, 5000), 1, 20), func(trials []int) {
		cells := cellsPlanning(trials)
		done := map[string]int{"0": trials[0] / 2}
		total := map[string]int{"0": done["0"]}
		for _, block := range plan.Blocks(cells, done, 1) {
			assert.Positive(t, block.Count)
			total[block.Cell.ID] += block.Count
		}
		for _, cell := range cells {
			assert.Equal(t, cell.Planned, total[cell.ID])
		}
	})
}

func TestNoCellGetsMoreThanOneBlockAheadOfAnother(t *testing.T) {
	seeded(rapid.IntRange(2, 1000), func(trials int) {
		cells := cellsPlanning([]int{trials, trials, trials, trials})
		blocks := plan.Blocks(cells, nil, uint64(trials))
		require.GreaterOrEqual(t, len(blocks), 2*len(cells))
		seen := map[*plan.Cell]int{}
		for i, block := range blocks {
			assert.Equal(t, i/len(cells), seen[block.Cell])
			seen[block.Cell]++
		}
	})
}

func TestACellWithFewerTrialsThanPassesGetsOneBlock(t *testing.T) {
	cells := cellsPlanning([]int{40, 2, 4, 8})
	counts := map[string][]int{}
	for _, block := range plan.Blocks(cells, nil, 1) {
		counts[block.Cell.ID] = append(counts[block.Cell.ID], block.Count)
	}
	assert.Equal(t, map[string][]int{"0": slices.Repeat([]int{5}, 8), "1": {2}, "2": {4}, "3": slices.Repeat([]int{1}, 8)}, counts)
}

func TestTheSeedAloneDecidesTheOrder(t *testing.T) {
	cells := cellsPlanning([]int{50, 50, 50, 50, 50})
	first := plan.Blocks(cells, nil, 7)
	assert.Equal(t, first, plan.Blocks(cells, nil, 7))
	assert.NotEqual(t, first, plan.Blocks(cells, nil, 8))
}
