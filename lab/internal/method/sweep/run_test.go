package sweep_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

var (
	alphaFlakes = map[string]behaviour{"alpha": {failEvery: 5}}
	alphaRates  = []string{"alpha/command/load=0 failure rate", "alpha/command/load=2 failure rate"}
)

func TestTheFirstNightIsInconclusiveAndTheNextGreen(t *testing.T) {
	w := newWorld(t)
	first := w.sweep()
	assert.Equal(t, verdict.ExitInconclusive, first.Exit)
	assert.Contains(t, notices(first)[sweep.FirstNight].Next, "racelab accept "+first.Stored.Dir)
	assert.Equal(t, "Inconclusive: this is the first night. Every expectation was met (4 cells, 160 trials).", report.PageOf(first).Finding)
	assert.Empty(t, w.accept(first))

	second := w.sweep()
	assert.Equal(t, verdict.ExitOK, second.Exit)
	assert.Equal(t, 4, sweep.Of(second).Compared)
	assert.Empty(t, sweep.Of(second).Notices)
	assert.Empty(t, second.Staged)
}

func TestARegressionIsRedAndNamedWhereverTheBaselinesBuildComesFrom(t *testing.T) {
	for origin, lose := range map[sweep.Origin]func(*world){
		sweep.FromStore:   func(*world) {},
		sweep.FromGit:     (*world).startEmpty,
		sweep.FromNowhere: func(w *world) { w.startEmpty(); delete(w.commits, "c1") },
	} {
		t.Run(string(origin), func(t *testing.T) {
			w := accepted(t)
			w.commit(map[string]behaviour{"alpha": {failEvery: 1}})
			lose(w)
			result := w.sweep()
			assert.Equal(t, verdict.ExitBroken, result.Exit)
			require.Equal(t, alphaRates, regressions(result))
			assert.Equal(t, origin, sweep.Of(result).Moves[0].Rebuilt.From)
			assert.Equal(t, origin == sweep.FromNowhere, strings.Contains(notices(result)[sweep.Banded].Text, "commit c1"))
			for _, format := range []string{"text", "markdown", "html", "junit"} {
				var text strings.Builder
				require.NoError(t, report.Write(&text, format, result))
				assert.Regexp(t, `(?s)failure\s+rate\s+of\s+.?alpha/command/load=0`, text.String(), format)
				assert.Contains(t, text.String(), "boom", format)
			}
		})
	}
}

func TestEachRoundHasContainersOfItsOwn(t *testing.T) {
	w := accepted(t)
	w.commit(alphaFlakes)
	type use struct {
		cell      string
		container int
	}
	rounds := map[use]int{}
	require.NoError(t, w.sweep().Stored.Trials(func(trial store.Trial) error {
		at := use{strings.TrimSuffix(trial.Cell, "#"+sweep.StageConfirm), trial.Container}
		if round, seen := rounds[at]; seen {
			assert.Equal(t, round, trial.Round)
		}
		rounds[at] = trial.Round
		return nil
	}))
	assert.Greater(t, len(rounds), 24)
}

func TestWhenBothBuildsMovedTheHostChanged(t *testing.T) {
	w := accepted(t)
	w.commit(nil)
	w.slowdown = 3
	result := w.sweep()
	assert.Equal(t, verdict.ExitOK, result.Exit)
	assert.Len(t, notices(result)[sweep.HostChanged].Cells, 4)
	assert.Regexp(t, "^Green: .* the host changed", report.PageOf(result).Finding)
}

func TestAMoveForTheBetterIsSaidAndGreen(t *testing.T) {
	w := accepted(t)
	w.commit(map[string]behaviour{"beta": {ms: 4}})
	result := w.sweep()
	assert.Equal(t, verdict.ExitOK, result.Exit)
	require.Len(t, sweep.Of(result).Moves, 2)
	assert.Equal(t, gate.Confirmed, sweep.Of(result).Moves[0].Status)
	assert.Contains(t, sweep.Of(result).Moves[0].String(), "the median trial of beta/command/load=0 fell")
}

