package gotest

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/hook"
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

	h.skipping = nil
	each := at("TestWorkers", "runtime.Gosched()") + "for=1ms,goroutine="
	assert.Equal(t, []int{4, 1, 0}, h.run("TestWorkers", each+"2;"+each+"3,nth=4;"+each+"4", false).held)
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}
