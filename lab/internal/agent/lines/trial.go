package lines

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// MostVisits is how many visits to a line a trace counts. A runtime then stops reporting it, so that a hot loop stays fast.
const MostVisits = 200

// A Rule is a hold as it applies to one statement.
type Rule struct {
	wire.Hold
	Index      int // among the trial's holds
	Statement  int
	From, To   int // the visits that it covers
	Until, Nth int // the statement that it waits for, and which visit; Nth is zero for none
}

// A Visit is one arrival at a statement.
type Visit struct {
	Statement int
	Thread    Thread
	Nth       int
	At, Held  time.Duration
}

// A Thread is one of a JVM, or an operation in Node.
type Thread struct {
	Process, ID int
	// RunsTests is a guess.
	RunsTests bool
}

// A Trial is what the runtimes of one trial are to do, and what they did.
type Trial struct {
	Table *wire.Table
	Rules []Rule
	Trace bool
	// Exact are the statements whose visits are all counted.
	Exact map[int]bool
	Clock *hook.Clock

	mu     sync.Mutex
	visits []Visit
	counts map[int]int
	fired  map[int]int
}

// Saw keeps a visit for the trace.
func (t *Trial) Saw(v Visit) {
	const listed = 32
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[int]int{}
	}
	if t.counts[v.Statement] = max(t.counts[v.Statement], v.Nth); v.Nth <= listed || v.Held > 0 {
		t.visits = append(t.visits, v)
	}
}

// Fired counts a delay by one of the trial's holds.
func (t *Trial) Fired(hold int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fired == nil {
		t.fired = map[int]int{}
	}
	t.fired[hold]++
}

// End adds to a trial what its holds did, and its trace. The trace numbers the statements as its own Sites do, since
// a setup may have added files to those that the host knows.
func (t *Trial) End(trial *wire.Trial) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for hold := range trial.Held {
		trial.Held[hold] += t.fired[hold]
	}
	if !t.Trace {
		return
	}
	trace, ids, threads := &wire.Trace{Counts: map[int]int{}}, map[int]int{}, map[Thread]int{}
	slices.SortStableFunc(t.visits, func(a, b Visit) int { return cmp.Compare(a.At, b.At) })
	for _, v := range t.visits {
		if _, known := ids[v.Statement]; !known {
			ids[v.Statement], trace.Counts[len(trace.Sites)] = len(trace.Sites), t.counts[v.Statement]
			trace.Sites = append(trace.Sites, t.Table.Statements[v.Statement].Site)
		}
		if _, known := threads[v.Thread]; !known {
			// Go's first goroutine only sets the tests up, so the numbers start after it.
			thread := wire.Goroutine{PID: v.Thread.Process, ID: len(threads) + 2, Creator: "thread", CreatedAt: ids[v.Statement]}
			if v.Thread.RunsTests {
				thread.Creator = "testing.main"
			}
			threads[v.Thread], trace.Goroutines = len(threads), append(trace.Goroutines, thread)
		}
		trace.Hits = append(trace.Hits, wire.Hit{Statement: ids[v.Statement], Goroutine: threads[v.Thread], At: v.At, Nth: v.Nth, Held: v.Held})
	}
	trial.Trace = trace
}

// Adopt numbers the statements of such a trace as a table does, and drops those that it lacks.
func Adopt(table *wire.Table, trace *wire.Trace) {
	ids, counts := make([]int, len(trace.Sites)), map[int]int{}
	for i, site := range trace.Sites {
		var known bool
		if ids[i], known = table.ID(site); known {
			counts[ids[i]] = trace.Counts[i]
		} else {
			ids[i] = -1
		}
	}
	for i := range trace.Hits {
		trace.Hits[i].Statement = ids[trace.Hits[i].Statement]
	}
	for i := range trace.Goroutines {
		trace.Goroutines[i].CreatedAt = ids[trace.Goroutines[i].CreatedAt]
	}
	trace.Hits = slices.DeleteFunc(trace.Hits, func(hit wire.Hit) bool { return hit.Statement < 0 })
	trace.Counts, trace.Sites = counts, nil
}

// At finds a place by its file, line and part. The statements of a file must be given.
func At(statements []wire.Statement, line int, part Part) (wire.Statement, bool) {
	i, _ := slices.BinarySearchFunc(statements, line, func(s wire.Statement, line int) int { return s.Line - line })
	for ; i < len(statements) && statements[i].Line == line; i++ {
		if own, _ := PartOf(statements[i].Text); own == part {
			return statements[i], true
		}
	}
	return wire.Statement{}, false
}

// Files has the statements of each file of a language.
func (t *Trial) Files(ofLanguage func(file string) bool) map[string][]wire.Statement {
	files := map[string][]wire.Statement{}
	for rest := t.Table.Statements; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].File == rest[0].File {
			count++
		}
		if ofLanguage(rest[0].File) {
			files[rest[0].File] = rest[:count]
		}
		rest = rest[count:]
	}
	return files
}
