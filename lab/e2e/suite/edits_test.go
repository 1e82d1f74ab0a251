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
