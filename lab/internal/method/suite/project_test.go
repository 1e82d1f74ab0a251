package suite

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
	"github.com/racelab/racelab/lab/internal/vary/calls"
)

// A madeUp test starts a goroutine, and fails if that is late by its margin.
type madeUp struct {
	name    string
	margin  time.Duration // 0 for a correct test
	worker  string        // the function that its goroutine runs; its own by default
	second  time.Duration // the margin of a later statement, which the cheap pass does not hold
	quiet   bool          // it starts none
	after   string        // it fails when that test has run
	needs   string        // it fails unless that one has
	saves   bool          // it fails if its write of a file is held
	message string
	edit    string // changes its source
	takes   time.Duration

	secondSays string // what the second race fails with, if not the same
	workerEdit string
	acts       func(sim.Request) []sim.Test // its results, where that gives any
}

// A project is a package of made-up tests, with its results directory.
type project struct {
	t          *testing.T
	head, base []madeUp
	out        string
	run        string // the pattern of -run
	env        []string
	spoil      func(sim.Request, *experiment.Result)
	callsOnly  bool // its statements cannot be held, as under pytest
	table      *wire.Table
	onTrial    func(sim.Request, context.CancelFunc)

	mu     sync.Mutex
	trials map[string]int // of the last hunt, by the tests that were selected
}

func newProject(t *testing.T, tests ...madeUp) *project {
	t.Helper()
	return &project{t: t, head: tests, out: t.TempDir()}
}

func (p *project) at(from plan.Source) []madeUp {
	return lo.Ternary(from.Revision == "", p.head, p.base)
}

func (m madeUp) workerName() string { return cmp.Or(m.worker, "work"+m.name) }

// build gives each function a line: a test's has its first statement and its check, and a worker's its write.
func (p *project) build(made *plan.Subject, from plan.Source) (err error) {
	lines, table := []string{"package a"}, new(wire.Table)
	add := func(function, text string, kind wire.Kind) {
		site := wire.Site{File: "a_test.go", Line: len(lines), Func: function, Text: text}
		table.Statements = append(table.Statements, wire.Statement{ID: len(table.Statements), Site: site, Package: "a", Kind: kind | wire.KindTest})
	}
	for _, m := range p.at(from) {
		lines = append(lines, fmt.Sprintf("func %s() { go %s(); %s }", m.name, m.workerName(), m.edit))
		add(m.name, "start", lo.Ternary(m.quiet, wire.KindCall, wire.KindGo))
		if !slices.ContainsFunc(table.Statements, func(s wire.Statement) bool { return s.Func == m.workerName() }) {
			lines = append(lines, fmt.Sprintf("func %s() { %s }", m.workerName(), m.workerEdit))
			add(m.workerName(), "ready = true", wire.KindWrite|wire.KindEntry)
		}
		if m.second > 0 {
			lines = append(lines, "func second() {}")
			add("second", "count++", wire.KindWrite)
		}
	}
	if p.table = table; !p.callsOnly {
		made.Statements = table
	}
	text := []byte(strings.Join(lines, "\n"))
	made.Linked = []gotest.Package{{ID: "a.test", Deps: []string{"a"}}, {ID: "a", Dir: ".", Go: map[string][]byte{"a_test.go": text}}}
	made.Stored.Files, err = store.OpenArchives(p.out).Put(func(w io.Writer) error {
		archive := tar.NewWriter(w)
		return cmp.Or(archive.AddFS(fstest.MapFS{"a_test.go": {Data: text}}), archive.Close())
	})
	return err
}

