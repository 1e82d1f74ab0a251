package summary_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/store"
)

var plain = summarytest.Cell("race", "naive", nil)

func summarise(t *testing.T, run *store.Run) *summary.Summary {
	t.Helper()
	sum, err := summary.Of(run)
	require.NoError(t, err)
	return sum
}

func cellOf(t *testing.T, cell store.Cell, trials ...store.Trial) summary.Cell {
	t.Helper()
	return summarise(t, summarytest.New(t, store.Manifest{}).Add(cell, trials...).End(store.Finished)).Cells[0]
}

func TestErrorsAreNotTrialsAndOtherFailuresAreNotFailures(t *testing.T) {
	trials := append(summarytest.Trials(196, 198),
		store.Trial{Status: store.Error, Outcome: "error", Signature: "out of memory"},
		store.Trial{Status: store.Other, Outcome: "exit 2", Signature: "no such table"},
		store.Trial{Status: store.Fail, Outcome: "rerun", Masked: true})
	cell := cellOf(t, plain, trials...)

	assert.Equal(t, []int{200, 197, 1, 1, 1}, []int{cell.Trials, cell.Failures, cell.Errors, cell.OtherFailures, cell.Masked})
	assert.InDelta(t, 0.985, *cell.Rate, 1e-9)
	assert.InDelta(t, 0.9568, *cell.RateLow, 1e-4)
	assert.InDelta(t, 0.9969, *cell.RateHigh, 1e-4)
	assert.Equal(t, map[string]int{"stale": 196, "pass": 2, "exit 2": 1, "rerun": 1}, cell.Outcomes)
	assert.Equal(t, []summary.Signature{
		{Text: "pane runs bash", Count: 196, Named: map[string]int{"stale": 196}}, {Text: "rerun", Count: 1, Named: map[string]int{"rerun": 1}},
	}, cell.Signatures)
	assert.Equal(t, []summary.Signature{{Text: "no such table", Count: 1}}, cell.OtherSignatures)
	assert.Equal(t, 200, cell.Latency["trial"].N)
}

func TestUnknownNumbersAreNullAndEmptyListsAreLists(t *testing.T) {
	text, err := json.Marshal(cellOf(t, plain))
	require.NoError(t, err)
	assert.JSONEq(t, `{"id": "race/naive/plain", "scenario": "race", "arm": "naive", "condition": {},
		"trials": 0, "failures": 0, "errors": 0, "expectation": "", "rate": null, "rate_low": null, "rate_high": null,
		"outcomes": {}, "signatures": [], "warnings": [],
		"latency": {"trial": {"n": 0, "median_ms": null, "low_ms": null, "high_ms": null, "p5_ms": null, "p25_ms": null, "p75_ms": null, "p95_ms": null, "max_ms": null, "resolution_ms": null}},
		"observed": {"tmux": null, "cpus": null, "cores": null, "memory_bytes": null, "processes": null, "throttled_share": null, "other_work_share": null}}`, string(text))
}

func TestARunThatCouldStopEarlyGetsWiderIntervals(t *testing.T) {
	run := summarytest.New(t, store.Manifest{Sequential: true}).Add(plain, summarytest.Trials(0, 200)...).End(store.Finished)
	assert.InDelta(t, 0.041, *summarise(t, run).Cells[0].RateHigh, 0.0005)
}

func TestATimedOutTrialRanksSlowest(t *testing.T) {
	var trials []store.Trial
	for ms := range 30 {
		trials = append(trials, store.Trial{Status: store.Fail, MS: float64(ms + 1), TimedOut: ms < 2})
	}
	cell := cellOf(t, plain, trials...)
	latency := cell.Latency["trial"]
	assert.Equal(t, []float64{17.5, 12, 23}, []float64{*latency.MedianMS, *latency.LowMS, *latency.HighMS})
	assert.Nil(t, latency.MaxMS)
	assert.Nil(t, latency.P95MS)
	assert.Equal(t, &summary.Ended{Early: 28, AtLimit: 2, SlowestEarlyMS: new(30.0), LimitMS: 30_000}, cell.Ended)
}

func TestEachTestHasItsOwnRate(t *testing.T) {
	trials := summarytest.Trials(0, 4)
	for i := range trials {
		trials[i].Tests = []store.Test{{Name: "b", Failed: i < 2, Masked: i == 0, Other: i == 3, Signature: "late"}, {Name: "a"}}
	}
	tests := cellOf(t, plain, trials...).Tests
	require.Len(t, tests, 2)
	assert.Equal(t, summary.Count(0, 4, false), tests[0].Counts)
	assert.Equal(t, []int{4, 2, 1, 1}, []int{tests[1].Trials, tests[1].Failures, tests[1].Masked, tests[1].OtherFailures})
	assert.Equal(t, []summary.Signature{{Text: "late", Count: 2}}, tests[1].Signatures)
}

