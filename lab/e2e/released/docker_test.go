package released_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/store"
)

// withEngine gives a copy of one stored folder to a test that runs trials.
func withEngine(t *testing.T, folder string) *user.Workspace {
	t.Helper()
	w := user.Project(t, nil)
	require.NoError(t, os.CopyFS(w.Dir, os.DirFS(filepath.Join(stored, folder))))
	return w
}

type count struct{ Failures, Trials int }

func TestTheBundleRepeats(t *testing.T) {
	w := withEngine(t, ".")
	var repeated struct {
		Cells  []count
		Repeat struct{ Cells []struct{ Agrees bool } }
	}
	w.Racelab("run", "bundle", "--env", "TOKEN=another-token", "--json").Exits(1).Decode(&repeated)
	assert.Equal(t, []count{{5, 10}}, repeated.Cells)
	require.Len(t, repeated.Repeat.Cells, 1)
	assert.True(t, repeated.Repeat.Cells[0].Agrees)
}

func TestTheRecipeStillFails(t *testing.T) {
	var ran struct{ Cells []count }
	withEngine(t, "hunted").Racelab("run", withStoredFiles(t).Path(recipe), "-n", "2", "--json").Exits(1).Decode(&ran)
	assert.Equal(t, []count{{2, 2}}, ran.Cells)
}

func withoutLatencies(t *testing.T, baseline string) string {
	t.Helper()
	var fields map[string]json.RawMessage
	var cells []map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(baseline), &fields))
	require.NoError(t, json.Unmarshal(fields["cells"], &cells))
	for _, cell := range cells {
		delete(cell, "latency")
	}
	fields["cells"] = lo.Must(json.Marshal(cells))
	return string(lo.Must(json.Marshal(fields)))
}

func TestASweepStillMatchesTheBaseline(t *testing.T) {
	var swept struct {
		Cells []count
		Sweep struct{ Notices []struct{ Kind, Text string } }
	}
	w := withEngine(t, "project")
	// The stored times are another machine's, and the verdict must not depend on this one's speed.
	w.Write("nightly.baseline.json", withoutLatencies(t, w.Read("nightly.baseline.json")))
	ended := w.Racelab("sweep", "nightly.yaml", "--json")
	ended.Decode(&swept)
	assert.Equal(t, []count{{0, 5}, {1, 5}, {3, 5}, {0, 5}}, swept.Cells)
	// The baseline is from one kind of host, and on any other the gate is inconclusive for that alone.
	exit := 0
	var kinds []string
	for _, notice := range swept.Sweep.Notices {
		kinds = append(kinds, notice.Kind)
		if notice.Kind == "other-host" {
			exit = 3
		}
	}
	assert.Contains(t, kinds, "old-baseline")
	assert.NotContains(t, kinds, "changed-scenario")
	assert.NotContains(t, kinds, "no-evidence")
	ended.Exits(exit)

	dir, err := store.Find(w.Path("results"), "latest")
	require.NoError(t, err)
	night, err := store.Open(dir)
	require.NoError(t, err)
	for _, subject := range night.Manifest.Subjects {
		assert.False(t, subject.LikeCI, subject.ID)
		assert.Empty(t, subject.Lang, "%s runs as the baseline did", subject.ID)
	}
}
