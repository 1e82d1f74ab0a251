package hunt

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/calls"
)

// world is what a scripted trial is like.
type world struct {
	condition.Condition
	held  map[string]time.Duration // by call and base name, such as "write pid"
	fired int
	// afterFailure says that a trial has failed in this container.
	afterFailure bool
	stage        string
	filtered     bool
	random       *rand.Rand
}

// script is a command whose trials take virtual time, and fail as its functions say.
type script struct {
	t                 *testing.T
	duration          time.Duration
	files             int                         // further places to hold
	extra             []wire.Call                 // further calls of the test's own
	tests             map[string]func(world) bool // wholeCommand for no per-test results
	hangs             func(world) bool
	slowed            func(world) time.Duration
	refuse            func(plan.Block) error
	isGo              bool
	seed              uint64
	options           Options
	cancelAt, timeout time.Duration
	endsAfter         time.Duration // once it has been held this long, it makes no further call

	mu        sync.Mutex
	random    *rand.Rand
	busyUntil time.Time
	trials    int
	cells     []*plan.Cell // of each trial
	took      time.Duration
}

func count(yes bool) int { return lo.Ternary(yes, 1, 0) }

// withHolds is a block's cell with the block's own holds in its condition.
func withHolds(b plan.Block) *plan.Cell {
	cell := *b.Cell
	if len(b.Holds) > 0 {
		cell.Condition = cell.Condition.With(condition.Hold, wire.FormatHolds(b.AllHolds()))
	}
	return &cell
}

func never(world) bool { return false }

func command(t *testing.T, fails func(world) bool) *script {
	return &script{t: t, duration: 50 * time.Millisecond, tests: map[string]func(world) bool{wholeCommand: fails}}
}

// calls is a test that starts a daemon and reads its pid file, with new pids and a new directory in each trial.
func (s *script) calls(n int) calls.Trace {
	dir := fmt.Sprintf("/tmp/tmp.%xq", n*7919+4096)
	test := wire.Call{Process: wire.Process{Program: "test", Parent: wire.LabProgram, Exec: wire.AfterExec, Go: s.isGo}, PID: 10 * n}
	daemon := wire.Call{Process: wire.Process{Program: "daemon", Args: "--dir " + dir, Parent: "test", Exec: wire.AfterExec}, PID: 10*n + 1, ParentPID: 10 * n}
	var calls calls.Trace
	add := func(c wire.Call, name, on string, changes bool) {
		c.Name, c.On, c.Changes, c.At = name, on, changes, time.Duration(len(calls))*time.Millisecond/10
		calls = append(calls, c)
	}
	add(test, "open", "/work/settings", false)
	add(test, "mkdir", dir, false)
	for i := range s.files {
		add(test, "write", fmt.Sprintf("%s/file%d", dir, i), false)
	}
	for _, c := range s.extra {
		c.Process, c.PID = test.Process, test.PID
		add(c, c.Name, c.On, false)
	}
	add(daemon, "open", dir+"/pid", true)
	add(daemon, "write", dir+"/pid", false)
	add(daemon, "listen", wire.OnSocket, false)
	add(test, "stat", dir+"/pid", false)
	add(test, "read", dir+"/pid", false)
	add(test, "exit_group", "", false)
	return calls
}

func (s *script) trial(r sim.Request) (experiment.Result, error) {
	block := r.Block
	if s.refuse != nil {
		if err := s.refuse(block); err != nil {
			return experiment.Result{}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	block.Cell, block.Holds = withHolds(block), nil
	s.cells = append(s.cells, block.Cell)
	s.trials++
	holds := block.AllHolds()
	w := world{Condition: block.Cell.Condition, held: map[string]time.Duration{}, filtered: block.Watch || len(holds) > 0, random: s.random}
	calls, delay := s.calls(s.trials), time.Duration(0)
	calls = slices.DeleteFunc(calls, func(c wire.Call) bool {
		return wire.OnRequest(c.Name) && !slices.ContainsFunc(holds, func(h wire.Hold) bool { return h.Call == c.Name })
	})
	w.stage, w.afterFailure = block.Cell.Stage, r.Container.Failures > 0
	result := experiment.Result{Trial: store.Trial{Status: store.Pass, Held: make([]int, len(holds))}}
	for i, hold := range holds {
		for nth, at := range calls.Occurrences(hold) {
			if hold.Covers(nth+1) && (s.endsAfter == 0 || delay < s.endsAfter) {
				c := &calls[at]
				c.Held, delay = hold.For, delay+hold.For
				w.held[c.Name+" "+path.Base(c.On)] = hold.For
				result.Held[i]++
				w.fired++
			}
		}
		if hold.Call != "sleep" { // which only explains a finding
			assert.LessOrEqual(s.t, hold.For, DefaultMaxHold)
			assert.LessOrEqual(s.t, hold.Allowance(), 2*time.Second)
		}
	}
	delay = min(delay, holdsInTotal*DefaultMaxHold)
	if s.slowed != nil {
		delay += s.slowed(w)
	}
	result.MS = wire.Milliseconds(s.duration + delay)
	for name, fails := range s.tests {
		failed := fails(w)
		if failed {
			result.Status, result.Signature = store.Fail, "it broke"
		}
		if name != wholeCommand {
			result.Tests = append(result.Tests, store.Test{Name: name, Failed: failed})
		}
	}
	if s.hangs != nil && s.hangs(w) {
		result.Status, result.TimedOut, result.MS = store.Fail, true, block.Cell.TimeoutMS
	}
	if block.Watch {
		result.Calls = calls
	}
	if c := block.Cell; c.Stage == "" && s.hangs == nil || c.Condition.Load() > 0 || c.Condition.Cores() > 0 {
		assert.False(s.t, time.Now().Before(s.busyUntil), "%s must have the cores to itself", c.ID)
	}
	s.busyUntil = lo.Latest(s.busyUntil, time.Now().Add(wire.Duration(result.MS)))
	return result, nil
}

// under is the condition that a finding's recipe has.
func (s *script) under(f Finding) condition.Condition {
	cell, _ := lo.Find(s.cells, func(c *plan.Cell) bool { return c.Condition.String() == f.Condition })
	return cell.Condition
}

func (s *script) hunt() (answer *Hunt, err error) {
	s.random = rand.New(rand.NewPCG(s.seed, 0))
	synctest.Test(s.t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if s.cancelAt > 0 {
			defer time.AfterFunc(s.cancelAt, cancel).Stop()
		}
		backend := sim.New(s.seed)
		backend.Script, backend.Sleeps, backend.ContainerTime = s.trial, true, 0
		e, o := experiment.New(backend, experiment.Options{}), s.options
		written := scenario.ForCommand([]string{"test"})
		written.Timeout = s.timeout
		o.Subject, err = e.Make(ctx, written, plan.Source{})
		require.NoError(t, err)
		o.Arm = "command"
		started := time.Now()
		answer, err = Search(ctx, e, o)
		s.took = time.Since(started)
	})
	return answer, err
}
