package statements

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestAnEndIsLedToByTheTestsLineThatStartedItsOwnGoroutine(t *testing.T) {
	table, trace := new(wire.Table), &wire.Trace{Counts: map[int]int{}, Goroutines: []wire.Goroutine{
		{ID: 7, Creator: "testing.(*T).Run", CreatedAt: -1}, {ID: 8, Parent: 7, Creator: "a.Open", CreatedAt: 2}, {ID: 9, Parent: 7, Creator: "a.Open", CreatedAt: 2},
	}}
	for id, s := range []struct {
		function, text string
		kind           wire.Kind
	}{
		{"TestLog", "a := open()", wire.KindTest}, {"open", "return Open()", wire.KindTest}, {"Open", "go drain()", wire.KindGo},
		{"TestLog", "b := open()", wire.KindTest}, {"drain", "write()", 0}, {"TestLog", "start := now()", wire.KindTest | wire.KindTimer},
		{"TestLog", "sleep()", wire.KindTest | wire.KindTimer}, {"TestLog", "check(b.Read())", wire.KindTest}, {"Log.Read", "read()", 0},
	} {
		table.Statements = append(table.Statements, wire.Statement{ID: id, Kind: s.kind, Site: wire.Site{File: "a.go", Line: id + 1, Func: s.function, Text: s.text}})
	}
	table.Index()
	for _, hit := range [][3]int{{0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {3, 0, 0}, {1, 0, 0}, {2, 0, 0}, {4, 1, 1}, {4, 2, 1}, {5, 0, 1}, {6, 0, 2}, {7, 0, 52}, {8, 0, 52}} {
		trace.Counts[hit[0]]++
		trace.Hits = append(trace.Hits, wire.Hit{Statement: hit[0], Goroutine: hit[1], At: time.Duration(hit[2]) * time.Millisecond, Nth: trace.Counts[hit[0]]})
	}
	site := func(id int) wire.Site { return table.Statements[id].Site }
	const test = "example.com/a.TestLog/sub"

	race, _ := RaceAt(table, trace, wire.Hold{At: site(4), First: 1})
	assert.Equal(t, "a := open()", lo.FromPtr(race.LateFrom(test)).Text)

	trace.Hits[7].Held = 130 * time.Millisecond
	race, _ = RaceAt(table, trace, wire.Hold{At: site(4)})
	assert.Equal(t, "b := open()", lo.FromPtr(race.LateFrom(test)).Text)
	assert.Equal(t, "check(b.Read())", lo.FromPtr(race.From(wire.Hold{At: site(8), First: 1}, test)).Text)
	assert.Nil(t, race.From(wire.Hold{At: site(7), First: 1}, test), "it is the test's own line")
	pauses := race.Pauses(50 * time.Millisecond)
	require.Len(t, pauses, 1, "a look at the clock is no pause")
	assert.Equal(t, "sleep()", pauses[0].At.Text)
}
