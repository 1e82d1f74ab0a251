package suite

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

var mixed = []madeUp{
	{name: "TestSlow", margin: 200 * time.Millisecond},
	{name: "TestCorrect"},
	{name: "TestQuick", margin: 2 * time.Millisecond, worker: "start"},
	{name: "TestQuiet", quiet: true},
	{name: "TestTwin", margin: 2 * time.Millisecond, worker: "start"},
}

func TestRacesAreRankedWithEveryTestThatTheyBreak(t *testing.T) {
	p := newProject(t, mixed...)
	found := p.hunt(Options{})
	assert.Equal(t, []string{"counts: TestQuick TestTwin", "counts: TestSlow"}, found.rows())
	assert.Equal(t, verdict.ExitBroken, found.Exit)
	assert.InDelta(t, 2, *found.Races[0].MarginMS, 0.4)
	assert.Equal(t, "start", found.Races[0].Late.Func)
	assert.Equal(t, map[string]State{"TestSlow": Broken, "TestCorrect": Searched, "TestQuick": Broken, "TestQuiet": Quiet, "TestTwin": Broken}, found.states())
	assert.Equal(t, 2, p.trials["TestQuiet"], "one to watch it, and one to see that it leaves nothing to chance")
	assert.Regexp(t, `places tried .*: \d of \d \(\d\d%\); \d left in broken tests`, found.covered())

	findings := hunt.Of(found.Result).Findings
	require.Len(t, findings, 3)
	assert.Equal(t, filepath.Join(found.Run, "recipe.yaml"), findings[0].Recipe)
	for _, f := range findings {
		recipe, err := os.ReadFile(f.Recipe)
		require.NoError(t, err)
		assert.Contains(t, string(recipe), *f.Test)
	}
	alerts := found.Answer.(verdict.Alerter).Alerts()
	require.Len(t, alerts, 2)
	assert.Equal(t, "a_test.go:7", alerts[0].At.Position())
	assert.Contains(t, alerts[0].Text, "also breaks TestTwin")
}

func TestASingleTestIsHuntedAsAnyCommandIs(t *testing.T) {
	found := newProject(t, mixed[0]).hunt(Options{})
	assert.IsType(t, hunt.Answer{}, found.Answer)
	assert.Equal(t, verdict.ExitBroken, found.Exit)
}

func TestASingleTestThatFailsWithNoLateEndIsAnAlertAtItsStart(t *testing.T) {
	alerts := newProject(t, madeUp{name: "TestB", needs: "a database"}).hunt(Options{}).Answer.(verdict.Alerter).Alerts()
	require.Len(t, alerts, 1)
	assert.Equal(t, "fails", alerts[0].Rule)
	assert.Equal(t, "a_test.go:2", alerts[0].At.Position())

	onCall := hunt.Hunt{TestAt: alerts[0].At, Findings: []hunt.Finding{{Confirmed: true}, {Confirmed: true, CalledAt: &wire.Site{File: "a.go", Line: 9}}, {}}}
	assert.Equal(t, []string{"a_test.go:2", "a.go:9"}, lo.Map(hunt.Answer{Hunt: &onCall}.Alerts(), func(a verdict.Alert, _ int) string { return a.At.Position() }))
}

func TestAHeldCallHasItsLineHoweverManyTestsThereAre(t *testing.T) {
	saves := madeUp{name: "TestSave", saves: true}
	for _, tests := range [][]madeUp{{saves}, {saves, mixed[3]}} {
		findings := hunt.Of(newProject(t, tests...).hunt(Options{}).Result).Findings
		require.Len(t, findings, 1)
		assert.Equal(t, &wire.Site{File: "a_test.go", Line: 2}, findings[0].CalledAt)
	}
}

func TestAHeldCallWithNoLineIsNamedBrieflyInTheTable(t *testing.T) {
	held := hunt.Finding{
		Cause: "fails 8/8 (control 0/8) when daemon, started by test, is held before write(pid)",
		Holds: []wire.Hold{{Call: "write", On: "pid", Program: "daemon"}},
	}
	assert.Equal(t, "write in daemon is late", Race{failures: []Failure{{Finding: held}}}.cause())
}

