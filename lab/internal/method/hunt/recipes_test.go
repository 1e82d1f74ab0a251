package hunt

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestTheLatestRecipeIsTheNewestHuntsAndACopyLeadsBackToItsFinding(t *testing.T) {
	results, started := t.TempDir(), time.Unix(1e9, 0)
	add := func(kind store.Kind, findings ...Finding) string {
		started = started.Add(time.Hour)
		run, err := store.Create(results, string(kind), store.Manifest{Kind: kind, Started: started})
		require.NoError(t, err)
		require.NoError(t, store.WriteFile(filepath.Join(run.Dir(), File), Hunt{Format: store.Format, Findings: findings}))
		for _, f := range findings {
			require.NoError(t, os.WriteFile(filepath.Join(run.Dir(), f.Recipe), []byte(f.Cause), 0o644))
		}
		require.NoError(t, run.Close(store.Finished))
		return run.Dir()
	}
	_, err := LatestRecipe(results)
	assert.True(t, fault.IsInput(err), err)

	dir := add(store.KindHunt, Finding{Recipe: "recipe-2.yaml", Cause: "soonest", Confirmed: true}, Finding{Recipe: "recipe.yaml", Cause: "later", Confirmed: true})
	add(store.KindCompare)
	latest, err := LatestRecipe(results)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "recipe-2.yaml"), latest)

	add(store.KindHunt)
	_, err = LatestRecipe(results)
	require.ErrorContains(t, err, "has no recipe")

	copied := filepath.Join(t.TempDir(), "mine.yaml")
	require.NoError(t, os.WriteFile(copied, []byte("later"), 0o644))
	assert.Equal(t, "later", FindingBehind(copied, results).Cause)
	require.NoError(t, os.WriteFile(copied, []byte("edited"), 0o644))
	assert.Nil(t, FindingBehind(copied, results))
}
