package sweep_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

const keepOne = twoCommands + "retention: {runs: 1}\n"

// night sweeps a new commit, so that each run has an archive of its own.
func (w *world) night() *store.Run {
	w.commit(alphaFlakes)
	return w.sweep().Stored
}

func (w *world) moveTo(dir, text string) {
	require.NoError(w.t, os.MkdirAll(dir, 0o755))
	w.t.Chdir(dir)
	w.write(text)
}

func TestRetentionListsWhatItRemovesAndSparesWhatItDidNotWrite(t *testing.T) {
	w := newWorld(t)
	copied, noted, deeplyNoted, plain := w.night(), w.night(), w.night(), w.night()
	kept := filepath.Join(w.results, "KEEP")
	require.NoError(t, os.CopyFS(kept, os.DirFS(copied.Dir)))
	require.NoError(t, os.WriteFile(filepath.Join(noted.Dir, "NOTES.md"), nil, 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(deeplyNoted.Dir, store.OutputDir, "why.txt"), nil, 0o644))
	past, err := history.Load(w.results, history.Query{}, method.Judge)
	require.NoError(t, err)
	assert.Equal(t, 4, past.Runs, "a copy is no further night")

	tonight := w.night()
	pruned, err := sweep.Prune(tonight, sweep.Retention{Runs: 1})
	require.NoError(t, err)
	archive := func(run *store.Run) string { return tonight.Archives().Path(run.Manifest.Subjects[0].Files) }
	assert.Equal(t, []string{plain.Dir, copied.Dir, archive(plain)}, pruned.Removed)
	assert.Equal(t, []string{
		deeplyNoted.Dir + ": racelab did not write its output/why.txt", noted.Dir + ": racelab did not write its NOTES.md",
	}, pruned.Spared)
	assert.DirExists(t, kept)
	for _, run := range []*store.Run{copied, noted, deeplyNoted} {
		assert.FileExists(t, archive(run))
	}
}

func TestTwoSweepFilesOfOneNameStayApart(t *testing.T) {
	w := newWorld(t)
	root, err := os.Getwd()
	require.NoError(t, err)
	w.results = filepath.Join(root, "results")
	w.moveTo(filepath.Join(root, "web"), twoCommands+"baseline: web.json\n")
	web := w.night()
	w.moveTo(filepath.Join(root, "api"), keepOne)
	first, second := w.night(), w.night()
	assert.DirExists(t, web.Dir)
	assert.NoDirExists(t, first.Dir)

	past, err := history.Load(w.results, history.Query{Cells: []string{"alpha/command/load=2"}}, method.Judge)
	require.NoError(t, err)
	require.Len(t, past.Cells, 2)
	assert.Equal(t, filepath.Base(web.Dir), past.Cells[1].Points[0].Run)
	require.ErrorContains(t, sweep.CheckLatest(second, "web.json"), web.Dir)
	require.NoError(t, sweep.CheckLatest(second, "new.json"))

	t.Chdir(filepath.Join(root, "web"))
	w.head = web.Manifest.Subjects[0].Revision.Commit
	assert.Equal(t, web.Dir, w.resume().Stored.Dir)
}

func TestRetentionGoesOnWhereResultsWereRestoredToAnotherPath(t *testing.T) {
	w := newWorld(t)
	w.write(keepOne)
	old := w.night()
	restored := filepath.Join(t.TempDir(), "checkout")
	require.NoError(t, os.CopyFS(restored, os.DirFS(".")))
	t.Chdir(restored)
	w.night()
	assert.NoDirExists(t, old.Dir)
}

func TestASweepFileIsKnownInEveryCloneOfItsRepository(t *testing.T) {
	w := newWorld(t)
	w.results = t.TempDir()
	nightIn := func(remote string) *store.Run {
		w.moveTo(t.TempDir(), keepOne)
		require.NoError(t, exec.Command("git", "init", "-q").Run())
		require.NoError(t, exec.Command("git", "remote", "add", "origin", remote).Run())
		return w.night()
	}
	ours, theirs := nightIn("git@example.test:team/api.git"), nightIn("https://example.test/team/web")
	nightIn("https://user:token@example.test/team/api")
	assert.NoDirExists(t, ours.Dir)
	assert.DirExists(t, theirs.Dir)
}

func TestARunFromTheFutureIsNotLatestAndPushesNoNightOut(t *testing.T) {
	w := newWorld(t)
	w.write(twoCommands + "retention: {runs: 2}\n")
	today := w.clock
	w.clock = today.AddDate(2, 0, 0)
	future := w.night()
	w.clock = today
	first, second := w.night(), w.night()
	runs, err := store.List(w.results)
	require.NoError(t, err)
	assert.Equal(t, []string{future.Dir, first.Dir, second.Dir}, runs)
	latest, err := store.Find(w.results, "latest")
	require.NoError(t, err)
	assert.Equal(t, second.Dir, latest)
	past, err := history.Load(w.results, history.Query{}, method.Judge)
	require.NoError(t, err)
	assert.Equal(t, 2, past.Runs)
	assert.Len(t, past.Warnings, 1)
}
