package suite

import (
	"context"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

const tight = 30 * time.Millisecond

var (
	sound   = madeUp{name: "TestSound", quiet: true}
	fetch   = madeUp{name: "TestFetch", edit: "workTestFetch()", acts: always(sim.Skipped("TestFetch", "needs git"))}
	changed = Options{Question: Question{Base: "abc"}}
)

func always(results ...sim.Test) func(sim.Request) []sim.Test {
	return func(sim.Request) []sim.Test { return results }
}

// once gives a result in the first trial of a stage.
func once(stage string, result sim.Test) func(sim.Request) []sim.Test {
	var done atomic.Bool
	return func(r sim.Request) []sim.Test {
		if r.Cell.Stage == stage && !done.Swap(true) {
			return []sim.Test{result}
		}
		return nil
	}
}

// failsOneIn fails all but every nth trial of a cell if n is negative, and otherwise every nth.
func failsOneIn(n int, f failure.Failure) func(sim.Request) []sim.Test {
	return func(r sim.Request) []sim.Test {
		if (r.Number%n == 0) == (n > 0) {
			return []sim.Test{sim.Failed(f)}
		}
		return nil
	}
}

func accepting(entries ...Acceptance) Options { return Options{Question: Question{Accepted: entries}} }

func TestASkippedTestIsNoEvidenceWhereItIsInQuestion(t *testing.T) {
	edited, unreached := fetch, fetch
	edited.workerEdit, unreached.acts = "hurry()", always(sim.Test{})
	editedSound := sound
	editedSound.edit = "log()"
	const skipped, never = "TestFetch was skipped in", "TestFetch did not run"
	for name, c := range map[string]struct {
		head    []madeUp
		run     string
		options Options
		says    string // empty for good news
	}{
		"one of many":                  {head: []madeUp{fetch, sound}},
		"the only test":                {head: []madeUp{fetch}, says: "needs git"},
		"every test":                   {head: []madeUp{fetch, {name: "TestB", acts: always(sim.Skipped("TestB", ""))}}, says: "needs git"},
		"named":                        {head: []madeUp{fetch, sound}, run: "^(TestFetch|TestSound)$", says: skipped},
		"named in part":                {head: []madeUp{fetch, sound}, run: "Fetch|Sound", says: skipped},
		"only matched":                 {head: []madeUp{fetch, sound}, run: "Test"},
		"named and not reached":        {head: []madeUp{unreached, sound}, run: "TestFetch|TestSound", says: never},
		"named and gone":               {head: []madeUp{sound}, run: "TestFetch|TestSound", says: never},
		"gone from a suite":            {head: []madeUp{sound, {name: "TestB"}}, run: "TestFetch|TestSound|TestB", says: "TestFetch is named"},
		"in the log":                   {head: []madeUp{fetch, sound}, options: like(failure.Failure{Test: "TestFetch"}), says: skipped},
		"in the log and gone":          {head: []madeUp{sound}, options: like(failure.Failure{Test: "TestSound"}, failure.Failure{Test: "TestFetch"}), says: "TestFetch failed in"},
		"a data race, without -race":   {head: []madeUp{sound}, options: like(failure.Failure{Test: "TestSound", Kind: failure.DataRace}), says: "go test -race"},
		"in the log, and not repeated": {head: []madeUp{sound}, options: like(failure.Failure{Test: "TestSound"}), says: "nothing made it fail"},
		"a subtest in the log":         {head: []madeUp{sound}, options: like(failure.Failure{Test: "TestSound/gone"}), says: "TestSound/gone did not run"},
		"calls what has changed":       {head: []madeUp{edited, sound}, options: changed, says: "(needs git)"},
		"far from the change":          {head: []madeUp{fetch, editedSound}, options: changed},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.head...)
			p.base, p.run = []madeUp{fetch, sound}, c.run
			for range 2 { // the second has the ledger
				found := p.hunt(c.options)
				if c.says == "" {
					assert.Equal(t, verdict.ExitOK, found.Exit, found.sentence())
					assert.True(t, found.states()["TestFetch"] == Unchanged || hunt.Of(found.Result).Skipped[0].Reason == "needs git")
				} else {
					assert.Equal(t, verdict.ExitInconclusive, found.Exit)
					assert.Contains(t, found.sentence(), c.says)
					assert.NotEmpty(t, found.Gaps)
				}
			}
		})
	}
}

