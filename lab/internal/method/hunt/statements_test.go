package hunt

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/store"
)

// readyTooSoon says that it is ready some statements before it is.
func readyTooSoon(more int) *program {
	return &program{
		goroutines: [][]line{
			slices.Concat(filler("setUp", more), []line{{text: "go f1()", kind: wire.KindGo}, {text: "<-ready", kind: wire.KindReceive, after: "close(ready)"}},
				filler("look", 9), []line{{text: "check(n)", kind: wire.KindAssert}}, filler("tearDown", more)),
			slices.Concat([]line{{text: "close(ready)", kind: wire.KindClose}}, filler("work", 3), []line{{text: "n++", kind: wire.KindWrite}}, filler("rest", more)),
		},
		fails: func(r ran) bool { return r.before("check(n)", "n++") },
	}
}

// isLongWait is true of a held trial of the search that is not cut short.
func isLongWait(r sim.Request) bool {
	return len(r.Holds) > 0 && !r.Filtered() && len(r.Cell.Condition) == 0 && r.Cell.Timeout() > 2*patience
}

// bothWays runs a test with real sleeps, and with idle time skipped.
func bothWays(t *testing.T, test func(t *testing.T, skips bool)) {
	t.Helper()
	t.Run("real sleeps", func(t *testing.T) { test(t, false) })
	t.Run("skipping", func(t *testing.T) { test(t, true) })
}

func TestARaceOfOrderIsNamedByBothItsEnds(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		f := readyTooSoon(3).skipping(skips).finding(t)
		assert.Equal(t, "fails 20/20 (control 0/20) when a_test.go:23 `n++` is 50 ms late, and a_test.go:15 `check(n)` runs first", f.Cause)
		assert.Equal(t, explain.Order, f.Kind)
		assert.Less(t, *f.MarginMS, 0.3)
		assert.Nil(t, f.Wait)
		assert.NotEmpty(t, f.Passing)
		assert.NotEmpty(t, f.Failing)
	})
}

func TestARaceIsFoundSoonAmongThousandsOfStatements(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(900)
		p.options.OneRace = true
		assert.Equal(t, "n++", p.skipping(skips).finding(t).Late.Text)
		assert.Less(t, p.took, 15*time.Second)
	})
}

func sleepsFor(pause time.Duration) *program {
	return &program{
		goroutines: [][]line{
			{{text: "go f1()", kind: wire.KindGo}, {text: "sleep()", kind: wire.KindTimer, takes: pause}, {text: "check(n)", kind: wire.KindAssert}},
			{{text: "n++", kind: wire.KindWrite}},
		},
		fails: func(r ran) bool { return r.before("check(n)", "n++") },
	}
}

func TestASleepIsADeadlineWithItsLengthAsTheMargin(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		for _, pause := range []time.Duration{2 * time.Millisecond, 80 * time.Millisecond, 300 * time.Millisecond} {
			f := sleepsFor(pause).skipping(skips).finding(t)
			assert.Equal(t, explain.Deadline, f.Kind, pause)
			assert.InEpsilon(t, pause.Seconds()*1000, *f.MarginMS, 0.16, pause)
			assert.Equal(t, "check(n)", f.First.Text, pause)
			assert.Equal(t, "sleep()", f.Wait.Text, pause)
		}
	})
}

func TestASleepThatCuresNothingIsNotCalledTooShort(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := sleepsFor(80 * time.Millisecond)
		p.goroutines[1] = []line{{text: "start()", kind: wire.KindCall}, {text: "n++", kind: wire.KindWrite}}
		p.fails = func(r ran) bool { return r.at["n++"]-r.at["start()"] > 80*time.Millisecond }
		assert.Nil(t, p.skipping(skips).finding(t).Wait)
	})
}

func TestTheSmallerMarginIsFoundFirst(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(40)
		p.fails = func(r ran) bool {
			return r.before("check(n)", "n++") || r.at["close(ready)"]-r.at["go f1()"] > 100*time.Millisecond
		}
		assert.Equal(t, explain.Order, p.skipping(skips).finding(t).Kind)
	})
}

func TestACorrectTestIsSearchedToTheEndAndNotAccused(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3)
		p.goroutines[0][4].after = "n++"
		answer := p.skipping(skips).hunt(t)
		assert.Empty(t, answer.Findings)
		assert.Equal(t, answer.Coverage.Places, answer.Coverage.PlacesHeld)
		assert.False(t, answer.Coverage.OutOfBudget)
	})
}

