package sweep_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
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

	past, err := history.Load(w.results, history.Query{Cells: []string{"alpha/command/load=2"}}, method.Judge)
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
	assert.Equal(t, 2, strings.Count(page.String(), "<figure>"))
	assert.Contains(t, page.String(), "8/40")
}

func TestHistoryKeepsBareCommandsApartAndMarksWhatElseChanged(t *testing.T) {
	w := newWorld(t)
	for _, entries := range []string{"./one}, {name: named, command: ./a", "./two}, {name: named, command: ./b", "./one}, {name: named, command: ./b"} {
		w.write("format: 1\ntrials: 10\nscenarios: [{command: " + entries + "}]\n")
		w.sweep()
		w.host.CPUs = 8
	}
	past, err := history.Load(w.results, history.Query{}, method.Judge)
	require.NoError(t, err)
	runs := map[string]int{}
	for _, cell := range past.Cells {
		runs[cell.ID+strings.Join(cell.Command, " ")] = len(cell.Points)
	}
	assert.Equal(t, map[string]int{"command/command/plain./one": 2, "command/command/plain./two": 1, "named/command/plain": 3}, runs)
	var page strings.Builder
	require.NoError(t, report.Render(&page, "markdown", report.HistoryPage(past)))
	assert.Equal(t, 1, strings.Count(page.String(), "scenario changed; now on amd64, 8 CPUs"))

	newest, err := history.Load(w.results, history.Query{Last: 1, Cells: []string{"./one"}}, method.Judge)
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
	past, err := history.Load(w.results, history.Query{}, method.Judge)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, report.Render(&text, "text", report.HistoryPage(past)))
	assert.Equal(t, 42, strings.Count(text.String(), "0/5 to 1/5  10.2 ms to 20.4 ms"), text.String())
}

func TestHistoryMarksEachNightAndTheCellsThatDecidedIt(t *testing.T) {
	w := accepted(t)
	w.sweep()
	w.commit(map[string]behaviour{"alpha": {failEvery: 5}, "beta": {ms: 30}})
	red := w.sweep().Stored.Dir
	load := func(judge history.Judge) *history.History {
		past, err := history.Load(w.results, history.Query{}, judge)
		require.NoError(t, err)
		require.Empty(t, past.Warnings)
		return past
	}
	past := load(method.Judge)
	verdicts := lo.Map(past.Nights, func(n history.Night, _ int) history.Verdict { return n.Verdict })
	assert.Equal(t, []history.Verdict{history.Inconclusive, history.Green, history.Red}, verdicts)
	assert.True(t, past.Nights[0].Accepted)
	assert.Equal(t, history.Marks{OfRate: history.Red}, past.Cells[0].Points[2].Marks)
	assert.Equal(t, history.Marks{OfLatency: history.Red}, past.Cells[3].Points[2].Marks)
	assert.Zero(t, past.Cells[0].Points[1].Marks)
	var page strings.Builder
	require.NoError(t, report.Render(&page, "html", report.HistoryPage(past)))
	assert.Contains(t, page.String(), `<a class="bad" href="`+red+`"`)

	// A digest gives the same history without the trials, until it is damaged or the run goes on.
	var judged atomic.Int32
	counting := func(dir string) (*verdict.Result, error) {
		judged.Add(1)
		return method.Judge(dir)
	}
	for _, night := range past.Nights {
		require.NoError(t, history.SaveDigest(filepath.Join(w.results, night.Run), method.Judge))
	}
	asJSON := func(h *history.History) string { return string(lo.Must(json.Marshal(h))) }
	assert.JSONEq(t, asJSON(past), asJSON(load(counting)))
	assert.Zero(t, judged.Load())
	require.NoError(t, os.WriteFile(filepath.Join(red, history.DigestFile), []byte("{"), 0o644))
	require.NoError(t, os.Truncate(filepath.Join(w.results, past.Nights[1].Run, store.TrialsFile), 0))
	assert.Len(t, load(counting).Nights, 2)
	assert.EqualValues(t, 2, judged.Load())
}