func TestASecondHuntSkipsWhatHasNotChanged(t *testing.T) {
	p := newProject(t, slices.Clone(mixed)...)
	first := p.hunt(Options{})
	require.NoError(t, os.RemoveAll(first.Run))

	second := p.hunt(Options{})
	assert.Equal(t, map[string]int{"TestSlow": 1, "TestQuick": 1, "TestTwin": 1}, p.trials, "each race is seen once more")
	assert.Equal(t, first.rows(), second.rows())
	assert.Equal(t, verdict.ExitBroken, second.Exit)
	assert.FileExists(t, second.Races[1].Recipe)

	p.head[0].margin, p.head[0].edit = 0, "wait()"
	assert.Equal(t, []string{"counts: TestQuick TestTwin"}, p.hunt(Options{}).rows())
	assert.ElementsMatch(t, []string{"TestSlow", "TestQuick", "TestTwin", ""}, lo.Keys(p.trials))

	p.hunt(Options{Anew: true})
	assert.Contains(t, p.trials, "TestCorrect")
}

func TestAHuntThatIsStoppedKeepsWhatItConfirmed(t *testing.T) {
	p := newProject(t, mixed...)
	var onDisk []string
	p.onTrial = func(r sim.Request, stop context.CancelFunc) {
		if r.Cell.Stage == "plain" && slices.Contains(r.Cell.Condition.Tests(), "TestSlow") && onDisk == nil {
			dir, _ := store.Find(p.out, "latest")
			live, _ := store.Open(dir)
			onDisk = judged(t, live).rows()
			stop()
		}
	}
	assert.Equal(t, verdict.ExitInterrupted, p.hunt(Options{}).Exit)
	assert.Equal(t, []string{"counts: TestQuick TestTwin"}, onDisk)

	p.onTrial = nil
	assert.Len(t, p.hunt(Options{}).Races, 2)
	assert.Equal(t, 1, p.trials["TestQuick"])
}

func TestABudgetTooShortForAnyHoldIsInconclusive(t *testing.T) {
	p := newProject(t, madeUp{name: "TestA", takes: 20 * time.Second}, madeUp{name: "TestB", takes: 20 * time.Second})
	found := p.hunt(Options{Search: hunt.Options{Budget: 25 * time.Second}})
	assert.Equal(t, verdict.ExitInconclusive, found.Exit)
	var minutes time.Duration
	_, err := fmt.Sscanf(found.sentence(), "The hunt ended before it tried any hold, so it shows nothing; --budget %dm", &minutes)
	require.NoError(t, err, found.sentence())

	found = p.hunt(Options{Search: hunt.Options{Budget: minutes * time.Minute}})
	assert.Equal(t, verdict.ExitOK, found.Exit)
	assert.NotContains(t, lo.Values(found.states()), Waiting)
}

func TestATestThatFailsOnlyAfterAnotherIsReportedWithIt(t *testing.T) {
	tests := lo.Times(9, func(i int) madeUp { return madeUp{name: fmt.Sprint("Test", i), quiet: true} })
	tests[7].after, tests[8].needs = "Test2", "Test1"
	found := newProject(t, tests...).hunt(Options{})
	require.Equal(t, []string{"counts: Test7", "counts: Test8"}, found.rows())
	assert.Equal(t, []string{"Test2"}, found.Races[0].After)
	assert.Contains(t, found.sentence(), "Test7 fails 6/6 (control 0/6) when it runs after Test2")
	assert.Equal(t, "fails 8/8 (control 0/8) when it runs before Test1", found.Races[1].Cause)
	assert.Equal(t, "test-order", found.Races[1].Kind)
	assert.Empty(t, hunt.Of(found.Result).Unprovoked)
}

func TestTheTestsRunTogetherUntilAHuntHasFinishedThat(t *testing.T) {
	p := newProject(t, madeUp{name: "TestA", quiet: true}, madeUp{name: "TestB", quiet: true, after: "TestA"})
	p.onTrial = func(r sim.Request, stop context.CancelFunc) {
		if r.Cell.Stage == stageOrder {
			stop()
		}
	}
	assert.Contains(t, p.hunt(Options{}).covered(), "not covered: 2 tests among the others")

	p.onTrial = nil
	found := p.hunt(Options{})
	assert.Equal(t, []string{"counts: TestB"}, found.rows())
	assert.NotContains(t, found.covered(), "not covered")
	p.hunt(Options{})
	assert.Equal(t, map[string]int{"TestA TestB": 1}, p.trials)

	p.base = p.head
	assert.NotContains(t, p.hunt(Options{Question: Question{Base: "abc"}}).covered(), "not covered")
	assert.NotContains(t, p.trials, "")
}

func TestATestThatAlwaysFailsIsNamed(t *testing.T) {
	found := newProject(t, madeUp{name: "TestA", quiet: true}, madeUp{name: "TestB", needs: "a database"}).hunt(Options{})
	assert.Equal(t, verdict.ExitBroken, found.Exit)
	assert.Contains(t, found.sentence(), "TestB fails with no help")
}

