package report

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestAMatrixIsAGridThatFitsATerminal(t *testing.T) {
	text := inFormat(t, "text", matrixRun(t))
	t.Log("\n" + text)
	for line := range strings.Lines(text) {
		assert.LessOrEqual(t, utf8.RuneCountInString(line), widestGrid+1, line)
	}
	assert.Regexp(t, `3.7c +cpus=0.5 load=4 +16/20 80% \(56-94\) +8/20 40% \(19-64\) +0/20 0% \(0-17\) +20/20 100% \(83-100\) +[\d.]+ \(`, text)
	assert.Equal(t, 1, strings.Count(text, "condition"), "there is one table")
	assert.Equal(t, 1, strings.Count(text, "cores=2"), "a constant axis is stated once")
	assert.Equal(t, 1, strings.Count(text, "pane runs bash"))
}

func TestTheFindingNamesWhatTheDataShows(t *testing.T) {
	assert.Regexp(t, `^naive failed 160/200; paused 32/80 with load=4 and 0/80 without; fixed 0/200; leak 200/200; `+
		`naive's median window went from .* with load=4\.$`, PageOf(matrixRun(t)).Finding)
}

func TestOnlyThisTestFailedIsSaidOnlyWhenItExplainsEveryFailure(t *testing.T) {
	text := func(failedTrials int) string {
		trials := summarytest.Trials(failedTrials, 10)
		for i := range trials {
			trials[i].Tests = []store.Test{{Name: "TestSteady"}, {Name: "TestParked", Failed: i < 3}}
		}
		return inFormat(t, "text", judgedRun(t, summarytest.New(t, store.Manifest{}).Add(summarytest.Cell("command", "command", nil), trials...)))
	}
	assert.Regexp(t, `(?s)Of 2 tests, only this test failed.*TestParked +3/10`, text(3))
	assert.NotContains(t, text(3), "TestSteady")
	assert.NotContains(t, text(4), "only this test")
}

func TestEqualWarningsAreFoldedTogether(t *testing.T) {
	run := summarytest.New(t, store.Manifest{})
	for _, arm := range []string{"a", "b", "c"} {
		run.Add(summarytest.Cell("race", arm, condition.Condition{condition.Shim: "late-kill"}), summarytest.Trials(0, 1)...)
	}
	result := judgedRun(t, run)
	text := inFormat(t, "text", result)
	assert.Equal(t, 1, strings.Count(text, "never fired"))
	assert.Contains(t, text, "in 3 of 3 cells")

	var alone strings.Builder
	require.NoError(t, WriteWarnings(&alone, result))
	assert.Regexp(t, `^Warning: .*never fired`, alone.String())
	assert.Contains(t, text, alone.String())
}

func TestARepeatSaysWhetherItAgrees(t *testing.T) {
	sentence := func(stored store.RepeatedCell, blocks ...[]store.Trial) string {
		run, cell := summarytest.New(t, store.Manifest{Hosts: []store.Host{{}}}), summarytest.Cell("race", "arm", nil)
		for _, block := range blocks {
			run.Add(cell, block...)
		}
		stored.ID = cell.ID
		require.NoError(t, store.WriteFile(filepath.Join(run.Dir(), store.RepeatFile), store.Repeat{Format: store.Format, Cells: []store.RepeatedCell{stored}}))
		return PageOf(judgedRun(t, run)).Finding
	}
	assert.Contains(t, sentence(store.RepeatedCell{Failures: 197, Trials: 200}, summarytest.Trials(190, 200)), "rates agree")
	assert.Contains(t, sentence(store.RepeatedCell{Failures: 197, Trials: 200}, summarytest.Trials(100, 200)), "rates differ")
	assert.Contains(t, sentence(store.RepeatedCell{Failures: 3, Trials: 3}, summarytest.Trials(0, 3)), "too few trials")
	assert.Contains(t, sentence(store.RepeatedCell{Failures: 3, Trials: 3}, []store.Trial{{Status: store.Error}}), "too few trials")
	bad, clean := summarytest.Trials(25, 25), summarytest.Trials(0, 25)
	assert.Contains(t, sentence(store.RepeatedCell{Failures: 50, Trials: 100}, bad, clean, clean, clean), "rates agree", "one block more or less is chance")
}
