//go:build soak

package suite

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The test has one race: it sleeps where it should wait for the entry that is written in the background.
const journal = `package m

import (
	"sync"
	"testing"
	"time"
)

type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) write(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal) count() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.entries)
}

func (j *journal) open() {
	go j.write("open")
}

func (j *journal) save() {
	j.write("save")
}

func TestJournal(t *testing.T) {
	var j journal
	j.open()
	j.save()
	time.Sleep(100 * time.Millisecond)
	if n := j.count(); n != 2 {
		t.Fatalf("%d entries", n)
	}
}
`

func TestANewRaceIsToldFromAnOldOneThatFailsTheSameCheck(t *testing.T) {
	for name, c := range map[string]struct {
		edit []string
		exit int
	}{
		"a second goroutine":         {[]string{`j.write("save")`, `go j.write("save")`}, 1},
		"a second function literal":  {[]string{`j.write("save")`, `go func() { j.write("save") }()`}, 1},
		"other work is now late":     {[]string{`go j.write("open")`, `j.write("open")`, `j.write("save")`, "go func() {\nj.write(\"save\")\n}()"}, 1},
		"wrapped in a function":      {[]string{`go j.write("open")`, "go func() {\nj.write(\"open\")\n}()"}, 0},
		"wrapped, with a line added": {[]string{`go j.write("open")`, "go func() {\nprintln(\"opening\")\nj.write(\"open\")\n}()"}, 0},
		"started by a helper":        {[]string{`go j.write("open")`, `j.later("open")`, "func TestJournal", "func (j *journal) later(entry string) {\ngo j.write(entry)\n}\n\nfunc TestJournal"}, 0},
		"started by the caller":      {[]string{`go j.write("open")`, `j.write("open")`, "\tj.open()", "\tgo j.open()"}, 0},
		"the check in a helper": {[]string{"if n := j.count(); n != 2 {\n\t\tt.Fatalf(\"%d entries\", n)\n\t}",
			"wantAll(t, &j)\n}\n\nfunc wantAll(t *testing.T, log *journal) {\nt.Helper()\nif got := log.count(); got != 2 {\nt.Fatalf(\"got %d, want 2\", got)\n}"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, map[string]string{"go.mod": module, "m_test.go": journal})
			edited := strings.NewReplacer(c.edit...).Replace(journal)
			require.NotEqual(t, journal, edited)
			w.Write("m_test.go", edited)
			var found answer
			w.Racelab("hunt", "--json", "-n", "8", "--changed", "HEAD", "--", "go", "test", ".").Exits(c.exit).Decode(&found)
			assert.NotEmpty(t, found.Suite.Races)
		})
	}
}

const firstError = `package m

import (
	"sync"
	"testing"
	"time"
)

type results struct {
	mu    sync.Mutex
	kept  []int
	first int
}

func (r *results) add(n int) {
	r.mu.Lock()
	r.kept = append(r.kept, n)
	r.mu.Unlock()
}

func (r *results) finish(n int) {
	if n > 1 {
		r.add(n)
	}
	r.mu.Lock()
	if r.first == 0 {
		r.first = n
	}
	r.mu.Unlock()
}

func TestFirst(t *testing.T) {
	var r results
	var all sync.WaitGroup
	all.Go(func() { r.finish(1) })
	time.Sleep(100 * time.Millisecond)
	all.Go(func() { r.finish(2) })
	all.Wait()
	if r.first != 1 {
		t.Fatal("out of order")
	}
}
`

func TestAnOldRaceIsNotBlamedOnCodeThatItsGoroutineNowRuns(t *testing.T) {
	w := committed(t, map[string]string{"go.mod": "module m\n\ngo 1.26\n", "m_test.go": firstError})
	w.Write("m_test.go", strings.NewReplacer("if n > 1 {\n\t\tr.add(n)\n\t}", "r.save(n)", "add(", "save(").Replace(firstError))
	var found answer
	w.Racelab("hunt", "--json", "-n", "8", "--changed", "HEAD", "--", "go", "test", ".").Exits(0).Decode(&found)
	assert.NotEmpty(t, found.Suite.Races)
}
