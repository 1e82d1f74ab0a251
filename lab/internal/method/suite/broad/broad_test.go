package broad

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// traced has a statement of each kind, on its line, run in that order by the goroutines given.
func traced(kinds []wire.Kind, goroutines ...int) Watched {
	w := Watched{Table: new(wire.Table), Trace: &wire.Trace{Goroutines: []wire.Goroutine{
		{ID: 1}, {ID: 6, Creator: "testing.(*T).Run"}, {ID: 7, Creator: "m.Start"}, {ID: 8, Creator: "m.Start"},
	}}}
	for id, kind := range kinds {
		w.Table.Statements = append(w.Table.Statements, wire.Statement{ID: id, Kind: kind, Site: wire.Site{File: "a.go", Line: id + 1}})
		w.Trace.Hits = append(w.Trace.Hits, wire.Hit{Statement: id, Goroutine: goroutines[id], Nth: 1})
	}
	return w
}

func TestOnlyATestThatMeetsNobodyIsQuiet(t *testing.T) {
	assert.True(t, traced([]wire.Kind{wire.KindTimer, wire.KindLock}, 0, 1).IsQuiet(), "a timer in init is not the test's")
	assert.False(t, traced([]wire.Kind{wire.KindTimer}, 1).IsQuiet())
	assert.False(t, traced([]wire.Kind{wire.KindCall, wire.KindCall}, 1, 2).IsQuiet())

	own := wire.Call{Name: "open", Process: wire.Process{Parent: wire.LabProgram}}
	assert.True(t, Watched{Calls: []wire.Call{own}}.IsQuiet())
	own.Thread = 9
	assert.False(t, Watched{Calls: []wire.Call{own}}.IsQuiet())
	assert.False(t, Watched{Calls: []wire.Call{{Name: "open", Process: wire.Process{Parent: "python3"}}}}.IsQuiet())
}

func TestEachClassSlowsOneGoroutineWithinTheTestsShare(t *testing.T) {
	kinds := []wire.Kind{wire.KindCall, wire.KindGo, wire.KindCall, wire.KindCall, wire.KindCall, wire.KindSend, wire.KindCall, wire.KindAssert}
	rounds := traced(kinds, 1, 1, 2, 2, 3, 2, 2, 1).Classes(300 * time.Millisecond)
	lines := lo.Map(rounds[1], func(class []wire.Hold, _ int) []int {
		return lo.Map(class, func(h wire.Hold, _ int) int { return h.At.Line })
	})
	assert.Equal(t, [][]int{{3, 6, 7}, {2, 8}}, lines)
	assert.Equal(t, briefHold, rounds[0][0][0].For)
	assert.Equal(t, 100*time.Millisecond, rounds[1][0][0].For)
}

func TestTheStartOfAServersChildrenIsTheFirstClassOfCalls(t *testing.T) {
	call := func(pid int, program, parent, name, on string) wire.Call {
		return wire.Call{PID: pid, ParentPID: pid - 1, Name: name, On: on, Process: wire.Process{Program: program, Parent: parent, Exec: wire.AfterExec}}
	}
	seen := []wire.Call{
		call(2, "python3", wire.LabProgram, "write", "/tmp/a"), call(3, "python3", "python3", "execve", "/bin/server"),
		call(3, "server", "python3", "bind", "/tmp/s"), call(4, "server", "server", "execve", "/bin/sh"), call(2, "python3", wire.LabProgram, "connect", "/tmp/s"),
	}
	for i := range seen {
		seen[i].At = time.Duration(i+1) * time.Millisecond
	}
	names := lo.Map(Watched{Calls: seen}.callClasses(), func(h wire.Hold, _ int) string { return h.Call + " under " + h.Parent })
	assert.Equal(t, []string{"execve under server", "bind under python3"}, names)
}
