package lines_test

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const queue = `package shop.queue;

class Queue {
    void put(String item) {
        ready.countDown(); // too soon
        pool.execute(() -> size++);
    }
}
`

func tableOf(source string) *wire.Table {
	table, _ := lines.Read(fstest.MapFS{"src/Queue.java": {Data: []byte(source)}, "node_modules/a/b.js": {Data: []byte("f()")}})
	return table
}

func TestALineIsFoundAgainAfterAnEditAndAsPeopleSaveIt(t *testing.T) {
	held, err := tableOf(queue).Find(wire.Site{File: "Queue.java", Line: 5})
	require.NoError(t, err)
	assert.Equal(t, wire.Site{File: "src/Queue.java", Line: 5, Func: "Queue.put", Text: "ready.countDown();"}, held.Site)
	assert.Equal(t, "shop.queue", held.Package)

	edited := "\ufeff/*\r\n * Licence.\r\n */\r\npackage shop.queue;\r\nclass Queue {\r\n\tvoid put(String item) {\r\n\t\tlog(item);\r\n\t\tready.countDown();\r\n\t}\r\n}"
	moved, err := tableOf(edited).Find(held.Site)
	require.NoError(t, err)
	assert.Equal(t, 8, moved.Line)
}

func TestAProjectsDependenciesHaveNoPlaces(t *testing.T) {
	_, err := tableOf(queue).Find(wire.Site{File: "b.js", Line: 1})
	assert.ErrorContains(t, err, "no source file b.js outside node_modules")
}

func TestATraceLeavesOutTheFilesThatASetupAdded(t *testing.T) {
	inContainer, _ := lines.Read(fstest.MapFS{"gen/Made.java": {Data: []byte("class Made {}")}, "src/Queue.java": {Data: []byte(queue)}})
	lambda, found := lines.At(inContainer.Statements[1:], 6, lines.Lambda)
	require.True(t, found)
	trial, result := &lines.Trial{Table: inContainer, Trace: true}, new(wire.Trial)
	trial.Saw(lines.Visit{Statement: 0, Nth: 1})
	trial.Saw(lines.Visit{Statement: lambda.ID, Nth: 1, Thread: lines.Thread{ID: 2}})
	trial.End(result)

	onHost := tableOf(queue)
	lines.Adopt(onHost, result.Trace)
	require.Len(t, result.Trace.Hits, 1)
	assert.Equal(t, "lambda in pool.execute(() -> size++);", onHost.Statements[result.Trace.Hits[0].Statement].Text)
	assert.Equal(t, map[int]int{result.Trace.Hits[0].Statement: 1}, result.Trace.Counts)
}
