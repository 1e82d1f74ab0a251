package hunt

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

const window = 80 * time.Millisecond

func emptyPidFile(w world) bool { return w.held["write pid"] >= window }

func finished(t *testing.T, s *script) *Hunt {
	t.Helper()
	answer, err := s.hunt()
	require.NoError(t, err)
	return answer
}

func onlyFinding(t *testing.T, s *script) Finding {
	t.Helper()
	answer := finished(t, s)
	require.Len(t, answer.Findings, 1)
	require.True(t, answer.Findings[0].Confirmed)
	return answer.Findings[0]
}

func TestAHuntNamesTheCallAndItsMargin(t *testing.T) {
	s := command(t, emptyPidFile)
	f := onlyFinding(t, s)
	assert.Equal(t, "fails 20/20 (control 0/20) when daemon, started by test, is held before write(pid)", f.Cause)
	require.NotNil(t, f.MarginMS)
	assert.GreaterOrEqual(t, *f.MarginMS, 80.0)
	assert.LessOrEqual(t, *f.MarginMS, 80*1.15)

	holds := s.under(f).Holds()
	require.Len(t, holds, 1)
	assert.GreaterOrEqual(t, holds[0].For, 2*window)
	holds[0].For = 0
	assert.Equal(t, wire.Hold{Call: "write", On: "pid", Program: "daemon", Total: 2 * time.Second}, holds[0])

	marked := func(mark place.Mark) func(place.Event) bool {
		return func(e place.Event) bool { return e.Mark == mark && e.Call == "write(pid)" }
	}
	assert.True(t, slices.ContainsFunc(f.Failing, marked(place.MarkHeld)))
	assert.True(t, slices.ContainsFunc(f.Passing, marked(place.MarkAimed)))
	assert.Greater(t, len(f.Curve), 4)
}

func TestConfirmationTakesTurnsWithItsControl(t *testing.T) {
	s := command(t, emptyPidFile)
	f := onlyFinding(t, s)
	ahead := 0
	for _, cell := range s.cells {
		switch cell.ID {
		case f.Cell:
			ahead++
		case f.ControlCell:
			ahead--
		default:
			assert.NotEmpty(t, cell.Stage)
		}
		assert.LessOrEqual(t, max(ahead, -ahead), 2)
	}
}

func TestTheLastCallThatWorksNamesTheRace(t *testing.T) {
	f := onlyFinding(t, command(t, func(w world) bool { return w.held["open pid"]+w.held["write pid"]+w.held["listen socket"] >= window }))
	assert.Contains(t, f.Cause, "listen(socket)")
}

func TestASlowCommandSharesTrialsAndIsCutDownToOneHold(t *testing.T) {
	s := command(t, func(w world) bool { return w.held["write file37"] >= window })
	s.duration, s.files = 2*time.Second, 60
	f := onlyFinding(t, s)
	assert.Len(t, s.under(f).Holds(), 1)
	assert.True(t, slices.ContainsFunc(s.cells, func(c *plan.Cell) bool { return len(c.Condition.Holds()) == holdsInTotal }))
}

func TestAnObserverIsNeverHeldWithItsVictim(t *testing.T) {
	s := command(t, never)
	s.duration = 2 * time.Second
	finished(t, s)
	for _, cell := range s.cells {
		holds := cell.Condition.Holds()
		assert.False(t, slices.ContainsFunc(holds, func(h wire.Hold) bool { return h.Program != holds[0].Program && h.For == holds[0].For }), cell.ID)
	}
}

func TestTwoHoldsAreKeptWhereBothAreNeeded(t *testing.T) {
	s := command(t, func(w world) bool { return w.held["write pid"] > 0 && w.held["listen socket"] > 0 })
	s.duration = 2 * time.Second
	assert.Len(t, s.under(onlyFinding(t, s)).Holds(), 2)
}

func TestAWindowThatClosesIsFoundWithABriefHold(t *testing.T) {
	onlyFinding(t, command(t, func(w world) bool { return w.held["write pid"] > time.Millisecond && w.held["write pid"] < window }))
}

func TestAShortageIsCutDownToWhatItNeeds(t *testing.T) {
	f := onlyFinding(t, command(t, func(w world) bool { return w.CPUs() > 0 }))
	assert.Equal(t, "cpus=0.5", f.Condition)
	assert.Nil(t, f.MarginMS)
}

