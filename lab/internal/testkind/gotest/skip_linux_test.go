package gotest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestASearchsBuildSkipsIdleTime(t *testing.T) {
	h := buildWith(t, copyOf(t, "testdata/idle"), "go test -timeout=0", &Hooks{Search: true})
	require.Empty(t, h.table.RealTime)
	const limit = 100 * time.Hour
	run := func(test, holds string, schedule *wire.Schedule) outcome {
		h.skipping = &wire.Skipping{Limit: limit, Schedule: schedule}
		return h.run(test, holds, schedule == nil)
	}

	for test, least := range map[string]time.Duration{"TestSleeps": 9 * time.Hour, "TestServes": 9 * time.Hour, "TestWaitsInASystemCall": 0, "TestWaitsForAChild": 0} {
		o := run(test, "none", nil)
		assert.True(t, o.passed, o.output)
		assert.GreaterOrEqual(t, o.skipped.Time, least, test)
		assert.Equal(t, test == "TestWaitsForAChild", o.skipped.Forked, test)
	}

	stuck := run("TestDeadlocks", "none", nil)
	assert.True(t, stuck.skipped.OutOfTime)
	assert.Contains(t, stuck.output, "idle.TestDeadlocks(")
	for range 20 {
		assert.NotContains(t, run("TestWaitsAsLongAsTheLimit", "none", nil).output, "gave up")
	}

	late := at("TestSignalsTooSoon", "count.Add(1)") + "for=1us"
	assert.Contains(t, run("TestSignalsTooSoon", late, nil).output, "not counted")
	assert.True(t, run("TestSpins", at("TestSpins", "set.Store(true)")+"for=1us", nil).passed, "a lazy hold gives way to a goroutine that spins")
	assert.True(t, run("TestBubble", at("TestBubble", "if time.Since(started) != 0 {")+"for=1s", nil).passed)

	counted := h.find("TestSignalsTooSoon", "count.Add(1)").ID
	drawn := run("TestSignalsTooSoon", "none", &wire.Schedule{Schedule: hook.Schedule{By: hook.ByStatement, Odds: 1}, Only: []int{counted}})
	assert.False(t, drawn.passed)
	assert.Equal(t, []int{counted}, drawn.skipped.Delayed)
	require.Len(t, drawn.skipped.Steps, 1)
	assert.Equal(t, counted, drawn.skipped.Steps[0].Statement)

	assert.True(t, slices.ContainsFunc(h.table.Statements, func(s wire.Statement) bool { return s.Package == "net/http" && s.Foreign }))

	t.Run("copies", func(t *testing.T) { checkCopies(t, h, limit) })

	h.skipping = nil
	each := at("TestWorkers", "runtime.Gosched()") + "for=1ms,goroutine="
	assert.Equal(t, []int{4, 1, 0}, h.run("TestWorkers", each+"2;"+each+"3,nth=4;"+each+"4", false).held)
}

func checkCopies(t *testing.T, h *hooked, limit time.Duration) {
	children, err := process.Adopt()
	require.NoError(t, err)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	require.NoError(t, err)
	defer null.Close()
	copiers := process.Copiers{Census: process.NewCensus(children, nil), Null: int(null.Fd())}
	run := func(number, holds string) (string, []int) {
		parsed, err := wire.ParseHolds(holds)
		require.NoError(t, err)
		shared, err := hold.NewStatements(h.table, parsed, false, &wire.Skipping{Limit: limit}).Begin(h.hooks.File)
		require.NoError(t, err)
		out, err := os.Create(filepath.Join(t.TempDir(), "out"))
		require.NoError(t, err)
		defer out.Close()
		command := process.Command{
			Path: h.binary, Args: []string{h.binary, "-test.run=^TestCopy$"}, Env: []string{"TRIAL=" + number},
			Stdin: int(null.Fd()), Stdout: int(out.Fd()), Stderr: int(out.Fd()),
		}
		child, err := children.Start(copiers.Spawner(command, syscall.ForkExec), command)
		require.NoError(t, err)
		defer child.Close()
		var status syscall.WaitStatus
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			_, err = syscall.Wait4(child.PID, &status, 0, nil)
		}
		trial := wire.Trial{Held: make([]int, len(parsed))}
		shared.End(&trial, false)
		printed, err := os.ReadFile(out.Name())
		require.NoError(t, err)
		require.Zero(t, status, string(printed))
		return string(printed), trial.Held
	}
	counting := "at=copy_test.go,func=call,text=calls++,for=1ms,nth="

	first, _ := run("1", "none")
	assert.Contains(t, first, "copy: true trial: 1 calls: 2")
	second, held := run("2", counting+"2")
	assert.Contains(t, second, "copy: true trial: 2 calls: 2")
	assert.Equal(t, []int{1}, held, "the visit during initialisation is counted")
	assert.NotEqual(t, strings.Split(first, "\n")[1], strings.Split(second, "\n")[1], "each draws its own numbers")

	fresh, held := run("3", counting+"1")
	assert.Contains(t, fresh, "copy: false", "a hold during initialisation needs a fresh start")
	assert.Equal(t, []int{1}, held)
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}