func TestATestThatSkipsWhenItIsHeldIsNoEvidence(t *testing.T) {
	shy := madeUp{name: "TestShy", acts: func(r sim.Request) []sim.Test {
		if len(r.AllHolds()) > 0 {
			return []sim.Test{sim.Skipped("TestShy", "too slow here")}
		}
		return nil
	}}
	for run, tests := range map[string][]madeUp{"TestShy": {shy}, "TestShy|TestSound": {shy, sound}} {
		p := newProject(t, tests...)
		p.run = run
		found := p.hunt(Options{})
		assert.Equal(t, verdict.ExitInconclusive, found.Exit, run)
		assert.Contains(t, found.sentence(), "too slow here", run)
	}
}

func TestASkipIsSeenWhereOnlyCallsAreWatched(t *testing.T) {
	p := newProject(t, fetch, sound)
	p.run, p.callsOnly = "TestFetch|TestSound", true
	p.spoil = func(_ sim.Request, result *experiment.Result) { result.Trace = nil }
	found := p.hunt(Options{})
	assert.Equal(t, verdict.ExitInconclusive, found.Exit)
	assert.Equal(t, Skipped, found.states()["TestFetch"])
}

func TestATestThatTheBudgetDidNotReachIsNoEvidence(t *testing.T) {
	p := newProject(t, madeUp{name: "TestA"}, madeUp{name: "TestSlow", takes: 20 * time.Second})
	short := Options{Search: hunt.Options{Budget: 15 * time.Second}, Anew: true}
	found := p.hunt(short)
	assert.Equal(t, verdict.ExitInconclusive, found.Exit)
	assert.Contains(t, lo.Map(found.Gaps, func(gap verdict.Gap, _ int) string { return gap.Test }), "TestSlow")
}

func TestASkippedSubtestCountsIfItsTestCanReachTheChange(t *testing.T) {
	partly := fetch
	partly.quiet, partly.acts = true, always(sim.Passed("TestFetch"), sim.Passed("TestFetch/file"), sim.Skipped("TestFetch/git", "needs git"))
	inWorker, inOther := partly, sound
	inWorker.workerEdit, inOther.edit = "hurry()", "log()"
	for want, head := range map[int][]madeUp{verdict.ExitInconclusive: {inWorker, sound}, verdict.ExitOK: {partly, inOther}} {
		p := newProject(t, head...)
		p.base = []madeUp{partly, sound}
		assert.Equal(t, want, p.hunt(changed).Exit)
	}
}

func TestAFailureThatNothingRepeatsIsNeverForgotten(t *testing.T) {
	lost := fatal("TestRare", "lost a job")
	for stage, result := range map[string]sim.Test{
		stageSurvey: sim.Failed(lost), stageOrder: sim.Failed(lost),
		"search": sim.Failed(lost), "plain": sim.FailedOtherwise(lost),
	} {
		t.Run(stage, func(t *testing.T) {
			p := newProject(t, madeUp{name: "TestRare", acts: once(stage, result)}, sound)
			for range 2 {
				found := p.hunt(Options{})
				assert.Equal(t, verdict.ExitInconclusive, found.Exit)
				assert.Regexp(t, `^TestRare failed in 1 of the search's \d+ trials \(lost a job\)`, found.sentence())
				assert.Equal(t, Unsettled, found.states()["TestRare"])
				assert.Contains(t, p.trials, "TestRare")
			}
			assert.Equal(t, verdict.ExitOK, p.hunt(Options{Anew: true}).Exit)
		})
	}
}

