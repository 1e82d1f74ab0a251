package sweep_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

func TestRetentionPrunesOldOutputAndNeverABaseline(t *testing.T) {
	w := newWorld(t)
	night := func() *store.Run {
		w.commit(alphaFlakes)
		return w.sweep().Stored
	}
	w.write(strings.Replace(twoCommands, "name: nightly", "name: another", 1))
	another := night()
	w.write(twoCommands + "retention: {output: 1, runs: 2}\n")
	former := night()
	w.accept(judge(t, former.Dir))
	baseline := night()
	w.accept(judge(t, baseline.Dir))
	oldest, older, newest := night(), night(), night()

	hasFiles := func(run *store.Run) bool { return newest.Archives().Has(run.Manifest.Subjects[0].Files) }
	for _, kept := range []*store.Run{another, former, baseline, newest} {
		assert.DirExists(t, filepath.Join(kept.Dir, store.OutputDir))
		assert.True(t, hasFiles(kept))
	}
	assert.NoDirExists(t, oldest.Dir)
	assert.NoDirExists(t, filepath.Join(older.Dir, store.OutputDir))
	assert.False(t, hasFiles(oldest) || hasFiles(older))
	require.NoError(t, report.Write(new(strings.Builder), "html", judge(t, older.Dir)))
}

func TestHistoryHasEachRunOnceAndSurvivesADamagedOne(t *testing.T) {
	w := accepted(t)
	damaged := w.sweep().Stored.Dir
	require.NoError(t, os.WriteFile(filepath.Join(damaged, store.TrialsFile), []byte("junk\n"), 0o644))
	w.commit(alphaFlakes)
	_, err := store.Merge(w.results, []*store.Run{w.shard(shard.Shard{Part: 1, Of: 2}).Stored, w.shard(shard.Shard{Part: 2, Of: 2}).Stored}, sweep.Join)
	require.NoError(t, err)

	past, err := history.Load(w.results, history.Query{Cells: []string{"alpha/command/load=2"}})
	require.NoError(t, err)
	require.Len(t, past.Cells, 1)
	points := past.Cells[0].Points
	require.Len(t, points, 2)
	assert.Equal(t, []int{0, 8}, []int{points[0].Failures, points[1].Failures})
	assert.True(t, points[0].Accepted)
	assert.Equal(t, "c2", points[1].Commit)
	assert.InDelta(t, 10.2, *points[1].Latency["trial"].MedianMS, 1e-9)
	assert.Len(t, past.Warnings, 1)

	var page strings.Builder
	require.NoError(t, report.Render(&page, "html", report.HistoryPage(past)))
	assert.Equal(t, 2, strings.Count(page.String(), "<svg"))
	assert.Contains(t, page.String(), "8/40")
}

func TestHistoryKeepsBareCommandsApartAndMarksWhatElseChanged(t *testing.T) {
	w := newWorld(t)
	for _, entries := range []string{"./one}, {name: named, command: ./a", "./two}, {name: named, command: ./b", "./one}, {name: named, command: ./b"} {
		w.write("format: 1\ntrials: 10\nscenarios: [{command: " + entries + "}]\n")
		w.sweep()
		w.host.CPUs = 8
	}
	past, err := history.Load(w.results, history.Query{})
	require.NoError(t, err)
	runs := map[string]int{}
	for _, cell := range past.Cells {
		runs[cell.ID+strings.Join(cell.Command, " ")] = len(cell.Points)
	}
	assert.Equal(t, map[string]int{"command/command/plain./one": 2, "command/command/plain./two": 1, "named/command/plain": 3}, runs)
	var page strings.Builder
	require.NoError(t, report.Render(&page, "markdown", report.HistoryPage(past)))
	assert.Equal(t, 1, strings.Count(page.String(), "scenario changed; now on amd64, 8 CPUs"))

	newest, err := history.Load(w.results, history.Query{Last: 1, Cells: []string{"./one"}})
	require.NoError(t, err)
	require.Len(t, newest.Cells, 1)
	assert.Equal(t, past.Cells[0].Points[1:], newest.Cells[0].Points)
	assert.Equal(t, 1, newest.Runs)
}

func TestATerminalShowsManyCellsOnALineEach(t *testing.T) {
	w := newWorld(t)
	w.write("format: 1\ntrials: 5\nscenarios: [{name: alpha, command: ./alpha, matrix: {load: [0, 1, 2, 3, 4, 5, 6], gomaxprocs: [1, 2, 3, 4, 5, 6]}}]\n")
	w.sweep()
	w.commit(map[string]behaviour{"alpha": {failEvery: 5, ms: 20}})
	w.sweep()
	past, err := history.Load(w.results, history.Query{})
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, report.Render(&text, "text", report.HistoryPage(past)))
	assert.Equal(t, 42, strings.Count(text.String(), "0/5 to 1/5  10.2 ms to 20.4 ms"), text.String())
}