func TestAWeakLeadIsMadeHarsher(t *testing.T) {
	f := onlyFinding(t, command(t, func(w world) bool { return w.CPUs() == 0.1 || w.CPUs() > 0 && w.random.Float64() < 0.4 }))
	assert.Contains(t, f.Condition, "cpus=0.1")
}

func TestFindingNothingCoversEverythingWithinTheBudget(t *testing.T) {
	s := command(t, never)
	answer := finished(t, s)
	assert.Empty(t, answer.Findings)
	assert.Equal(t, 7, answer.Coverage.Places, "the look at a file that nothing changes is noise")
	assert.Equal(t, 7, answer.Coverage.PlacesHeld)
	assert.Empty(t, answer.Coverage.ConditionsLeftOut)
	assert.False(t, answer.Coverage.OutOfBudget)
}

func TestTheBudgetEndsTheSearchAndSaysWhatItLeftOut(t *testing.T) {
	s := command(t, never)
	s.files, s.options.Budget = 500, 10*time.Second
	c := finished(t, s).Coverage
	assert.LessOrEqual(t, s.took, 10*time.Second)
	assert.True(t, c.OutOfBudget)
	assert.Less(t, c.PlacesTried, c.Places)
}

func TestATightBudgetStillGivesAWholeAnswer(t *testing.T) {
	s := command(t, emptyPidFile)
	s.duration, s.options.Budget = 3*time.Second, 2*time.Minute
	f := onlyFinding(t, s)
	assert.Less(t, f.Under.Trials, DefaultTrials)
	assert.NotEmpty(t, f.Failing)
	assert.LessOrEqual(t, s.took, 2*time.Minute)
}

func TestTheDefaultBudgetGrowsWithASlowTrial(t *testing.T) {
	s := command(t, emptyPidFile)
	s.duration = 10 * time.Second
	assert.Greater(t, finished(t, s).Coverage.BudgetMS, wire.Milliseconds(DefaultBudget))
}

func TestAnInterruptKeepsTheBestSoFar(t *testing.T) {
	s := command(t, emptyPidFile)
	s.cancelAt = 5 * time.Second
	answer, err := s.hunt()
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, answer.Findings, 1)
	assert.False(t, answer.Findings[0].Confirmed)
	assert.Contains(t, answer.Findings[0].Cause, "not confirmed")
}

func TestACommandThatAlwaysFailsIsNotHunted(t *testing.T) {
	s := command(t, func(world) bool { return true })
	answer := finished(t, s)
	assert.Empty(t, answer.Findings)
	require.Len(t, answer.Unprovoked, 1)
	assert.True(t, answer.Unprovoked[0].Always())
	assert.Equal(t, mostPlain, s.trials)
}

func TestNoHoldIsBlamedForWhatWatchingDoes(t *testing.T) {
	answer := finished(t, command(t, func(w world) bool { return w.filtered }))
	assert.Empty(t, answer.Findings)
	assert.Len(t, answer.WatchingBreaks, 1)
	assert.NotEmpty(t, answer.Coverage.Conditions)
}

func TestChanceIsSeldomAccused(t *testing.T) {
	const hunts = 40
	for name, fails := range map[string]func(world) bool{
		"fails 5% anyway":        func(w world) bool { return w.random.Float64() < 0.05 },
		"fails 50% anyway":       func(w world) bool { return w.random.Float64() < 0.5 },
		"fails 50% when watched": func(w world) bool { return w.filtered && w.random.Float64() < 0.5 },
	} {
		accused := 0
		for seed := range uint64(hunts) {
			s := command(t, fails)
			s.seed = seed
			accused += len(finished(t, s).Findings)
		}
		assert.LessOrEqual(t, accused, hunts/20, name)
	}
}

func TestAHoldIsFoundAboveACommandsOwnRate(t *testing.T) {
	f := onlyFinding(t, command(t, func(w world) bool { return emptyPidFile(w) || w.random.Float64() < 0.3 }))
	assert.Contains(t, f.Cause, "write(pid)")
	assert.Positive(t, f.Control.Failures)
}

func TestThreadsThatRaceToReadFilesAreHeldAboveAFailureOfOneInTwo(t *testing.T) {
	s := command(t, func(w world) bool { return w.held["open defaults.json"] > 0 || w.random.Float64() < 0.5 })
	s.extra = []wire.Call{{Name: "open", On: "/work/defaults.json", Thread: 7}, {Name: "open", On: "/work/local.json", Thread: 8}}
	assert.Contains(t, onlyFinding(t, s).Cause, "open(defaults.json)")
}