func TestAPullRequestFailsOnlyForARaceThatTheBaseLacks(t *testing.T) {
	const margin = 30 * time.Millisecond
	base := []madeUp{{name: "TestOld", margin: margin}, {name: "TestCorrect"}, {name: "TestUntouched", margin: margin}}
	for _, c := range []struct {
		change func([]madeUp) []madeUp
		rows   []string
		exit   int
	}{
		{func(m []madeUp) []madeUp { return m }, []string{}, verdict.ExitOK},
		{func(m []madeUp) []madeUp { m[0].edit = "log()"; return m }, []string{"in-base: TestOld"}, verdict.ExitOK},
		{func(m []madeUp) []madeUp { m[0].edit, m[0].message = "check()", "lost a job"; return m }, []string{"counts: TestOld"}, verdict.ExitBroken},
		{func(m []madeUp) []madeUp { m[1].edit, m[1].margin = "nap()", margin; return m }, []string{"counts: TestCorrect"}, verdict.ExitBroken},
		{func(m []madeUp) []madeUp { return append(m, madeUp{name: "TestNew", margin: margin}) }, []string{"counts: TestNew"}, verdict.ExitBroken},
	} {
		p := newProject(t, c.change(slices.Clone(base))...)
		p.base = base
		found := p.hunt(Options{Question: Question{Base: "abc"}})
		assert.Equal(t, c.rows, found.rows())
		assert.Equal(t, c.exit, found.Exit, c.rows)
		assert.Equal(t, Unchanged, found.states()["TestUntouched"])
		assert.NotContains(t, p.trials, "TestUntouched")
	}
}

func TestARaceThatAPullRequestMakesTighterIsNew(t *testing.T) {
	for _, c := range []struct {
		base, head, threshold float64
		want                  Standing
	}{{300, 15, 0, Counts}, {130, 70, 100, Counts}, {130, 70, 0, InBase}, {10, 0.2, 0, Counts}, {4, 0.2, 0, Counts}, {2, 0.2, 0, InBase}} {
		p := newProject(t, madeUp{name: "TestWait", margin: wire.Duration(c.head), edit: "hurry()"})
		p.base = []madeUp{{name: "TestWait", margin: wire.Duration(c.base)}}
		found := p.hunt(Options{Question: Question{Base: "abc", IgnoreOverMS: c.threshold}})
		require.Len(t, found.Races, 1)
		assert.Equal(t, c.want, found.Races[0].Standing, c)
		assert.InEpsilon(t, c.base, *found.Races[0].BaseMarginMS, 0.16)
		assert.Contains(t, found.Races[0].margin(), " ms, base ")
	}
}

func TestAcceptedRacesAndGenerousDeadlinesDoNotCount(t *testing.T) {
	file := filepath.Join(t.TempDir(), "accepted.yaml")
	require.NoError(t, os.WriteFile(file, []byte("\uFEFFaccepted:\r\n  - test: TestQuick\r\n  - test: TestTwin\r\n    failure: not ready\r\n    why: soon\r\n"), 0o644))
	accepted, err := ReadAccepted(file)
	require.NoError(t, err)
	p := newProject(t, slices.Clone(mixed)...)
	options := Options{Question: Question{Accepted: accepted, IgnoreOverMS: 100}}
	found := p.hunt(options)
	assert.Equal(t, []string{"over-threshold: TestSlow"}, found.rows())
	assert.Equal(t, verdict.ExitOK, found.Exit)
	assert.Equal(t, 1, p.trials["TestQuick"], "it only has to pass once")
	assert.Equal(t, Searched, found.states()["TestSlow"])

	options.Accepted[1].Failure = "something else"
	assert.Equal(t, []string{"counts: TestTwin", "over-threshold: TestSlow"}, p.hunt(options).rows())

	require.NoError(t, os.WriteFile(file, []byte("accepted:\n  - why: soon\n"), 0o644))
	_, err = ReadAccepted(file)
	assert.ErrorContains(t, err, "accepted.yaml:2")
}

func TestAGenerousRaceDoesNotHideATightOneInTheSameTest(t *testing.T) {
	p := newProject(t, madeUp{name: "TestTwo", margin: 200 * time.Millisecond, second: 35 * time.Millisecond})
	options := Options{Question: Question{IgnoreOverMS: 100}}
	p.onTrial = func(r sim.Request, stop context.CancelFunc) {
		dir, _ := store.Find(p.out, "latest")
		if live, _ := store.Open(dir); r.Cell.Stage == "plain" && len(judged(t, live).Races) > 0 {
			stop()
		}
	}
	stopped := p.hunt(options)
	require.Equal(t, []string{"over-threshold: TestTwo"}, stopped.rows())
	assert.Equal(t, Screened, stopped.states()["TestTwo"])

	p.onTrial = nil
	found := p.hunt(options)
	assert.Equal(t, []string{"counts: TestTwo", "over-threshold: TestTwo"}, found.rows())
	assert.Equal(t, verdict.ExitBroken, found.Exit)
}

