package sweep_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
)

const recipe = "format: 1\nname: command\nhold: call=write,for=200ms\ntrials: 6\nexpect: fails\ncommand: [./test.sh]\n"

func (w *world) addRecipes(paths ...string) {
	for _, path := range paths {
		require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(w.t, os.WriteFile(path, []byte(recipe), 0o644))
	}
}

func TestAFolderOfRecipesGuardsFixedRacesWithoutABaseline(t *testing.T) {
	w := newWorld(t)
	w.addRecipes("races/login.yaml", "races/queue/recipe.yml", "races/.old/x.yaml", "races/fix.patch")
	w.write("format: 1\ntrials: 50\nmatrix: {load: [1, 2]}\nscenarios: [{recipes: races}]\n")
	fixed := w.sweep()
	assert.Equal(t, verdict.ExitOK, fixed.Exit)
	assert.Equal(t, 12, trialsOf(fixed.Cells))
	assert.Equal(t, "Green: every expectation was met. 2 recipes fired and passed.", report.PageOf(fixed).Finding)
	_, _, err := sweep.Accept(fixed, baselineFile, false)
	require.ErrorContains(t, err, "need no baseline")

	for want, c := range map[string]struct {
		behaviour
		exit int
	}{
		"^Red: a fixed race came back: races/queue/recipe.yml failed 3/6.$":       {behaviour{failEvery: 2}, verdict.ExitBroken},
		"^Inconclusive. The recipe races/queue/recipe.yml shows nothing.* 0 of 6": {behaviour{idleHolds: true}, verdict.ExitInconclusive},
		"^Red: queue-recipe/.* was expected to pass":                              {behaviour{failEvery: 1, idleHolds: true}, verdict.ExitBroken},
	} {
		w.commit(map[string]behaviour{"queue-recipe": c.behaviour})
		result := w.sweep()
		assert.Equal(t, c.exit, result.Exit, want)
		assert.Regexp(t, want, report.PageOf(result).Finding)
	}
}

func TestRecipesComeAndGoWithoutANewBaseline(t *testing.T) {
	w := newWorld(t)
	w.addRecipes("races/a.yaml")
	w.write(twoCommands + "  - recipes: races\n")
	w.accept(w.sweep())
	require.NoError(t, os.Rename("races/a.yaml", "races/b.yaml"))
	result := w.sweep()
	assert.Equal(t, verdict.ExitOK, result.Exit)
	assert.Empty(t, sweep.Of(result).Notices)
	assert.Len(t, sweep.Of(merge(t, w.shardElsewhere(1, 2), w.shardElsewhere(2, 2))).Recipes, 1)
}

func TestAFolderWithoutRecipesIsAMistake(t *testing.T) {
	w := newWorld(t)
	w.write("format: 1\nscenarios: [{recipes: .}]\n")
	_, err := sweep.Load("nightly.yaml", t.TempDir())
	require.ErrorContains(t, err, "contains no recipe")
	w.write("format: 1\nscenarios: [{recipes: nowhere}]\n")
	_, err = sweep.Load("nightly.yaml", t.TempDir())
	require.ErrorContains(t, err, "nowhere")
	assert.True(t, fault.IsInput(err))
}