func TestARareFailureIsNotPassedOverInSilence(t *testing.T) {
	trials := 0
	answer := finished(t, command(t, func(world) bool { trials++; return trials == 60 }))
	assert.Empty(t, answer.Findings)
	require.Len(t, answer.Unrepeated, 1)
	assert.Equal(t, BrokenBy(failure.Failure{Signature: "it broke"}, store.Score{Failures: 1, Trials: answer.Coverage.Trials}), answer.Unrepeated[0])

	trials = 0
	answer = finished(t, command(t, func(world) bool { trials++; return trials%60 == 0 }))
	assert.Empty(t, answer.Unrepeated)
	assert.Len(t, answer.Unprovoked, 1, "more plain trials show that it needs no help")
}

func TestARecipeThatMissedOnceIsNotTheLastWord(t *testing.T) {
	fresh := 0
	s := command(t, func(w world) bool {
		fresh += count(emptyPidFile(w) && w.stage == "")
		return emptyPidFile(w) && fresh != 7
	})
	assert.Equal(t, store.Score{Failures: 20, Trials: 20}, onlyFinding(t, s).Under)
}

func TestACallThatMovesAmongItsLikeIsHeldEachTime(t *testing.T) {
	tries := 0
	s := command(t, func(w world) bool {
		tries += count(w.held["write log"] >= window)
		return w.held["write log"] >= window && (w.fired > 1 || tries%3 == 0)
	})
	s.extra = slices.Repeat([]wire.Call{{Name: "write", On: "/work/log"}}, 12)
	assert.Contains(t, onlyFinding(t, s).Cause, "write(log), each time")
}

func TestAStallIsCountedAtTheMarginAndNotAtTheRecipesLength(t *testing.T) {
	const deadline = 900 * time.Millisecond
	tries := 0
	s := command(t, func(w world) bool {
		if held := w.held["write log"]; w.fired > 1 || held < window {
			return len(w.Holds()) == 1 && time.Duration(w.fired)*held >= deadline
		}
		tries++
		return tries%3 == 0 // which leads the hunt to hold every such call
	})
	s.extra, s.endsAfter = slices.Repeat([]wire.Call{{Name: "write", On: "/work/log"}}, 12), deadline
	f := onlyFinding(t, s)
	assert.InDelta(t, 81, *f.MarginMS, 6)
	assert.InDelta(t, 12**f.MarginMS, *f.StallMS, 0.01)
}

func TestARaceWithOnlyAWaitInItsWindowIsFound(t *testing.T) {
	s := command(t, func(w world) bool { return w.held["futex thread"] >= window })
	s.extra = []wire.Call{{Name: "futex", On: wire.OnThread, Thread: 7}}
	f := onlyFinding(t, s)
	assert.Contains(t, f.Cause, "when a thread of test is held before it waits for another thread (futex)")
	assert.NotEmpty(t, f.Passing)
}

func TestTestsThatOneHoldBreaksShareItsTrials(t *testing.T) {
	spent := func(tests int) int {
		s := command(t, never)
		s.tests = map[string]func(world) bool{"TestSound": never}
		for i := range tests {
			s.tests["Test"+strconv.Itoa(i)] = emptyPidFile
		}
		require.Len(t, finished(t, s).Findings, tests)
		return s.trials
	}
	assert.LessOrEqual(t, spent(30), spent(1)+30, "each needs only its own timeline")
}

func TestWhatAFailureLeavesBehindMisleadsNeitherTheCauseNorTheMargin(t *testing.T) {
	answer := finished(t, command(t, func(w world) bool { return emptyPidFile(w) || w.afterFailure }))
	require.Len(t, answer.Findings, 1)
	assert.Contains(t, answer.Findings[0].Cause, "write(pid)")
	assert.InDelta(t, 86, *answer.Findings[0].MarginMS, 6)
	assert.Len(t, answer.Warnings, 1)
}

func TestChanceFailuresInACrowdAreNotBlamedOnWhatWasLeftBehind(t *testing.T) {
	unheld := 0
	answer := finished(t, command(t, func(w world) bool {
		if w.stage == stageSearch && w.fired == 0 && w.afterFailure {
			unheld++
			return unheld <= 2
		}
		return emptyPidFile(w)
	}))
	require.Greater(t, unheld, 2)
	assert.Len(t, answer.Findings, 1)
	assert.Empty(t, answer.Warnings)
}

func TestACommandThatPassesOnlyOnceIsToldOfFreshCopies(t *testing.T) {
	trials := 0
	answer := finished(t, command(t, func(world) bool { trials++; return trials > 1 }))
	assert.Equal(t, mostPlain, trials)
	require.Len(t, answer.Warnings, 1)
	assert.Contains(t, answer.Warnings[0], "--fresh-copy")
}