func TestASlowDriftIsCaughtBecauseTheBaselineStays(t *testing.T) {
	w := accepted(t)
	var exits []int
	for _, ms := range []float64{10.8, 11.7, 12.6} {
		w.commit(map[string]behaviour{"beta": {ms: ms}})
		exits = append(exits, w.sweep().Exit)
	}
	assert.Equal(t, []int{0, 0, 1}, exits)
}

func TestWhatTheBaselineCannotVouchForIsSaid(t *testing.T) {
	edit := func(from, to string) func(*world) {
		return func(w *world) { w.write(strings.Replace(twoCommands, from, to, 1)) }
	}
	for kind, c := range map[sweep.NoticeKind]struct {
		change func(*world)
		cells  int
	}{
		sweep.NewCell:         {edit("[0, 2]", "[0, 2, 4]"), 2},
		sweep.MissingCell:     {edit("[0, 2]", "0"), 2},
		sweep.ChangedScenario: {edit("./beta", "./beta -v"), 2},
		sweep.OtherHost:       {func(w *world) { w.host.CPUs = 16 }, 4},
	} {
		t.Run(string(kind), func(t *testing.T) {
			w := accepted(t)
			c.change(w)
			result := w.sweep()
			assert.Equal(t, verdict.ExitInconclusive, result.Exit)
			assert.Len(t, sweep.Of(result).Notices, 1)
			assert.Len(t, notices(result)[kind].Cells, c.cells)
			w.accept(result)
			assert.Equal(t, verdict.ExitOK, w.sweep().Exit)
		})
	}
}

func TestMoreTrialsAndAnotherKernelAreNoChange(t *testing.T) {
	w := accepted(t)
	w.write(strings.Replace(twoCommands, "trials: 40", "trials: 50", 1))
	w.host.Kernel, w.host.Name = "newer", "another"
	assert.Empty(t, sweep.Of(w.sweep()).Notices)
}

func TestOneBrokenScenarioDoesNotStopTheOthers(t *testing.T) {
	for name, broken := range map[string]behaviour{"build": {noBuild: true}, "start": {noStart: true}} {
		t.Run(name, func(t *testing.T) {
			w := accepted(t)
			w.commit(map[string]behaviour{"alpha": broken})
			result := w.sweep()
			assert.Equal(t, verdict.ExitLabFault, result.Exit)
			assert.Equal(t, 80, trialsOf(result.Cells))
			require.Len(t, result.Faults, 1)
			assert.Contains(t, result.Faults[0], "alpha: ")
			_, _, err := sweep.Accept(result, baselineFile, false)
			require.ErrorContains(t, err, "not complete")

			w.commit(map[string]behaviour{"alpha": broken, "beta": {ms: 30}})
			assert.Equal(t, verdict.ExitBroken, w.sweep().Exit)
		})
	}
}

func TestABudgetThatFitsTheScreenIsAllUsedForIt(t *testing.T) {
	w := accepted(t)
	w.write(twoCommands + "budget: 161s\n")
	assert.Equal(t, verdict.ExitOK, w.sweep().Exit)
}

func TestABudgetLeavesRoomToConfirmAndSaysWhatItLeftOut(t *testing.T) {
	w := accepted(t)
	w.write(strings.Replace(twoCommands, "trials: 40", "trials: 10000\nbudget: 9000s", 1))
	w.commit(alphaFlakes)
	result := w.sweep()
	assert.Equal(t, alphaRates, regressions(result))
	assert.Equal(t, 9000, trialsOf(result.Cells)+trialsOf(result.Staged))
	assert.Len(t, notices(result)[sweep.LeftOut].Cells, 4)
}

func TestASuspectThatTheBudgetLeftOpenIsNeitherRedNorGreen(t *testing.T) {
	w := accepted(t)
	w.write(twoCommands + "budget: 250s\n")
	w.commit(alphaFlakes)
	result := w.sweep()
	assert.Equal(t, verdict.ExitInconclusive, result.Exit)
	assert.Len(t, notices(result)[sweep.Unconfirmed].Cells, 2)
}