func (p *project) trial(r sim.Request) (result experiment.Result, _ error) {
	tests, selected, holds := p.at(r.Container.From), r.Cell.Condition.Tests(), r.AllHolds()
	if r.List {
		result.Text = []byte(strings.Join(lo.Map(tests, func(m madeUp, _ int) string { return m.name + "\n" }), ""))
		return result, nil
	}
	p.mu.Lock()
	p.trials[strings.Join(selected, " ")]++
	p.mu.Unlock()
	table, now := cmp.Or(r.Cell.Subject.Statements, p.table), time.Millisecond
	result.Held, result.Trace = make([]int, len(holds)), &wire.Trace{Counts: map[int]int{}, Goroutines: []wire.Goroutine{{ID: 6, Creator: "testing.(*T).Run"}, {ID: 7, Creator: "a.Test"}}}
	reach := func(function string, goroutine int) (held time.Duration) {
		s, _ := lo.Find(table.Statements, func(s wire.Statement) bool { return s.Func == function })
		for i, hold := range holds {
			if aim, _ := table.Aim(hold); hold.OnStatement() && slices.Contains(aim.Statements, s.ID) {
				result.Held[i], held = 1, held+hold.For
			}
		}
		result.Trace.Counts[s.ID]++
		result.Trace.Hits = append(result.Trace.Hits, wire.Hit{Statement: s.ID, Goroutine: goroutine, At: now, Nth: 1, Held: held})
		now += held + time.Millisecond
		return held
	}
	if r.Cell.Condition.Pinned(pin.Order) {
		tests = slices.SortedStableFunc(slices.Values(tests), func(a, b madeUp) int { return slices.Index(selected, a.name) - slices.Index(selected, b.name) })
	}
	var ran []string
	var results []sim.Test
	for _, m := range tests {
		if len(selected) > 0 && !slices.ContainsFunc(selected, func(name string) bool { return strings.HasPrefix(name+"/", m.name+"/") }) {
			continue
		}
		reach(m.name, 0)
		var own []sim.Test
		if m.acts != nil {
			own = m.acts(r)
		}
		late := own == nil && !m.quiet && reach(m.workerName(), 1) >= m.margin && m.margin > 0
		message := cmp.Or(m.message, "not ready")
		if !late && m.second > 0 && reach("second", 0) >= m.second {
			late, message = true, cmp.Or(m.secondSays, message)
		}
		late = m.saves && save(r, &result) || late
		switch {
		case own != nil:
		case late || slices.Contains(ran, m.after) || m.needs != "" && !slices.Contains(ran, m.needs):
			own = []sim.Test{sim.Failed(fatal(m.name, message))}
		default:
			own = []sim.Test{sim.Passed(m.name)}
		}
		results, ran, now = append(results, own...), append(ran, m.name), now+m.takes
	}
	judged := sim.Ran(results...).Trial
	judged.Held = result.Held
	result.Trial = judged
	if result.MS = wire.Milliseconds(now); p.spoil != nil {
		p.spoil(r, &result)
	}
	return result, nil
}

func fatal(test, message string) failure.Failure {
	return sim.Assertion(test, 2, fmt.Sprintf("t.Fatal(%q)", message), message)
}

func like(logged ...failure.Failure) Options { return Options{Question: Question{Like: logged}} }

// save makes a system call from line 2, and reports whether it was held.
func save(r sim.Request, result *experiment.Result) (held bool) {
	made := calls.Trace{{Process: wire.Process{Program: "a.test", Parent: wire.LabProgram, Exec: wire.AfterExec}, PID: 1, Name: "write", On: "/tmp/saved", Changes: true}}
	for i, hold := range r.AllHolds() {
		if hold.OnCall() && len(made.Occurrences(hold)) > 0 {
			result.Held[i], made[0].Held, held = 1, hold.For, hold.For >= time.Millisecond
		}
	}
	result.Calls, result.Text = made, []byte("goroutine 7 [syscall]:\nsyscall.write(0x5)\n\tsyscall/zsyscall_linux_amd64.go:964\na.save()\n\ta/a_test.go:2 +0x4e\n")
	return held
}

// hunted is a judged hunt.
type hunted struct {
	*verdict.Result
	Ranking
}

func (p *project) hunt(options Options) hunted {
	p.t.Helper()
	p.trials = map[string]int{}
	var run *store.Run
	synctest.Test(p.t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		backend := sim.New(1)
		backend.Build, backend.Sleeps = p.build, true
		backend.Script = func(r sim.Request) (experiment.Result, error) {
			if p.onTrial != nil {
				p.onTrial(r, cancel)
			}
			return p.trial(r)
		}
		e := experiment.New(backend, experiment.Options{Out: p.out})
		options.Search.NoPatch, options.Search.Trials = true, 6
		written := scenario.ForCommand([]string{wire.BinDir + "/go-test-1/a.test", "-test.run=" + p.run})
		written.PrivateEnv = p.env
		err := Run(ctx, e, written, options)
		if ctx.Err() == nil {
			require.NoError(t, err)
		}
		run, err = e.Finish(err)
		require.NoError(t, err)
	})
	return judged(p.t, run)
}

func judged(t *testing.T, run *store.Run) hunted {
	t.Helper()
	r, err := verdict.Of(run, Judge)
	require.NoError(t, err)
	answer, _ := r.Answer.(Answer)
	return hunted{r, answer.Suite}
}

// rows gives each race as its standing and the tests that it breaks.
func (h hunted) rows() []string {
	return lo.Map(h.Races, func(race Race, _ int) string { return string(race.Standing) + ": " + strings.Join(race.tests(), " ") })
}

func (h hunted) states() map[string]State {
	return lo.SliceToMap(h.Tests, func(t Test) (string, State) { return t.Name, t.State })
}

func (h hunted) covered() string {
	return strings.Join(h.stored.coverage(hunt.Of(h.Result).Coverage), "\n")
}

func (h hunted) sentence() string { return h.Answer.Page(h.Result).Finding }