func TestACoinTossIsSteeredWhereverTheHoldIs(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		choice := line{text: "select {", kind: wire.KindSelect, cases: []string{"<-done", "<-tick"}, after: "tick()"}
		ticks := []line{{text: "tick()", kind: wire.KindTimer, takes: 8 * time.Millisecond}}
		start := []line{{text: "go f1()", kind: wire.KindGo}}

		p := &program{goroutines: [][]line{append(start, choice), ticks}, fails: func(r ran) bool { return r.took["select {"] == "<-tick" }}
		assert.Contains(t, p.skipping(skips).finding(t).Cause, " ms late and prefers the case `<-tick`")

		p = &program{goroutines: [][]line{slices.Concat(start, []line{{text: "a()", kind: wire.KindCall}, choice}), ticks}}
		p.fails = func(r ran) bool { return r.took["select {"] == "<-tick" && r.before("tick()", "a()") }
		f := p.skipping(skips).finding(t)
		require.Len(t, f.Holds, 2)
		assert.Equal(t, "a()", f.Late.Text)
		assert.True(t, slices.ContainsFunc(f.Holds, func(h wire.Hold) bool { return h.At.Text == "select {" && h.Case == "<-tick" && h.For == 0 }), f.Cause)
	})
}

func TestTwoHoldsOfDifferentLengthsAreFoundTogether(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := &program{
			goroutines: [][]line{
				{{text: "go f1()", kind: wire.KindGo}, {text: "pause()", takes: time.Millisecond}, {text: "load()", kind: wire.KindAtomic}, {text: "store()", kind: wire.KindAtomic}},
				{{text: "swap()", kind: wire.KindAtomic}},
			},
			fails: func(r ran) bool { return r.before("load()", "swap()") && r.before("swap()", "store()") },
		}
		f := p.skipping(skips).finding(t)
		require.Len(t, f.Holds, 2)
		assert.ElementsMatch(t, []string{"store()", "swap()"}, []string{f.Holds[0].At.Text, f.Holds[1].At.Text})
	})
}

func TestARaceThatAHoldLeavesOpenIsSettledByASecond(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := &program{
			goroutines: [][]line{
				slices.Concat([]line{{text: "go f1()", kind: wire.KindGo}, {text: "send()", kind: wire.KindSend}, {text: "prepare()", often: 3 * time.Millisecond}},
					[]line{{text: "get()", kind: wire.KindCall}}, filler("rest", 200)),
				{{text: "pause()", takes: 5 * time.Millisecond}, {text: "set()"}, {text: "receive()", after: "send()", takes: time.Millisecond}, {text: "drop()"}},
			},
			fails: func(r ran) bool { return r.before("set()", "send()") && r.before("get()", "drop()") },
		}
		p.options.Skip = func(key string) bool { return key == "mixtures" } // they could find it by luck
		assert.Regexp(t, "`send..` is .* late and .*`drop..` is .* late", p.skipping(skips).finding(t).Cause)
	})
}

func TestAChanceFailureShowsWhereToHold(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := &program{
			goroutines: [][]line{
				{{text: "go f1()", kind: wire.KindGo}, {text: "go f2()", kind: wire.KindGo}, {text: "pause()", takes: time.Millisecond}, {text: "check(n)"}},
				{{text: "work()", often: 3 * time.Millisecond}, {text: "n++"}},
				filler("other", 400),
			},
			fails: func(r ran) bool { return r.before("check(n)", "n++") },
		}
		answer := p.skipping(skips).hunt(t)
		require.Len(t, answer.Findings, 1)
		assert.Regexp(t, "^fails 20/20 .* `n\\+\\+` is .* late", answer.Findings[0].Cause)
	})
}

func TestAHangIsAFindingWithItsStacks(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3)
		p.hangs, p.fails = p.fails, nil
		f := p.skipping(skips).finding(t)
		assert.True(t, f.Hang)
		assert.Equal(t, "goroutine 1 [chan send]", f.Stacks)
		assert.Equal(t, "hangs 20/20 (control 0/20) when a_test.go:23 `n++` is 50 ms late, and a_test.go:15 `check(n)` runs first", f.Cause)
	})
}

func TestAHangByChanceHidesNoSureOne(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3)
		isLate := p.fails
		p.fails, p.hangs = nil, func(r ran) bool {
			return isLate(r) && r.toss || r.at["tearDown2()"]-r.at["tearDown1()"] > 100*time.Millisecond
		}
		p.options.Budget = 10 * time.Minute
		assert.Equal(t, "tearDown2()", p.skipping(skips).finding(t).Late.Text)
	})
}

func TestAHangThatWasPutOffIsMadeSureInTheEnd(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		choice := line{text: "select {", kind: wire.KindSelect, cases: []string{"<-done", "<-tick"}, after: "tick()"}
		p := readyTooSoon(0)
		p.goroutines[0] = slices.Insert(p.goroutines[0], 0, line{text: "go f2()", kind: wire.KindGo}, line{text: "go f3()", kind: wire.KindGo})
		p.goroutines = append(p.goroutines, []line{{text: "a()", kind: wire.KindCall}, choice}, []line{{text: "tick()", kind: wire.KindTimer, takes: 100 * time.Millisecond}})
		isLate := p.fails
		p.fails, p.hangs = nil, func(r ran) bool {
			return isLate(r) && r.toss || r.took["select {"] == "<-tick" && r.before("tick()", "a()")
		}
		p.options.Budget = 30 * time.Minute
		assert.Contains(t, p.skipping(skips).finding(t).Cause, "prefers the case `<-tick`")
	})
}

