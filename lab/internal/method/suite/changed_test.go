package suite

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestARenameIsNeverBlamed(t *testing.T) {
	old := madeUp{name: "TestOld", margin: tight, worker: "start"}
	for name, head := range map[string]madeUp{
		"the test":   {name: "TestNew", margin: tight, worker: "start"},
		"its worker": {name: "TestOld", margin: tight, worker: "begin"},
		"both":       {name: "TestNew", margin: tight, worker: "begin"},
	} {
		p := newProject(t, head, sound)
		p.base = []madeUp{old, sound}
		found := p.hunt(changed)
		assert.Equal(t, []string{"in-base: " + head.name}, found.rows(), name)
		assert.Equal(t, verdict.ExitOK, found.Exit, name)
	}
}

func TestAnOlderRaceDoesNotExcuseANewOneWithTheSameFailure(t *testing.T) {
	for name, second := range map[string]time.Duration{"a wider margin": 4 * tight, "a smaller margin": tight / 10} {
		p := newProject(t, madeUp{name: "TestJobs", margin: tight, second: second, edit: "second()"})
		p.base = []madeUp{{name: "TestJobs", margin: tight, second: time.Hour}}
		found := p.hunt(changed)
		require.Equal(t, verdict.ExitBroken, found.Exit, name)
		assert.Equal(t, "second", found.Races[0].Late.Func, name)
	}
}

func TestAnotherSubtestsRaceExcusesNoneUnlessItWasRenamed(t *testing.T) {
	for beside, exit := range map[string]int{"TestJobs/old": verdict.ExitBroken, "TestJobs/other": verdict.ExitOK} {
		p := newProject(t, madeUp{name: "TestJobs", margin: tight, edit: "log()"})
		p.base = []madeUp{{name: "TestJobs", margin: tight}}
		p.spoil = func(r sim.Request, result *experiment.Result) {
			name, results := "TestJobs/old", []sim.Test{sim.Passed("TestJobs")}
			if r.Container.From.Revision == "" {
				name, results = "TestJobs/new", append(results, sim.Passed(beside))
			}
			own := sim.Passed(name)
			if result.Status == store.Fail {
				own = sim.Failed(fatal(name, "not ready"))
			}
			judged := sim.Ran(append(results, own)...).Trial
			judged.Held, judged.MS = result.Held, result.MS
			result.Trial = judged
		}
		assert.Equal(t, exit, p.hunt(changed).Exit, beside)
	}
}

func TestABaseThatRunsOutOfTimeHasNotPassed(t *testing.T) {
	p := newProject(t, madeUp{name: "TestJobs", margin: tight, edit: "log()"})
	p.base = []madeUp{{name: "TestJobs", margin: tight}}
	p.spoil = func(r sim.Request, result *experiment.Result) {
		if r.Container.From.Revision != "" && len(r.AllHolds()) > 0 {
			result.Status, result.TimedOut, result.MS, result.Tests = store.Fail, true, r.Cell.TimeoutMS, nil
		}
	}
	assert.Equal(t, verdict.ExitInconclusive, p.hunt(changed).Exit)
}

func TestAFirstTrialThatWaitsOutADeadlineIsNotTakenForTheTestsTime(t *testing.T) {
	p := newProject(t, madeUp{name: "TestJobs", margin: tight, edit: "log()"})
	p.base = []madeUp{{name: "TestJobs", margin: tight}}
	var first sync.Once
	p.spoil = func(r sim.Request, result *experiment.Result) {
		if !r.List {
			first.Do(func() {
				result.Trial = sim.Ran(sim.Failed(fatal("TestJobs", "not ready"))).Trial
				result.MS = 50_000
			})
		}
	}
	found := p.hunt(changed)
	assert.Equal(t, []string{"in-base: TestJobs"}, found.rows())
	assert.InDelta(t, 3, found.Tests[0].MS, 1)
}

func TestAFailureWithNoRecipeIsOldOnlyIfTheBaseHasItUnderTheSameHold(t *testing.T) {
	for _, c := range []struct {
		inBase   time.Duration
		byItself bool // it also fails one plain trial
		exit     int
	}{{tight, false, verdict.ExitOK}, {tight, true, verdict.ExitOK}, {0, false, verdict.ExitInconclusive}, {0, true, verdict.ExitInconclusive}} {
		p := newProject(t, madeUp{name: "TestJobs", margin: tight, edit: "log()"})
		p.base = []madeUp{{name: "TestJobs", margin: c.inBase}}
		var once sync.Once
		p.spoil = func(r sim.Request, result *experiment.Result) {
			if c.byItself && strings.HasSuffix(r.Cell.ID, "#plain") {
				once.Do(func() { result.Trial = sim.Ran(sim.Failed(fatal("TestJobs", "not ready"))).Trial })
			} else if !r.List && !r.Unstored { // no confirmation has it
				result.Status, result.Tests = store.Pass, sim.Ran(sim.Passed("TestJobs")).Tests
			}
		}
		found := p.hunt(changed)
		assert.Empty(t, found.Races)
		assert.Equal(t, c.exit, found.Exit, c)
	}
}

func TestAnOldRaceIsKnownWhenAnEditChangesWhichVisitHasIt(t *testing.T) {
	p := newProject(t, madeUp{name: "TestJobs", margin: tight, edit: "log()"})
	p.base = []madeUp{{name: "TestJobs", margin: tight}}
	p.spoil = func(r sim.Request, result *experiment.Result) {
		if r.List {
			return
		}
		again := result.Trace.Hits[1]
		result.Trace.Counts[again.Statement]++
		again.Nth, again.Held = 2, 0
		result.Trace.Hits = append(result.Trace.Hits, again)
		racy := lo.Ternary(r.Container.From.Revision == "", 1, 4)
		if !slices.ContainsFunc(r.AllHolds(), func(h wire.Hold) bool { return h.First == racy && h.Last == racy }) {
			result.Status, result.Tests = store.Pass, sim.Ran(sim.Passed("TestJobs")).Tests
		}
	}
	assert.Equal(t, []string{"in-base: TestJobs"}, p.hunt(changed).rows())
}

