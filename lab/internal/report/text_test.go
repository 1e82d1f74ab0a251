package report

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/experiment/summary/summarytest"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestNumbersAreWrittenShort(t *testing.T) {
	for rate, want := range map[float64]string{0: "0%", 1: "100%", 0.5: "50%", 0.985: "98.5%", 0.0183: "1.8%", 1e-6: "0.0001%", 1 - 1e-6: "99.9999%", -0.25: "-25%"} {
		assert.Equal(t, want, Percent(rate))
	}
	for ms, want := range map[float64]string{0: "0 ms", 0.0123: "0.012 ms", 0.714: "0.71 ms", 10.24: "10.2 ms", 100: "100 ms", 999.9: "1 s", 30_000: "30 s", math.Inf(1): "timed out"} {
		assert.Equal(t, want, Millis(ms))
	}
	assert.Equal(t, "197/200 98.5% (96-99.7)", Rate(summary.Count(197, 200, false)))
	assert.Equal(t, "no trials", Rate(summary.Counts{}))
}

func TestOnlyNoneIsZeroPercentAndOnlyAllIsAHundred(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 1_000_000_000).Draw(t, "n")
		k := rapid.IntRange(1, n-1).Draw(t, "k")
		for _, failures := range []int{k, n - k} {
			assert.NotContains(t, []string{"0%", "100%"}, Percent(float64(failures)/float64(n)))
		}
	})
}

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

func sentenceOf(cells ...summary.Cell) string {
	sentence, _ := finding(cells, false)
	return sentence
}

func madeUpCell(c condition.Condition, blocks ...summary.Block) summary.Cell {
	failures, trials := 0, 0
	for _, block := range blocks {
		failures, trials = failures+block.Failures, trials+block.Trials
	}
	return summary.Cell{Arm: "arm", Condition: c, Blocks: blocks, Counts: summary.Count(failures, trials, false)}
}

func TestTheFindingSeldomTakesChanceForAnEffect(t *testing.T) {
	conditions, err := condition.Expand([]condition.Matrix{{condition.Tmux: {"3.3a", "3.7c"}, condition.CPUs: {"none", "0.5"}, condition.Load: {"0", "2", "4"}}})
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(3, 4))
	const runs = 300
	claims := 0
	for range runs {
		var cells []summary.Cell
		for _, c := range conditions {
			block := summary.Block{Trials: 30}
			for range block.Trials {
				block.Failures += random.IntN(2)
			}
			cells = append(cells, madeUpCell(c, block))
		}
		if !strings.Contains(sentenceOf(cells...), "no clear effect") {
			claims++
		}
	}
	assert.LessOrEqual(t, float64(claims)/runs, falseClaims)
}

func TestOneBadBlockIsNoEffect(t *testing.T) {
	clean, bad := summary.Block{Trials: 25}, summary.Block{Trials: 25, Failures: 24}
	even := summary.Block{Trials: 25, Failures: 6}
	idle, loaded := madeUpCell(nil, clean, clean, clean, clean), condition.Condition{condition.Load: "4"}
	assert.Contains(t, sentenceOf(idle, madeUpCell(loaded, clean, bad, clean, clean)), "no clear effect")
	assert.Contains(t, sentenceOf(idle, madeUpCell(loaded, even, even, even, even)), "failed 24/100 with load=4 and 0/100 without")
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

func TestFailuresAtTheLimitAreToldFromEarlyOnes(t *testing.T) {
	ended := func(e summary.Ended) string { return endedSentence([]summary.Cell{{Ended: &e}}) }
	assert.Contains(t, ended(summary.Ended{Early: 30, SlowestEarlyMS: new(390.0), LimitMS: 30_000}), "early, within 390 ms of the 30 s")
	assert.Contains(t, ended(summary.Ended{AtLimit: 3}), "Every failure ended at a time limit")
	assert.NotContains(t, ended(summary.Ended{Early: 1, SlowestEarlyMS: new(29_000.0), LimitMS: 30_000}), "early")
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