func TestAShortBudgetFinishesTheClearestSuspectFirst(t *testing.T) {
	w := accepted(t)
	w.write(twoCommands + "budget: 240s\n")
	w.commit(map[string]behaviour{"alpha": {ms: 14}, "beta": {ms: 30}})
	result := w.sweep()
	require.Equal(t, verdict.ExitBroken, result.Exit)
	require.Len(t, regressions(result), 1)
	move := sweep.Of(result).Regressions()[0]
	assert.Contains(t, move.Cell, "beta")
	assert.Equal(t, []int{6, 30}, []int{move.Rounds, move.Again.N})

	text := inFormat(t, "text", result)
	assert.Regexp(t, `(?s)== Moves that are not settled ==.*alpha/command/load=0 +median trial +10.2 ms +14.3 ms`, text)
	assert.Contains(t, inFormat(t, "junit", result), `name="inconclusive: alpha/command/load=0: median trial"`)
}

func inFormat(t *testing.T, format string, result *verdict.Result) string {
	var text strings.Builder
	require.NoError(t, report.Write(&text, format, result))
	return text.String()
}

func TestATailThatGrowsIsRedThoughTheMedianStays(t *testing.T) {
	slowTail := behaviour{script: func(r sim.Request) experiment.Result {
		result := sim.FailIf(false)
		if r.Number%8 == 0 {
			result.MS = 100
		}
		return result
	}}
	for name, older := range map[string]bool{"a baseline with its p95": false, "an older one": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("format: 1\ntrials: 100\nscenarios: [{name: alpha, command: ./alpha}]\n")
			w.accept(w.sweep())
			baseline, err := sweep.ReadBaseline(baselineFile)
			require.NoError(t, err)
			latency := baseline.Cells[0].Latency["trial"]
			require.Equal(t, sweep.Quantiles{10.4}, latency.Tail)
			if older {
				latency.Tail = nil
				baseline.Cells[0].Latency["trial"] = latency
				require.NoError(t, store.WriteFile(baselineFile, baseline))
			}
			require.Equal(t, verdict.ExitOK, w.sweep().Exit)
			w.commit(map[string]behaviour{"alpha": slowTail})
			assert.Equal(t, []string{"alpha/command/plain p95 trial"}, regressions(w.sweep()))
		})
	}
}

func TestANoticeNamesItsMeasureBesideARedOfTheSameCell(t *testing.T) {
	w := accepted(t)
	w.commit(alphaFlakes)
	w.slowdown = 3
	result := w.sweep()
	assert.Equal(t, alphaRates, regressions(result))
	assert.Contains(t, notices(result)[sweep.HostChanged].Text, "4 cells moved in the median trial")
	assert.Contains(t, inFormat(t, "text", result), "- alpha/command/load=0 fails with: boom")
}

func TestATerminalShowsWhyACellNeverPassed(t *testing.T) {
	w := newWorld(t)
	w.commit(map[string]behaviour{"alpha": {failEvery: 1}})
	assert.Regexp(t, "== Cells that never passed ==\n- 80 failures: boom", inFormat(t, "text", w.sweep()))
}

func TestAResumedSweepHasTheTrialsOfAnUnbrokenOne(t *testing.T) {
	w := accepted(t)
	w.commit(alphaFlakes)
	whole := w.sweep()
	for _, killAfter := range []int{1, 77, 160, 173, 301} {
		w.killAfter = killAfter
		require.Equal(t, verdict.ExitInterrupted, w.sweep().Exit)
		resumed := w.resume()
		assert.Equal(t, regressions(whole), regressions(resumed))
		assert.Equal(t, 160, trialsOf(resumed.Cells))
		// A cell that gets ahead and is confirmed first eases the correction for the other.
		assert.Contains(t, []int{0, 2 * gate.RoundSize(40)}, trialsOf(whole.Staged)-trialsOf(resumed.Staged))
	}
}

