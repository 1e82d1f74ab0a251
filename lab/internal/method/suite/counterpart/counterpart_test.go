package counterpart

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

const base = `package q

func Start(q *Queue) {
	q.open()
	go func() {
		q.load(1, 2)
		q.ready.Store(true)
	}()
	q.count++
}

func Stop(q *Queue) {
	close(q.done)
}
`

func buildOf(file, text string) Build {
	var r rewrite.Rewriter
	r.Add(rewrite.Package{ImportPath: "q", Files: []rewrite.File{{Name: file, Text: []byte(text)}}})
	return Build{Table: &r.Table, Text: func(string) string { return text }}
}

func TestAHoldFindsItsPlaceAfterAnEdit(t *testing.T) {
	for name, c := range map[string]struct {
		edit       []string
		held, want string // texts; no place if want is empty
	}{
		"renames":         {[]string{"Start", "Begin", "q.", "queue.", "ready", "up"}, "queue.up.Store(true)", "q.ready.Store(true)"},
		"a new layout":    {[]string{"(1, 2)", "(\n1,\n2,\n)"}, "q.load(", "q.load(1, 2)"},
		"a new statement": {[]string{"q.ready", "log(3)\nq.ready"}, "log(3)", "q.ready.Store(true)"},
		"a new helper":    {[]string{"q.load(1, 2)", "fill(q)", "func Stop", "func fill(q *Queue) { q.n = 7 }\nfunc Stop"}, "q.n = 7", "q.load(1, 2)"},
		"a new goroutine": {[]string{"close(q.done)", "go func() {\nq.n = 7\n}()\nclose(q.done)"}, "q.n = 7", ""},
	} {
		head := buildOf("q/moved.go", strings.NewReplacer(c.edit...).Replace(base))
		held, err := head.Table.Find(wire.Site{File: "q/moved.go", Text: c.held})
		require.NoError(t, err, name)
		hold, found := New(head, buildOf("q/q.go", base)).Hold(wire.Hold{At: held.Site})
		if assert.Equal(t, c.want != "", found, name) && found {
			assert.Equal(t, []string{"q/q.go", "Start", c.want}, []string{hold.At.File, hold.At.Func, hold.At.Text}, name)
		}
	}
}

func TestOnlyAFurtherGoStatementCountsAsAdded(t *testing.T) {
	for name, c := range map[string]struct {
		edit  []string
		lines []int
	}{
		"one more":           {[]string{"close(q.done)", "go close(q.done)"}, []int{13}},
		"one more before it": {[]string{"q.open()", "go func() {\nq.open()\n}()"}, []int{4}},
		"renames":            {[]string{"Start", "Begin", "q.", "queue."}, nil},
		"moved elsewhere":    {[]string{"go func", "func", "close(q.done)", "go close(q.done)"}, nil},
	} {
		added := New(buildOf("q/q.go", strings.NewReplacer(c.edit...).Replace(base)), buildOf("q/q.go", base)).AddedGoroutines()
		assert.ElementsMatch(t, c.lines, lo.Map(added, func(s wire.Site, _ int) int { return s.Line }), name)
	}
}

func TestACheckIsKnownByItsPlaceAmongThoseThatReadAlike(t *testing.T) {
	const checks = `package q

func TestA(t *testing.T) {
	if err := submit(); err != nil {
		t.Fatal(err)
	}
	if err := wait(); err != nil {
		t.Fatal(err)
	}
	if n := count(); n != 3 {
		t.Fatalf("got %d", n)
	}
}
`
	failing := func(text string, line int) failure.Failure {
		lines := strings.Split(text, "\n")
		frame := failure.Frame{File: "q/q_test.go", Line: line, Text: strings.TrimSpace(lines[line-1]), Guard: strings.TrimSpace(lines[line-2])}
		return failure.Failure{Kind: failure.Assertion, Frames: []failure.Frame{frame}}
	}
	for name, c := range map[string]struct {
		edit        []string
		own, theirs int
		want        bool
	}{
		"another check":       {nil, 5, 8, false},
		"new names":           {[]string{"TestA", "TestB", "err", "e"}, 8, 8, true},
		"new names and words": {[]string{"TestA", "TestB", "n := count(); n", "got := count(); got", `"got %d", n`, `"%d, want %d", got, 3`}, 11, 11, true},
		"a new check":         {[]string{"if err := wait", "if err := flush(); err != nil {\nt.Fatal(err)\n}\nif err := wait"}, 8, 8, false},
	} {
		head := strings.NewReplacer(c.edit...).Replace(checks)
		m := New(buildOf("q/q_test.go", head), buildOf("q/q_test.go", checks))
		assert.Equal(t, c.want, m.Alike(failing(head, c.own), failing(checks, c.theirs)), name)
	}
}

