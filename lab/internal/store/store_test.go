package store_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

func runWithTrials(t testing.TB, results string, count int) *store.Writer {
	t.Helper()
	w, err := store.Create(results, "a race/1", store.Manifest{Kind: store.KindRun})
	require.NoError(t, err)
	require.NoError(t, w.Cell(store.Cell{ID: "c"}))
	for n := range count {
		require.NoError(t, w.Trial(store.Trial{Cell: "c", Number: n + 1, Status: store.Pass}))
	}
	return w
}

func trialNumbers(dir string) ([]int, *store.Run, error) {
	run, err := store.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	var numbers []int
	err = run.Trials(func(trial store.Trial) error {
		numbers = append(numbers, trial.Number)
		return nil
	})
	return numbers, run, err
}

func appendText(t *testing.T, path, text string) {
	t.Helper()
	old, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(old, text...), 0o644))
}

func TestALiveRunCanBeReadButNotResumed(t *testing.T) {
	w := runWithTrials(t, t.TempDir(), 2)
	numbers, run, err := trialNumbers(w.Dir())
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2}, numbers)
	assert.True(t, run.Live())
	_, err = store.Resume(w.Dir())
	require.ErrorContains(t, err, "still writing")

	require.NoError(t, w.Close(store.Finished))
	assert.False(t, run.Live())
}

func TestAHalfWrittenLastLineIsLeftOutAndResumeWritesOverIt(t *testing.T) {
	w := runWithTrials(t, t.TempDir(), 2)
	require.NoError(t, w.Close(store.Interrupted))
	appendText(t, filepath.Join(w.Dir(), store.TrialsFile), `{"format":1,"cell":"c","tri`)

	numbers, run, err := trialNumbers(w.Dir())
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2}, numbers)
	assert.Len(t, run.Warnings, 1)

	w, err = store.Resume(w.Dir())
	require.NoError(t, err)
	require.NoError(t, w.Cell(store.Cell{ID: "c"}))
	require.NoError(t, w.Trial(store.Trial{Cell: "c", Number: 3, Status: store.Fail}))
	require.NoError(t, w.Close(store.Finished))
	numbers, run, err = trialNumbers(w.Dir())
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3}, numbers)
	assert.Empty(t, run.Warnings)
	assert.Len(t, run.Cells, 1)
}

func TestDamageInsideARunIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"{oops\n":                             "trials.jsonl:2 is damaged",
		`{"cell":"x","status":"pass"}` + "\n": `a trial of "x"`,
		`{"cell":"c","status":"meh"}` + "\n":  `the status "meh"`,
	} {
		w := runWithTrials(t, t.TempDir(), 1)
		require.NoError(t, w.Close(store.Finished))
		appendText(t, filepath.Join(w.Dir(), store.TrialsFile), line)
		_, _, err := trialNumbers(w.Dir())
		require.ErrorContains(t, err, want)
		assert.True(t, fault.IsInput(err))
	}
}

func TestANewerFormatIsRefusedWithTheRemedy(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, store.ManifestFile), []byte(`{"format":2,"kind":[]}`), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, store.CellsFile), []byte("[]\n"), 0o644))
	_, err := store.Open(dir)
	require.ErrorContains(t, err, "has format 2, and this racelab reads up to format 1; upgrade racelab")
}

func TestRunsOfTheSameSecondGetADirectoryEachAndLatestIsTheLast(t *testing.T) {
	results := t.TempDir()
	second := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	var dirs []string
	for i, name := range []string{"z", "z", "a"} {
		w, err := store.Create(results, name, store.Manifest{Started: second.Add(time.Duration(i))})
		require.NoError(t, err)
		require.NoError(t, w.Close(store.Finished))
		dirs = append(dirs, filepath.Base(w.Dir()))
	}
	assert.Equal(t, []string{"20260102-030405-z", "20260102-030405-z-2", "20260102-030405-a"}, dirs)
	latest, err := store.Find(results, "latest")
	require.NoError(t, err)
	assert.Equal(t, dirs[2], filepath.Base(latest))
}

func TestOutputNamesCannotLeaveTheRun(t *testing.T) {
	results := t.TempDir()
	w := runWithTrials(t, results, 0)
	name, err := w.Output([]byte("said"))
	require.NoError(t, err)
	require.NoError(t, w.Close(store.Finished))
	require.NoError(t, os.WriteFile(filepath.Join(results, "outside"), []byte("x"), 0o644))

	run, err := store.Open(w.Dir())
	require.NoError(t, err)
	text, err := run.Output(name)
	require.NoError(t, err)
	assert.Equal(t, "said", string(text))
	_, err = run.Output("../../outside")
	require.Error(t, err)
}

func TestTheStoreNamesObjectsByContentAndHidesFromGit(t *testing.T) {
	results := filepath.Join(t.TempDir(), "results")
	archives := store.OpenArchives(results)
	hash, err := archives.Put(func(w io.Writer) error {
		_, err := io.WriteString(w, "abc")
		return err
	})
	require.NoError(t, err)
	assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", hash)
	assert.True(t, archives.Has(hash))
	assert.FileExists(t, filepath.Join(results, "store", ".gitignore"))
}

func FuzzRecords(f *testing.F) {
	f.Add([]byte(`{"format":1}`), []byte(`{"id":"c"}`+"\n"), []byte(`{"cell":"c","status":"fail"}`+"\n{"))
	f.Add([]byte(`{"format":9}`), []byte("\n\n"), []byte("null\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, manifest, cells, trials []byte) {
		for name, text := range map[string][]byte{store.ManifestFile: manifest, store.CellsFile: cells, store.TrialsFile: trials} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
		}
		if _, _, err := trialNumbers(dir); err != nil {
			assert.True(t, fault.IsInput(err), "%v", err)
		}
	})
}