func TestAnotherPlanCannotResumeARun(t *testing.T) {
	w := newWorld(t)
	run := w.sweep().Stored
	w.write(strings.Replace(twoCommands, "./beta", "./gamma", 1))
	_, err := w.plan(shard.Shard{}).Resume(t.Context(), w.results, run.Dir)
	assert.ErrorContains(t, err, "cannot be resumed")
}

func TestABaselineContainsNothingPrivate(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.WriteFile("own.yaml", []byte("format: 1\nname: own\nprivate_env: [TOKEN=hunter2]\narms: {only: {steps: [{run: ./x}]}}\n"), 0o644))
	w.write("format: 1\nscenarios: [own.yaml]\n")
	w.accept(w.sweep())
	text, err := os.ReadFile(baselineFile)
	require.NoError(t, err)
	here, err := os.Getwd()
	require.NoError(t, err)
	assert.Contains(t, string(text), "TOKEN")
	for _, private := range []string{"hunter2", "secret-host", here} {
		assert.NotContains(t, string(text), private)
	}
}

func TestWithoutTheBaselinesBuildAMoveIsInconclusiveUnlessABandAllowsIt(t *testing.T) {
	w := newWorld(t)
	w.dirty = true
	assert.Contains(t, w.accept(w.sweep())[0], "uncommitted changes")
	w.startEmpty()
	w.commit(nil)
	w.slowdown = 1.5
	result := w.sweep()
	assert.Equal(t, verdict.ExitInconclusive, result.Exit)
	assert.Len(t, notices(result)[sweep.OutsideBand].Cells, 4)
	assert.Contains(t, notices(result)[sweep.Banded].Text, "uncommitted changes")

	w.write(twoCommands + "band: {median: 2}\n")
	assert.Equal(t, verdict.ExitOK, w.sweep().Exit)
	w.slowdown = 3
	assert.Equal(t, verdict.ExitInconclusive, w.sweep().Exit)
}

func TestAcceptLeavesAFileThatIsNoBaseline(t *testing.T) {
	w := newWorld(t)
	_, _, err := sweep.Accept(w.sweep(), "nightly.yaml", false)
	require.ErrorContains(t, err, "--force")
	text, err := os.ReadFile("nightly.yaml")
	require.NoError(t, err)
	assert.Equal(t, twoCommands, string(text))
}

func TestAcceptSaysWhatTheFormerBaselineGuarded(t *testing.T) {
	w := accepted(t)
	w.commit(alphaFlakes)
	w.write(strings.Replace(twoCommands, "[0, 2]", "0", 1))
	warnings := w.accept(w.sweep())
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "2 of the former baseline's 4 cells are gone")
	assert.Contains(t, warnings[1], "the failure rate of alpha/command/load=0 rose")
}

func TestASweepsOwnBaselineIsKnownOnlyWhereItRan(t *testing.T) {
	w := newWorld(t)
	w.startEmpty()
	run := w.sweep().Stored
	path, err := sweep.OwnBaseline(run)
	require.NoError(t, err)
	assert.Equal(t, baselineFile, path)
	t.Chdir(t.TempDir())
	_, err = sweep.OwnBaseline(run)
	assert.ErrorContains(t, err, "--baseline")
}

func TestNamesMayHaveSpacesAndAnyLetters(t *testing.T) {
	w := newWorld(t)
	w.write("format: 1\nname: große Nacht\nbaseline: my base.json\ntrials: 5\nscenarios: [{name: unit tests é, command: ./x}]\n")
	first := w.sweep()
	assert.Equal(t, "unit tests é/command/plain", first.Cells[0].ID)
	assert.Contains(t, notices(first)[sweep.FirstNight].Next, "--baseline 'my base.json'`")
	_, _, err := sweep.Accept(first, "my base.json", false)
	require.NoError(t, err)
	assert.Equal(t, verdict.ExitOK, w.sweep().Exit)
}