func TestSignaturesAreBoundedAndStillAddUp(t *testing.T) {
	trials := summarytest.Trials(1000, 1000)
	for i := range trials {
		trials[i].Signature = fmt.Sprint("failure ", i)
	}
	signatures := cellOf(t, plain, trials...).Signatures
	require.Len(t, signatures, 201)
	assert.Equal(t, summary.Signature{Text: summary.Overflow, Count: 800}, signatures[200])
}

func TestObservedComesFromInsideTheContainer(t *testing.T) {
	usage := wire.Usage{Wall: time.Second, Throttled: new(1400 * time.Millisecond), OtherWork: new(100 * time.Millisecond)}
	asked := summarytest.Cell("race", "naive", condition.Condition{condition.CPUs: "2"})
	run := summarytest.New(t, store.Manifest{}).AddUsing(asked, usage, summarytest.Trials(0, 1)...).End(store.Finished)
	assert.Equal(t, summary.Observed{Tmux: new("tmux 3.7c"), CPUs: new(0.5), Cores: new(2), ThrottledShare: new(0.7), OtherWorkShare: new(0.05)},
		summarise(t, run).Cells[0].Observed)
}

func TestACellIsWarnedOfExactlyWhatWasSeen(t *testing.T) {
	shimmed := summarytest.Cell("race", "naive", condition.Condition{condition.Shim: "late-kill"})
	held := summarytest.Cell("race", "naive", condition.Condition{condition.Hold: "call=write,for=200ms; call=read,for=1ms"})
	planned := plain
	planned.Planned = 5
	window := func(ms float64) []store.Latency { return []store.Latency{{Name: "window", MS: ms, ResolutionMS: 1}} }
	for name, c := range map[string]struct {
		cell  store.Cell
		trial store.Trial
		want  string
	}{
		"shim unfired": {shimmed, store.Trial{Status: store.Pass}, "shim late-kill never fired"},
		"shim fired":   {shimmed, store.Trial{Status: store.Pass, ShimFired: 1}, ""},
		"hold unfired": {held, store.Trial{Status: store.Pass, Held: []int{1, 0}}, "call=read"},
		"holds fired":  {held, store.Trial{Status: store.Pass, Held: []int{1, 2}}, ""},
		"error":        {plain, store.Trial{Status: store.Error, Signature: "out of memory"}, "out of memory (1 of 1)"},
		"leftover":     {plain, store.Trial{Status: store.Pass, Leftovers: []string{"sleep 9"}}, "most often sleep 9"},
		"coarse":       {plain, store.Trial{Status: store.Pass, Latencies: window(1.2)}, "window is near its resolution"},
		"resolved":     {plain, store.Trial{Status: store.Pass, Latencies: window(10)}, ""},
		"not found":    {plain, store.Trial{Status: store.Fail, Outcome: "exit 127"}, "exits 126 or 127"},
		"exit 1":       {plain, store.Trial{Status: store.Fail, Outcome: "exit 1"}, ""},
		"cut short":    {planned, store.Trial{Status: store.Pass}, "than planned (1 of 5)"},
		"own warning":  {plain, store.Trial{Status: store.Pass, Warnings: []string{"no JUnit file"}}, "o JUnit file (1 of 1 trials)"},
	} {
		t.Run(name, func(t *testing.T) {
			warnings := cellOf(t, c.cell, c.trial).Warnings
			if c.want == "" {
				assert.Empty(t, warnings)
				return
			}
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], c.want)
		})
	}
}

func TestFailOnLeftoversIsAdvisedOnlyWhereItWouldChangeATrial(t *testing.T) {
	warning := func(status store.Status) string {
		return cellOf(t, plain, store.Trial{Status: status, Leftovers: []string{"sleep 9"}}).Warnings[0]
	}
	assert.Contains(t, warning(store.Pass), "--fail-on-leftovers")
	assert.NotContains(t, warning(store.Fail), "--fail-on-leftovers")
}

func TestOtherWorkIsHeavyOnlyBeyondWhatJiffiesExplain(t *testing.T) {
	warnings := func(wall, other time.Duration) string {
		run := summarytest.New(t, store.Manifest{})
		for range 10 {
			run.AddUsing(plain, wire.Usage{Wall: wall, OtherWork: &other}, summarytest.Trials(0, 2)...)
		}
		return strings.Join(summarise(t, run.End(store.Finished)).Cells[0].Warnings, "")
	}
	assert.Contains(t, warnings(time.Second, time.Second), "heavy (50% of")
	assert.Empty(t, warnings(20*time.Millisecond, 20*time.Millisecond))
	assert.Empty(t, warnings(time.Second, 200*time.Millisecond))
}