func TestATimeoutThatDoesNotComeAgainHidesNoHangBehindIt(t *testing.T) {
	p := readyTooSoon(3)
	isLate, waitedFor := p.fails, false
	p.onTrial = func(r sim.Request) { waitedFor = waitedFor || isLongWait(r) }
	p.fails, p.hangs = nil, func(r ran) bool {
		return isLate(r) && !waitedFor || (r.at["n++"]-r.at["work2()"]).Round(time.Millisecond) == 20*time.Millisecond
	}
	assert.Equal(t, "n++", p.finding(t).Late.Text)
}

func TestAHangIsNamedWhereverTheBudgetEnds(t *testing.T) {
	for budget := 5 * time.Second; budget < 40*time.Second; budget += 2 * time.Second {
		p, hung := readyTooSoon(3), false
		p.fails, p.hangs = nil, func(r ran) bool {
			hangs := (r.at["n++"] - r.at["work2()"]).Round(time.Millisecond) == 20*time.Millisecond
			hung = hung || hangs
			return hangs
		}
		p.options.Budget = budget
		answer := p.hunt(t)
		require.True(t, hung)
		assert.NotEqual(t, 0, exitOf(answer, store.Finished), budget)
	}
}

func TestATimeoutThatDoesNotComeAgainIsListed(t *testing.T) {
	p := readyTooSoon(3)
	isLate, waitedFor := p.fails, false
	p.onTrial = func(r sim.Request) { waitedFor = waitedFor || isLongWait(r) }
	p.fails, p.hangs = nil, func(r ran) bool { return isLate(r) && !waitedFor }
	answer := p.hunt(t)
	assert.Empty(t, answer.Findings)
	require.Len(t, answer.Timeouts, 1)
	assert.Less(t, answer.Timeouts[0].LimitMS, wire.Milliseconds(patience), "the limit that it ran out of")
}

func TestAQuickUnwantedFailureHidesNoHangBehindIt(t *testing.T) {
	p := readyTooSoon(3)
	isLate, waitedFor := p.fails, false
	p.onTrial = func(r sim.Request) { waitedFor = waitedFor || isLongWait(r) }
	p.options.Want = func(f failure.Failure) bool { return f.Signature == "stuck" }
	p.fails, p.hangs = func(r ran) bool { return isLate(r) && waitedFor }, func(r ran) bool {
		return isLate(r) && !waitedFor || (r.at["n++"]-r.at["work2()"]).Round(time.Millisecond) == 20*time.Millisecond
	}
	assert.Equal(t, "n++", p.finding(t).Late.Text)
}

func TestARetryAfterFiveSecondsIsNoHang(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3)
		late := p.fails
		p.fails, p.slowedBy = nil, func(r ran) time.Duration { return time.Duration(count(late(r))) * patience }
		answer := p.skipping(skips).hunt(t)
		assert.Empty(t, answer.Findings)
		assert.Empty(t, answer.Timeouts)
	})
}

func TestAHoldThatFiresMoreOftenThanWatchedIsNoTimeout(t *testing.T) {
	p := readyTooSoon(3)
	p.goroutines[0][4].after, p.revisits = "n++", 20
	answer := p.hunt(t)
	assert.Equal(t, answer.Coverage.Places, answer.Coverage.PlacesHeld)
	assert.Empty(t, answer.Timeouts)
}

func TestAFailureThatTakesFiveSecondsIsNoHangEither(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3)
		p.slowedBy = func(r ran) time.Duration { return time.Duration(count(p.fails(r))) * patience }
		f := p.skipping(skips).finding(t)
		assert.False(t, f.Hang)
		assert.Equal(t, "n++", f.Late.Text)
	})
}

func TestAnEndThatNoWaitCuresIsLeftOut(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3)
		p.fails = func(r ran) bool { return r.at["n++"]-r.at["close(ready)"] > 10*time.Millisecond }
		assert.Nil(t, p.skipping(skips).finding(t).First)
	})
}

func TestOnlyAWantedFailureIsFound(t *testing.T) {
	bothWays(t, func(t *testing.T, skips bool) {
		p := readyTooSoon(3)
		p.options.Want = func(f failure.Failure) bool { return f.Signature == "another" }
		assert.Empty(t, p.skipping(skips).hunt(t).Findings)
	})
}

func TestWhatAnEarlierHuntTriedIsSkipped(t *testing.T) {
	correct := func() *program {
		return &program{goroutines: readyTooSoon(30).goroutines, options: Options{HoldsOnly: true}}
	}
	first := correct().hunt(t)
	again := correct()
	again.options.Skip = func(key string) bool { return slices.Contains(first.Tried, key) }
	assert.Less(t, again.hunt(t).Coverage.Trials, first.Coverage.Trials/10)
}

func TestAHuntThatCouldTryNoHoldIsInconclusive(t *testing.T) {
	p := sleepsFor(2 * time.Second)
	p.options.Budget = 9 * time.Second
	answer := p.hunt(t)
	assert.Equal(t, 3, exitOf(answer, "out of budget"))
	assert.Equal(t, "With trials this slow, --budget 6m41s would do.", answer.Coverage.advice())
}