func TestAHoldAtARewrittenLineStandsForThoseThatItReplaced(t *testing.T) {
	guarded := buildOf("q/q.go", strings.Replace(base, "q.load(1, 2)", "q.begin()\nif q.ok {\nq.add(1)\n}", 1))
	head := buildOf("q/q.go", strings.Replace(base, "q.load(1, 2)", "q.begin()\nq.save(1, q.ok)", 1))
	held, err := head.Table.Find(wire.Site{File: "q/q.go", Text: "q.save(1, q.ok)"})
	require.NoError(t, err)
	twin, found := New(head, guarded).Hold(wire.Hold{At: held.Site})
	require.True(t, found)
	holds := append(New(guarded, head).Dropped(twin), twin)
	assert.Equal(t, []string{"if q.ok {", "q.add(1)"}, lo.Map(holds, func(h wire.Hold, _ int) string { return h.At.Text }))
	assert.Empty(t, New(guarded, guarded).Dropped(twin))
}

func textOnly(text string) Build { return Build{Text: func(string) string { return text }} }

var withoutStatements = New(textOnly(""), textOnly(""))

func TestAPythonCheckThatIsStillThereIsNoOtherUnderANewName(t *testing.T) {
	const old = "def test_a():\n    assert started\n    assert loaded\n"
	at := func(text string) failure.Failure {
		return failure.Failure{Kind: failure.Assertion, Frames: []failure.Frame{{File: "test_a.py", Func: "test_a", Text: text}}}
	}
	assert.False(t, New(textOnly(old), textOnly(old)).Alike(at("assert loaded"), at("assert started")))
	renamed := textOnly(strings.Replace(old, "started", "running", 1))
	assert.True(t, New(renamed, textOnly(old)).Alike(at("assert running"), at("assert started")))
	assert.False(t, New(renamed, textOnly(old)).Alike(at("assert loaded"), at("assert started")))
}

func TestACheckIsKnownUnderNewNamesAndLayout(t *testing.T) {
	at := func(test, guard, text string) failure.Failure {
		return failure.Failure{Test: test, Kind: failure.Assertion, Frames: []failure.Frame{{File: "q_test.go", Func: test, Guard: guard, Text: text}}}
	}
	old := at("TestA", "n != 3", `t.Fatalf("drained %d", n)`)
	assert.True(t, withoutStatements.Alike(at("TestB", "jobs != 3", `tt.Fatalf( "drained %d", q.jobs, )`), old))
	assert.True(t, withoutStatements.Alike(at("TestA", "n != 3", `t.Fatalf("got %d jobs", n)`), old))
	assert.False(t, withoutStatements.Alike(at("TestA", "lost > 0", `t.Fatalf("lost %d", lost)`), old))
}

func TestAPanicIsKnownWhenItsLineIsSplit(t *testing.T) {
	at := func(text string) failure.Failure {
		return failure.Failure{Test: "TestA", Kind: failure.Panic, Frames: []failure.Frame{{File: "q_test.go", Func: "TestA", Text: text}}}
	}
	joined := at("go func() { ch <- 1 }()")
	assert.True(t, withoutStatements.Alike(joined, at("ch <- 1")))
	assert.True(t, withoutStatements.Alike(at("ch <- 1"), joined))
	assert.False(t, withoutStatements.Alike(joined, at("close(ch)")))
}
