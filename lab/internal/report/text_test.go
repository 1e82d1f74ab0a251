package report

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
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

func TestTrialsThatCouldNotStartAmongOthersAreNoBrokenEnvironment(t *testing.T) {
	trials := summarytest.Trials(2, 4)
	trials[0].Outcome, trials[1].Outcome = "exit 126", "exit 127"
	text := inFormat(t, "markdown", judgedRun(t, summarytest.New(t, store.Manifest{}).Add(summarytest.Cell("command", "command", nil), trials...)))
	assert.Contains(t, text, "In every trial that failed, no test could start")
	assert.NotRegexp(t, "is broken|ordering", text)
}

func TestTheDefaultGOMAXPROCSIsGivenAsItWasInForce(t *testing.T) {
	under := func(axis condition.Axis, value string, inForce int) summary.Cell {
		return summary.Cell{Condition: condition.Condition{axis: value}, Observed: summary.Observed{GOMAXPROCS: &inForce}}
	}
	free, quota, set := under(condition.CPUs, "none", 8), under(condition.CPUs, "0.5", 2), under(condition.GOMAXPROCS, "1", 1)
	for want, cells := range map[page.Paragraph][]summary.Cell{
		"The default GOMAXPROCS was 8 (plain) and 2 (cpus=0.5).": {free, quota, set},
		"The default GOMAXPROCS was 2.":                          {quota},
		"":                                                       {set, {}},
	} {
		assert.Equal(t, want, view.DefaultGOMAXPROCS(cells))
	}
}

func TestAProgramThatAHoldKeepsFromStartingIsTheRace(t *testing.T) {
	cell := summarytest.Cell("command", "command", condition.Condition{condition.Hold: "call=close,for=10ms"})
	cell.Expect.Kind = condition.Fails
	busy := store.Trial{Status: store.Fail, Outcome: "exit 126", Signature: "./tool: Text file busy", Held: []int{1}}
	result := judgedRun(t, summarytest.New(t, store.Manifest{}).Add(cell, busy, busy))
	assert.NotContains(t, inFormat(t, "text", result), "is broken")
	assert.Zero(t, result.Exit)
}

func TestARunInWhichNoTestCouldStartSaysThatTheEnvironmentIsBroken(t *testing.T) {
	trial := store.Trial{Status: store.Fail, Outcome: "exit 127", Signature: "sh: jq: not found"}
	cell := summarytest.Cell("command", "command", nil)
	cell.Expect.Kind = condition.Fails
	result := judgedRun(t, summarytest.New(t, store.Manifest{}).Add(cell, trial, trial, trial))
	assert.Contains(t, PageOf(result).Finding, "The environment is broken: in 3 trials, no test could start (sh: jq: not found)")
	assert.Contains(t, result.Cells[0].Warnings[0], "--package")
	assert.NotContains(t, inFormat(t, "markdown", result), "ordering")
	assert.Equal(t, verdict.ExitInconclusive, result.Exit, "it is not the failure that was expected")

	cell.Stage = "search"
	assert.Contains(t, judgedRun(t, summarytest.New(t, store.Manifest{}).Add(cell, trial)).Warnings[0], "--package")
}

func TestACommandInBackticksStaysOnOneLine(t *testing.T) {
	const command = "`racelab accept results/20261225-104814-nightly --baseline 'a  b.json'`"
	lead := strings.Repeat("word ", 12)
	assert.Equal(t, lead+"Then:\n"+command+". A lone ` is text.", wrap(lead+"Then: "+command+". A lone ` is text.", "", ""))
}

func TestAHangThatGoEndsEarlyDoesNotSuggestOrdering(t *testing.T) {
	trials := summarytest.Trials(3, 10)
	trials[0].Stuck, trials[1].Stuck = []string{"TestQueue"}, []string{"TestQueue"}
	result := judgedRun(t, summarytest.New(t, store.Manifest{}).Add(summarytest.Cell("command", "command", nil), trials...))
	assert.Contains(t, inFormat(t, "text", result), "In 2 of 3 failures a test was stuck")
	assert.False(t, result.Cells[0].Ended.SuggestsOrdering)
}