func TestACellWithNoReadingOfOtherWorkTakesTheRuns(t *testing.T) {
	warnings := func(other time.Duration) string {
		run := summarytest.New(t, store.Manifest{}).Add(plain, summarytest.Trials(0, 2)...)
		run.AddUsing(summarytest.Cell("race", "alone", nil), wire.Usage{Wall: time.Second, OtherWork: &other}, summarytest.Trials(0, 2)...)
		return strings.Join(summarise(t, run.End(store.Finished)).Cells[0].Warnings, "")
	}
	assert.Contains(t, warnings(time.Second), "heavy (50% of")
	assert.Empty(t, warnings(100*time.Millisecond))
}

func TestBlocksThatDisagreeAreWarnedOf(t *testing.T) {
	warnings := func(failures ...int) string {
		run := summarytest.New(t, store.Manifest{})
		for _, k := range failures {
			run.Add(plain, summarytest.Trials(k, 20)...)
		}
		return strings.Join(summarise(t, run.End(store.Finished)).Cells[0].Warnings, "")
	}
	assert.Contains(t, warnings(1, 19, 2, 18), "disagree more than chance allows (from 1/20 to 19/20)")
	assert.Empty(t, warnings(8, 12, 9, 11))
}

func TestARunThatIsNotWholeSaysSo(t *testing.T) {
	warnings := func(manifest store.Manifest, ending store.Ending) string {
		return strings.Join(summarise(t, summarytest.New(t, manifest).End(ending)).Warnings, "")
	}
	assert.Empty(t, warnings(store.Manifest{}, store.Finished))
	assert.Contains(t, warnings(store.Manifest{}, ""), "killed")
	assert.Contains(t, warnings(store.Manifest{}, store.Interrupted), "interrupted")
	assert.Contains(t, warnings(store.Manifest{Faults: []string{"no engine"}}, store.Faulted), "no engine")
	assert.Contains(t, warnings(store.Manifest{Shards: &store.Shards{Of: 4, Parts: []int{3, 1}}}, store.Finished), "missing: 2, 4")

	writing := summarytest.New(t, store.Manifest{})
	defer writing.End(store.Finished)
	live, err := store.Open(writing.Dir())
	require.NoError(t, err)
	assert.Contains(t, summarise(t, live).Warnings[0], "still going")
}

func TestATestThatIsNamedOnlyWhenItFailsIsRatedOverEveryTrial(t *testing.T) {
	trials := summarytest.Trials(1, 10)
	trials[0].Tests = []store.Test{{Name: "TestParked", Failed: true, Quiet: true}}
	loaded := summarytest.Cell("race", "naive", condition.Condition{condition.Load: "4"})
	run := summarytest.New(t, store.Manifest{}).Add(loaded, trials...).Add(plain, summarytest.Trials(0, 5)...).End(store.Finished)
	cells := summarise(t, run).Cells
	assert.Equal(t, summary.Count(1, 10, false), cells[0].Tests[0].Counts)
	assert.Equal(t, summary.Count(0, 5, false), cells[1].Tests[0].Counts)
}

func TestThrottledShareIsOfTheTimeHoweverManyCPUsWereThrottled(t *testing.T) {
	// Under half a CPU, one busy process is throttled for half of each period, and two for three quarters each.
	for throttled, want := range map[time.Duration]float64{500 * time.Millisecond: 0.5, 1500 * time.Millisecond: 0.75} {
		usage := wire.Usage{Wall: time.Second, Throttled: &throttled, ThrottledPeriods: new(int64(10))}
		run := summarytest.New(t, store.Manifest{}).AddUsing(plain, usage, summarytest.Trials(0, 1)...).End(store.Finished)
		assert.InDelta(t, want, *summarise(t, run).Cells[0].Observed.ThrottledShare, 1e-6)
	}
}

func TestAnOverruledGOMAXPROCSIsSaid(t *testing.T) {
	cell := summarytest.Cell("race", "naive", condition.Condition{condition.GOMAXPROCS: "4", condition.Variable("GOMAXPROCS"): "1"})
	assert.Contains(t, strings.Join(cellOf(t, cell, summarytest.Trials(0, 2)...).Warnings, ""), "overruled the gomaxprocs axis (in force was 1)")
}

func TestAFailureKeepsTheOutcomesThatTheScenarioNames(t *testing.T) {
	var trials []store.Trial
	for _, outcome := range []string{"crashed", "wrong-output", "exit 1", "signal SIGKILL"} {
		trials = append(trials, store.Trial{Status: store.Fail, Outcome: outcome, Signature: "no server"})
	}
	cell := cellOf(t, plain, trials...)
	assert.Equal(t, map[string]int{"crashed": 2}, summary.Failures([]summary.Cell{cell, cell})[0].Named)
}