func TestASuspectIsNamedWhereverTheBudgetEnds(t *testing.T) {
	exits := map[int]bool{}
	for budget := 4 * time.Second; budget < time.Minute; budget += 3 * time.Second {
		p, failed := newProject(t, madeUp{name: "TestReady", margin: tight, takes: 1500 * time.Millisecond}, sound), false
		found := p.hunt(Options{Search: hunt.Options{Budget: budget}})
		require.NoError(t, found.Stored.Trials(func(trial store.Trial) error {
			failed = failed || trial.Status == store.Fail
			return nil
		}))
		if exits[found.Exit] = true; failed {
			assert.NotEqual(t, verdict.ExitOK, found.Exit, budget)
			assert.Contains(t, found.sentence(), "TestReady fail", budget)
		}
		next := p.hunt(Options{})
		assert.Equal(t, []string{"counts: TestReady"}, next.rows(), budget)
		assert.Empty(t, hunt.Of(next.Result).Unrepeated, budget)
	}
	assert.True(t, exits[verdict.ExitInconclusive] && exits[verdict.ExitBroken], exits)
}

func TestAnInterruptKeepsASuspectInTheLedger(t *testing.T) {
	p := newProject(t, madeUp{name: "TestRare", acts: once("search", sim.Failed(fatal("TestRare", "lost a job")))}, sound)
	p.onTrial = func(r sim.Request, stop context.CancelFunc) {
		if r.Cell.Stage == "plain" {
			stop()
		}
	}
	require.Equal(t, verdict.ExitInterrupted, p.hunt(Options{}).Exit)
	p.onTrial = nil
	assert.Equal(t, verdict.ExitInconclusive, p.hunt(Options{}).Exit)
}

func TestTrialsThatShowNothingAreNoGoodNews(t *testing.T) {
	whole := func(r sim.Request) bool { return len(r.Cell.Condition.Tests()) == 0 }
	for says, spoil := range map[string]func(sim.Request, *experiment.Result){
		"before_each failed": func(_ sim.Request, result *experiment.Result) { *result = sim.Spoiled() },
		"ran out of time in": func(r sim.Request, result *experiment.Result) {
			result.Status, result.TimedOut, result.MS, result.Tests = store.Fail, true, r.Cell.TimeoutMS, nil
			result.Failure = &failure.Failure{Kind: failure.Hang, Signature: "timeout"}
		},
		"not the failure that was asked for": func(_ sim.Request, result *experiment.Result) {
			result.Status, result.Signature = store.Other, "no database"
		},
	} {
		for _, tests := range [][]madeUp{{{name: "TestA"}}, {{name: "TestA"}, sound}} {
			p := newProject(t, tests...)
			p.spoil = func(r sim.Request, result *experiment.Result) {
				if whole(r) || slices.Contains(r.Cell.Condition.Tests(), "TestA") {
					spoil(r, result)
				}
			}
			found := p.hunt(Options{Search: hunt.Options{Budget: time.Hour}})
			assert.Equal(t, verdict.ExitInconclusive, found.Exit, says)
			assert.Contains(t, found.sentence(), says)
		}
	}
}

func TestATestThatRunsOutOfMemoryIsNoGoodNews(t *testing.T) {
	for _, tests := range [][]madeUp{{{name: "TestA"}}, {{name: "TestA"}, sound}} {
		p := newProject(t, tests...)
		p.spoil = func(r sim.Request, result *experiment.Result) {
			if chosen := r.Cell.Condition.Tests(); len(chosen) == 0 || slices.Contains(chosen, "TestA") {
				*result = sim.OutOfMemory()
			}
		}
		found := p.hunt(Options{Search: hunt.Options{Budget: time.Hour}})
		assert.Equal(t, verdict.ExitBroken, found.Exit, found.sentence())
	}
}