func TestLikeLooksForThatFailureAlone(t *testing.T) {
	p := newProject(t, mixed...)
	found := p.hunt(Options{Question: Question{Like: []failure.Failure{{Test: "a.TestSlow", Signature: "not ready"}, {Test: "TestQuick", Signature: "lost a job"}}}})
	assert.Equal(t, []string{"counts: TestSlow"}, found.rows())
	assert.NotContains(t, p.trials, "TestTwin")
}

func TestLikeFallsBackFromASubtestThatDoesNotExist(t *testing.T) {
	found := newProject(t, mixed...).hunt(Options{Question: Question{Like: []failure.Failure{{Test: "TestSlow/renamed", Signature: "not ready"}}}})
	assert.Equal(t, []string{"counts: TestSlow"}, found.rows())
	assert.Contains(t, found.covered(), "TestSlow/renamed did not run here, so its failure was looked for in all of TestSlow")
}

func TestAnEntryForNoListedTestIsWarnedOf(t *testing.T) {
	found := newProject(t, mixed[3]).hunt(Options{Question: Question{Accepted: []Acceptance{{Test: "TestGone"}, {Test: "TestQuiet/part"}}}})
	assert.Equal(t, []string{"--accepted names TestGone, which the command does not run."}, found.stored.Warnings)
	assert.NotContains(t, found.covered(), "TestGone")
}

func TestMergedShardsGiveTheWholeList(t *testing.T) {
	var runs []*store.Run
	for part := range 2 {
		runs = append(runs, newProject(t, mixed...).hunt(Options{Shard: shard.Shard{Part: part + 1, Of: 2}}).Stored)
	}
	merge := func(runs ...*store.Run) hunted {
		dir, err := store.Merge(t.TempDir(), runs, Join)
		require.NoError(t, err)
		run, err := store.Open(dir)
		require.NoError(t, err)
		return judged(t, run)
	}
	whole := merge(runs...)
	assert.Equal(t, []string{"counts: TestQuick TestTwin", "counts: TestSlow"}, whole.rows())
	assert.Len(t, whole.states(), len(mixed))
	assert.FileExists(t, whole.Races[1].Recipe)
	assert.FileExists(t, filepath.Join(whole.Run, "recipe.yaml"))
	assert.Contains(t, merge(runs[0]).sentence(), "1 shard is missing")
}

func TestAHeldCallIsTracedToTheUsersLineOnlyWhereThatIsCertain(t *testing.T) {
	stack := func(call, line string) string {
		return "goroutine 7 gp=0xc000 m=0 [syscall]:\nsyscall.Syscall(0x1)\n\t/usr/local/go/src/syscall/syscall_linux.go:74 +0x25\nsyscall." + call + "(0x5)\n" +
			"\t/usr/local/go/src/syscall/zsyscall_linux_amd64.go:964\nos.(*File).Write(...)\n\tos/file.go:215\nexample.com/m.Save()\n\texample.com/m/file.go:" + line + " +0x4e\n\n"
	}
	files := []string{"file.go", "file_test.go"}
	assert.Equal(t, &wire.Site{File: "file.go", Line: 12}, goCaller(stack("write", "12")+stack("read", "30"), "write", files))
	assert.Nil(t, goCaller(stack("write", "12")+stack("write", "30"), "write", files))
	assert.Nil(t, goCaller(stack("wait4", "12"), "write", files))

	const dump = "Timeout (0:00:02)!\nThread 0x7f01 (most recent call first):\n  File \"/usr/lib/python3.11/pathlib.py\", line 9 in write_text\n  File \"/work/app.py\", line 4 in save\n\n" +
		"Thread 0x7f02 (most recent call first):\n  File \"/work/test_app.py\", line 8 in test_save\n"
	held := wire.Call{PID: 5, Thread: 6, Held: time.Second, Process: wire.Process{Parent: wire.LabProgram}}
	assert.Equal(t, &wire.Site{File: "app.py", Line: 4, Func: "save"}, pythonCaller(dump, []wire.Call{held}))
	held.Parent = "tmux"
	assert.Nil(t, pythonCaller(dump, []wire.Call{held}))
}