func TestACommandThatIsStillStuckLongAfterItsHoldHangs(t *testing.T) {
	s := command(t, never)
	s.hangs = emptyPidFile
	assert.Equal(t, "hangs 20/20 (control 0/20) when daemon, started by test, is held before write(pid)", onlyFinding(t, s).Cause)
}

func TestRunningOutOfAShortTimeLimitIsKeptApart(t *testing.T) {
	s := command(t, never)
	s.hangs, s.timeout = emptyPidFile, 5*time.Second
	answer := finished(t, s)
	assert.Empty(t, answer.Findings)
	require.Len(t, answer.Timeouts, 1)
	assert.Contains(t, answer.Timeouts[0].Cause, "write(pid)")
}

func TestAPollStarvedPastFiveSecondsIsNotAccused(t *testing.T) {
	s := command(t, func(w world) bool { return w.CPUs() > 0 })
	s.slowed = func(w world) time.Duration { return time.Duration(count(w.CPUs() > 0)) * patience }
	answer := finished(t, s)
	assert.Empty(t, answer.Findings)
	assert.Len(t, answer.Timeouts, 1)
}

func TestEachTestOfASuiteGetsItsOwnRecipe(t *testing.T) {
	s := command(t, never)
	s.tests = map[string]func(world) bool{
		"TestPid": never, "TestPid/read": emptyPidFile, "TestSound": never,
		"TestOneCore": func(w world) bool { return w.Cores() == 1 }, "TestBroken": func(world) bool { return true },
	}
	answer := finished(t, s)
	require.Len(t, answer.Findings, 2)
	assert.Equal(t, "TestOneCore", *answer.Findings[1].Test)
	assert.Equal(t, condition.Condition{condition.Cores: "1"}, s.under(answer.Findings[1]))
	assert.Equal(t, "TestPid/read", *answer.Findings[0].Test)
	assert.Len(t, s.under(answer.Findings[0]).Holds(), 1)
	require.Len(t, answer.Unprovoked, 1)
	assert.Equal(t, "TestBroken", *answer.Unprovoked[0].Test)
}

func TestTheSearchGoesOnWithoutWhatTheLabCannotDo(t *testing.T) {
	s := command(t, func(w world) bool { return w.Load() > 0 })
	s.refuse = func(b plan.Block) error {
		switch {
		case b.Watch || len(b.AllHolds()) > 0:
			return &experiment.Fault{Fault: wire.Fault{Kind: wire.CannotHold, Message: "the kernel is too old"}}
		case b.Cell.Condition.Cores() > 0:
			return errors.New("no cpuset")
		}
		return nil
	}
	answer := finished(t, s)
	assert.Len(t, answer.Findings, 1)
	assert.Equal(t, "the kernel is too old", answer.Coverage.NoHolds)
	assert.Contains(t, answer.Coverage.ConditionsLeftOut, "cores=1 (no cpuset)")
}

func TestAnAxisThatWasGivenStaysAsItIs(t *testing.T) {
	s := command(t, never)
	s.options.Base = condition.Condition{condition.Load: "1"}
	finished(t, s)
	for _, cell := range s.cells {
		assert.Equal(t, 1, cell.Condition.Load())
	}
}

func TestAMatrixIsCutToOneStartingCondition(t *testing.T) {
	start, err := StartingCondition([]condition.Matrix{{
		condition.Tmux: {"3.3a", "3.7c"}, condition.Load: {"4", "0"}, condition.CPUs: {"1"}, condition.Variable("SHELL"): {"a", "b"},
	}})
	require.NoError(t, err)
	assert.Equal(t, "tmux=3.7c,cpus=1,env.SHELL=a", start.String())
}

func TestGOMAXPROCSIsTriedOnlyWhereGoRuns(t *testing.T) {
	s := command(t, never)
	assert.NotContains(t, finished(t, s).Coverage.Conditions, "gomaxprocs=1")
	s = command(t, never)
	s.isGo = true
	assert.Contains(t, finished(t, s).Coverage.Conditions, "gomaxprocs=1")

	s = command(t, never)
	s.isGo, s.options.Base = true, condition.Condition{condition.Variable("GOMAXPROCS"): "2"}
	assert.NotContains(t, strings.Join(finished(t, s).Coverage.Conditions, " "), "gomaxprocs=", "the variable would overrule it")
}
