package evidence

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// measuredCell has 20 trials, and is named ARM@LOAD.
func measuredCell(arm string, load, failures int) summary.Cell {
	return summary.Cell{
		ID: arm + "@" + strconv.Itoa(load), Arm: arm, Counts: summary.Count(failures, 20, false),
		Condition: condition.Condition{condition.Load: strconv.Itoa(load)},
	}
}

func chosen(result verdict.Result, cells ...summary.Cell) (ids []string) {
	result.Summary = &summary.Summary{Cells: cells}
	for _, shown := range castOf(choose(&result)) {
		ids = append(ids, shown.ID)
	}
	return ids
}

func TestTheControlDiffersInOneThing(t *testing.T) {
	leak := measuredCell("leak", 0, 20)
	leak.Stored.Expect = condition.Expect{Kind: condition.AtLeast, Rate: 1}
	assert.Equal(t, []string{"naive@4", "fixed@4"}, chosen(verdict.Result{},
		leak, measuredCell("fixed", 0, 0), measuredCell("naive", 0, 15), measuredCell("naive", 4, 19), measuredCell("fixed", 4, 0)))
}

func TestAComparisonShowsBothRevisionsUnderOneCondition(t *testing.T) {
	comparison := verdict.Result{Answer: &compare.Comparison{}}
	idle := []summary.Cell{measuredCell("base", 0, 0), measuredCell("head", 0, 0), measuredCell("a-break", 0, 20)}
	assert.Equal(t, []string{"base@4", "head@4"}, chosen(comparison, append(idle, measuredCell("base", 4, 18), measuredCell("head", 4, 1))...))
	assert.Equal(t, []string{"head@4", "base@4"}, chosen(comparison, append(idle, measuredCell("base", 4, 1), measuredCell("head", 4, 2))...))
}

func TestAHuntShowsEachRecipeAndThenItsControl(t *testing.T) {
	found := &hunt.Hunt{Findings: []hunt.Finding{{}, {Cell: "a@1", ControlCell: "a@0"}, {Cell: "a@1", ControlCell: "a@0"}, {Cell: "a@2", ControlCell: "a@0"}}}
	assert.Equal(t, []string{"a@1", "a@2", "a@0"}, chosen(verdict.Result{Answer: hunt.Answer{Hunt: found}}, measuredCell("a", 0, 0), measuredCell("a", 1, 19), measuredCell("a", 2, 20)))
}

func TestARareFailureGetsEnoughTrialsToShow(t *testing.T) {
	for stored, want := range map[[2]int]int{{9, 10}: 10, {900, 1000}: 200, {10, 5000}: 2500, {1, 1000}: 1000, {0, 1000}: 200} {
		assert.Equal(t, want, enoughTrials(summary.Cell{Counts: summary.Count(stored[0], stored[1], false)}))
	}
}