func TestAFailureOfTheWholeSuiteThatIsNoTestsIsNamed(t *testing.T) {
	p := newProject(t, madeUp{name: "TestA", quiet: true}, sound)
	p.spoil = func(r sim.Request, result *experiment.Result) {
		if len(r.Cell.Condition.Tests()) == 0 {
			result.Status, result.Signature = store.Fail, "found unexpected goroutines"
		}
	}
	found := p.hunt(Options{})
	assert.Equal(t, verdict.ExitInconclusive, found.Exit)
	assert.Contains(t, found.sentence(), "found unexpected goroutines")
}

func TestAnEntryAcceptsOneFailureOfAFlake(t *testing.T) {
	started := fatal("TestJobs", "not ready")
	racy := madeUp{name: "TestJobs", margin: tight}
	constant := madeUp{name: "TestJobs", acts: always(sim.Failed(started))}
	for name, c := range map[string]struct {
		test  madeUp
		entry string
		want  int
	}{
		"its entry":                   {racy, started.Entry(), verdict.ExitOK},
		"its signature":               {racy, "not ready", verdict.ExitOK},
		"any failure":                 {racy, "", verdict.ExitOK},
		"a frequent flake":            {madeUp{name: "TestJobs", acts: failsOneIn(-4, started)}, started.Entry(), verdict.ExitOK},
		"a clean-up's log line":       {racy, "m_test.go: server stopped", verdict.ExitBroken},
		"a second race":               {madeUp{name: "TestJobs", margin: tight, second: tight, secondSays: "lost"}, started.Entry(), verdict.ExitBroken},
		"now every time":              {constant, started.Entry(), verdict.ExitBroken},
		"any failure, now every time": {constant, "", verdict.ExitBroken},
	} {
		p := newProject(t, c.test, sound)
		for range 2 {
			found := p.hunt(accepting(Acceptance{Test: "TestJobs", Failure: c.entry}))
			assert.Equal(t, c.want, found.Exit, "%s: %s", name, found.sentence())
		}
	}
}

func TestAnAcceptedErrorHidesNoLaterOne(t *testing.T) {
	first := fatal("TestJobs", "not ready")
	both := first
	both.Further = []failure.Failure{fatal("", "DATA LOST")}
	p := newProject(t, madeUp{name: "TestJobs", acts: failsOneIn(2, both)}, sound)
	found := p.hunt(accepting(acceptanceOf(first)))
	require.Equal(t, verdict.ExitBroken, found.Exit)
	assert.Equal(t, "DATA LOST", found.stored.failures()[0].Signature)

	var offered struct{ Accepted []Acceptance }
	require.NoError(t, scenario.Decode("accepted.yaml", []byte(p.hunt(Options{}).stored.entries()), &offered))
	assert.Equal(t, verdict.ExitOK, p.hunt(accepting(offered.Accepted...)).Exit)
}

func TestTheReportGivesTheEntryThatAnOldOneShouldBe(t *testing.T) {
	p := newProject(t, madeUp{name: "TestJobs", margin: tight, message: `a "job": lost`})
	found := p.hunt(accepting(Acceptance{Test: "TestJobs", Failure: "m_test.go: server stopped"}))
	assert.Equal(t, []string{`TestJobs ("m_test.go: server stopped")`}, found.stored.outdated())
	var offered struct{ Accepted []Acceptance }
	require.NoError(t, scenario.Decode("accepted.yaml", []byte(found.stored.entries()), &offered))
	require.Len(t, offered.Accepted, 1)
	assert.Equal(t, verdict.ExitOK, p.hunt(accepting(offered.Accepted...)).Exit)
}