func TestANewRaceIsAnAlertAtAnEditedLine(t *testing.T) {
	p := newProject(t, sound, madeUp{name: "TestJobs", margin: tight, edit: "nap()"})
	p.base = []madeUp{sound, {name: "TestJobs"}}
	found := p.hunt(changed)
	alerts := found.Answer.(verdict.Alerter).Alerts()
	require.Len(t, alerts, 1)
	assert.Equal(t, "a_test.go:5", found.Races[0].Late.Position())
	assert.Equal(t, "a_test.go:4", alerts[0].At.Position())
}

func TestACheckWithNoBudgetSearchesOnlyBriefly(t *testing.T) {
	p := newProject(t, madeUp{name: "TestA", edit: "log()", takes: time.Second})
	p.base = []madeUp{{name: "TestA"}}
	brief := p.hunt(changed)
	assert.Equal(t, verdict.ExitOK, brief.Exit)
	long := p.hunt(Options{Question: changed.Question, Search: hunt.Options{Budget: time.Hour}, Anew: true})
	assert.Equal(t, Searched, long.states()["TestA"])
	assert.Less(t, brief.SpentMS, long.SpentMS)
}

func TestARememberedRaceThatIsGoneIsNotReported(t *testing.T) {
	p := newProject(t, madeUp{name: "TestJobs", margin: tight}, sound)
	require.Equal(t, verdict.ExitBroken, p.hunt(Options{}).Exit)
	p.head[0].margin = 0 // by something that no digest covers
	found := p.hunt(Options{})
	assert.Equal(t, verdict.ExitOK, found.Exit)
	assert.Equal(t, Searched, found.states()["TestJobs"])
}

func TestARememberedRaceIsReportedAtItsPresentLine(t *testing.T) {
	racy := madeUp{name: "TestJobs", margin: tight}
	p := newProject(t, racy, sound)
	require.Equal(t, "a_test.go:3", p.hunt(Options{}).Races[0].Late.Position())
	p.head = []madeUp{sound, racy}
	assert.Equal(t, "a_test.go:5", p.hunt(Options{}).Races[0].Late.Position())
	assert.Equal(t, 1, p.trials["TestJobs"])
}

func TestTheLedgerTellsEnvironmentsApartAndKeepsNoValue(t *testing.T) {
	for _, setting := range []string{"MODE", "MODE=given"} {
		p := newProject(t, madeUp{name: "TestA"}, sound)
		for _, c := range []struct {
			value  string
			hunted bool
		}{{"-first-secret", true}, {"-first-secret", false}, {"-second-secret", true}} {
			t.Setenv("MODE", c.value)
			if p.env = []string{setting}; setting != "MODE" {
				p.env[0] += c.value
			}
			p.hunt(Options{})
			assert.Equal(t, c.hunted, len(p.trials) > 0, "%s %v", setting, c)
		}
		require.NoError(t, filepath.WalkDir(filepath.Join(p.out, "ledger"), func(name string, _ fs.DirEntry, err error) error {
			text, _ := os.ReadFile(name) // a directory has none
			assert.NotContains(t, name+string(text), "secret")
			return err
		}))
	}
}

func TestAChangeThatBreaksAnUnchangedTestCountsEachTime(t *testing.T) {
	first, other := madeUp{name: "TestFirst"}, madeUp{name: "TestOther"}
	needy, victim := madeUp{name: "TestHurt", needs: first.name}, madeUp{name: "TestHurt", after: first.name}
	for name, c := range map[string]struct {
		base, head []madeUp
		exit       int
	}{
		"what it needs is removed":     {[]madeUp{first, needy}, []madeUp{needy}, verdict.ExitBroken},
		"the same, with one between":   {[]madeUp{first, other, needy}, []madeUp{other, needy}, verdict.ExitBroken},
		"what it cannot follow moves":  {[]madeUp{other, victim, first}, []madeUp{first, other, victim}, verdict.ExitBroken},
		"what it cannot follow is new": {[]madeUp{other, victim}, []madeUp{first, other, victim}, verdict.ExitBroken},
		"a removal that does no harm":  {[]madeUp{first, other, sound}, []madeUp{other, sound}, verdict.ExitOK},
		"it failed so in the base too": {[]madeUp{other, sound, first, victim}, []madeUp{sound, first, victim}, verdict.ExitOK},
	} {
		p := newProject(t, c.head...)
		p.base = c.base
		assert.Equal(t, c.exit, p.hunt(changed).Exit, name)
		assert.Equal(t, c.exit, p.hunt(changed).Exit, "%s, with a ledger", name)
	}
}

func TestACheckWithNoRoomToRunTheTestsTogetherIsNoGoodNews(t *testing.T) {
	base := []madeUp{{name: "TestFirst", quiet: true}}
	for i := range 30 {
		base = append(base, madeUp{name: fmt.Sprint("TestOld", i), quiet: true})
	}
	var last string
	for budget := time.Second; budget < time.Minute; budget += budget / 2 {
		p := newProject(t, append(slices.Clone(base), madeUp{name: "TestNew", quiet: true})...)
		p.base = base
		short := changed
		short.Search.Budget = budget
		found := p.hunt(short)
		if strings.Contains(found.covered(), "among the others") {
			assert.Equal(t, verdict.ExitInconclusive, found.Exit, budget)
			last = found.sentence()
		}
	}
	assert.Contains(t, last, "before the tests had run together")
}