func TestAnOldEntryAcceptsOnlyTheAssertionThatItIdentifies(t *testing.T) {
	drained := func(text, signature string) failure.Failure { return sim.Assertion("TestA/one", 7, text, signature) }
	const format = `t.Fatalf("drained %d jobs, want 3", n)`
	entry := Acceptance{Test: "TestA", Failure: "drained 2 jobs, want 3"}
	assert.True(t, entry.covers(drained(format, "drained 2 jobs, want 3")))
	assert.True(t, entry.covers(drained(format, "drained 1 jobs, want 3")))
	assert.False(t, entry.covers(drained(`t.Fatalf("drained %d jobs, want 5", n)`, "drained 2 jobs, want 5")))

	vague := drained("require.True(t, saved)", "Should be true")
	vague.SharedWords = true
	assert.False(t, Acceptance{Test: "TestA", Failure: "Should be true"}.covers(vague))
	assert.True(t, acceptanceOf(vague).covers(vague))
}

func TestTheBaseExcusesOnlyWhatItHasItself(t *testing.T) {
	old := fatal("TestJobs", "not ready")
	test := func(margin, second time.Duration, acts func(sim.Request) []sim.Test) madeUp {
		return madeUp{name: "TestJobs", margin: margin, second: second, secondSays: "DATA LOST", acts: acts}
	}
	for name, c := range map[string]struct {
		base, head madeUp
		want       int
		says       string
	}{
		"a second race":           {test(tight, 0, nil), test(tight, tight, nil), verdict.ExitBroken, "DATA LOST"},
		"a race beside a flake":   {test(0, 0, failsOneIn(3, old)), test(0, tight, failsOneIn(3, old)), verdict.ExitBroken, "DATA LOST"},
		"a flake that is certain": {test(0, 0, failsOneIn(3, old)), test(0, 0, always(sim.Failed(old))), verdict.ExitBroken, "not ready"},
		"a race that is frequent": {test(tight, 0, nil), test(0, 0, failsOneIn(-3, old)), verdict.ExitBroken, "not ready"},
		"the same flake":          {test(0, 0, failsOneIn(3, old)), test(0, 0, failsOneIn(3, old)), verdict.ExitOK, ""},
		"never passes in either":  {test(0, 0, always(sim.Failed(old))), test(0, 0, always(sim.Failed(old))), verdict.ExitInconclusive, ""},
	} {
		c.head.edit = "log()"
		p := newProject(t, c.head)
		p.base = []madeUp{c.base}
		found := p.hunt(changed)
		assert.Equal(t, c.want, found.Exit, "%s: %s", name, found.sentence())
		if c.says != "" {
			worst := found.stored.failures()[0]
			assert.Equal(t, []any{Counts, c.says}, []any{worst.Standing, worst.Signature}, name)
		}
	}
}

func TestLikeGoesByTheAssertionAndNamesAnyOther(t *testing.T) {
	p := newProject(t, madeUp{name: "TestJob", margin: tight})
	logged := fatal("TestJob", "not ready")
	logged.Test = "example.com/m.TestJob"
	logged.Signature, logged.Frames[0].Line = "job SMDPOLIW is not ready", 40
	assert.Equal(t, []string{"counts: TestJob"}, p.hunt(like(logged)).rows())

	found := p.hunt(like(fatal("TestJob", "lost a job")))
	assert.Equal(t, verdict.ExitInconclusive, found.Exit)
	assert.Contains(t, found.sentence(), "(not ready), which is not the failure that was asked for")
}

// The first release wrote testdata/released. Its TestFetch was skipped, and it could not tell.
func TestAHuntAndALedgerOfTheFirstReleaseOpen(t *testing.T) {
	run, err := store.Open(filepath.Join("testdata", "released", "run"))
	require.NoError(t, err)
	found := judged(t, run)
	assert.Equal(t, verdict.ExitBroken, found.Exit)
	assert.Equal(t, []string{"counts: TestQuiet"}, found.rows())
	assert.Contains(t, found.stored.entries(), `failure: "m_test.go: it is verbose"`)

	old := ledger{dir: filepath.Join("testdata", "released", "ledger")}
	for name, stands := range map[string]bool{"TestQuiet": true, "TestFetch": false} {
		var last entry
		require.NoError(t, store.ReadFile(old.path(name), &last))
		assert.Equal(t, stands, last.stands(), name)
	}
}
