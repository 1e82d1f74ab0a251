package suite

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite"
)

type answer struct {
	Hunt  hunt.Hunt
	Suite suite.Ranking
}

// The second test fails after the first whatever the machine does.
var leaky = map[string]string{
	"go.mod": module,
	"mode/mode_test.go": `package mode

import "testing"

var verbose bool

func TestLoud(t *testing.T) { verbose = true }

func TestQuiet(t *testing.T) {
	if verbose {
		t.Fatal("it is verbose")
	}
}
`,
	"sum/sum_test.go": "package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) { t.Log(1 + 1) }\n",
}

func TestASuiteIsHuntedTestByTestAndOnlyOnce(t *testing.T) {
	w := user.Project(t, leaky)
	var first, second answer
	w.Racelab("hunt", "--json", "--", "go", "test", "./...").Exits(1).Decode(&first)
	require.Len(t, first.Suite.Races, 1)
	assert.Equal(t, []string{"example.com/m/mode.TestLoud"}, first.Suite.Races[0].After)
	assert.Equal(t, "example.com/m/mode.TestQuiet", *first.Hunt.Findings[0].Test)
	assert.Equal(t, 2, w.Racelab("run", "--json", "-n", "2", first.Hunt.Findings[0].Recipe).Exits(1).Cell().Failures)

	w.Racelab("hunt", "--json", "--", "go", "test", "./...").Exits(1).Decode(&second)
	assert.Len(t, second.Suite.Races, 1)
	assert.Equal(t, 1, second.Suite.Trials, "the race is seen once more")

	var sarif struct {
		Runs []struct {
			Results []struct{ Locations json.RawMessage }
		}
	}
	w.Racelab("report", "latest", "--format", "sarif").Exits(0).Decode(&sarif)
	assert.JSONEq(t, `[{"physicalLocation": {"artifactLocation": {"uri": "mode/mode_test.go"}, "region": {"startLine": 10}}}]`, string(sarif.Runs[0].Results[0].Locations))
}

func TestALogWithNoFailureIsBadInput(t *testing.T) {
	w := user.NewWorkspace(t)
	w.Write("job.log", "ok  \texample.com/m\t0.1s\n")
	assert.Contains(t, w.Racelab("hunt", "--like", "job.log", "--", "go", "test", "./...").Exits(2).Stderr, "job.log shows no failed test; looked for")
}

const module = "module example.com/m\n\ngo 1.25\n"

func TestASkippedTestThatCallsChangedCodeIsNoEvidence(t *testing.T) {
	w := user.Project(t, map[string]string{
		"go.mod": module,
		"m.go":   "package m\n\nfunc Fetch() int { return 1 }\n",
		"m_test.go": `package m

import "testing"

func TestFetch(t *testing.T) {
	t.Skip("needs a server")
	Fetch()
}

func TestOther(t *testing.T) { t.Skip("needs a printer") }
`,
	})
	w.Run("sh", "-c", "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m base").Exits(0)
	w.Write("m.go", "package m\n\nfunc Fetch() int { return 2 }\n")
	var found answer
	w.Racelab("hunt", "--json", "--changed", "HEAD", "--", "go", "test", ".").Exits(3).Decode(&found)
	require.Len(t, found.Hunt.Gaps, 1)
	assert.Equal(t, "TestFetch", found.Hunt.Gaps[0].Test)
	assert.Contains(t, found.Hunt.Gaps[0].Text, "needs a server")
}

// Its test fails every time at line 12, with a random id, and its clean-up has the last word.
var jobs = map[string]string{
	"go.mod": module,
	"m_test.go": `package m

import "crypto/rand"
import "testing"

func TestJobs(t *testing.T) {
	t.Cleanup(func() { t.Log("server stopped") })
	if testing.Short() {
		t.Fatal("worker did not start")
	}
	if !testing.Short() {
		t.Fatalf("job %s is lost", rand.Text()[:8])
	}
}
`,
}

func TestNoEntryAcceptsAFailureThatComesEveryTime(t *testing.T) {
	w := user.Project(t, jobs)
	hunt := func(entry string) (printed string) {
		w.Write("accepted.yaml", entry)
		return w.Racelab("hunt", "--accepted", "accepted.yaml", "--", "go", "test", ".").Exits(1).Stdout
	}
	offered := regexp.MustCompile(`accepted:\n.*test: .*\n.*failure: .*is lost.*\n`).
		FindString(hunt("accepted:\n  - {test: TestJobs, failure: 'm_test.go: server stopped'}\n"))
	require.NotEmpty(t, offered)
	assert.Contains(t, hunt(offered), "accepted as a flake")
}

func TestALoggedFailureIsKnownByItsAssertion(t *testing.T) {
	w := user.Project(t, jobs)
	huntLike := func(logged, budget string) user.Ending {
		w.Write("job.log", "--- FAIL: TestJobs (0.02s)\n    m_test.go:"+logged+"\n    m_test.go:7: server stopped\nFAIL\n")
		return w.Racelab("hunt", "--like", "job.log", "--budget", budget, "--", "go", "test", ".")
	}
	huntLike("12: job SMDPOLIW is lost", "10m").Exits(1)
	// A mistaken match would show in the first few trials, and the rest of the search only takes time.
	huntLike("9: worker did not start", "10s").Exits(3)
}

func TestAnExampleThatPrintsItsStackIsSound(t *testing.T) {
	w := user.Project(t, map[string]string{"go.mod": module, "m_test.go": `package m

import (
	"fmt"
	"runtime"
	"testing"
)

func TestNothing(t *testing.T) {}

func Example() {
	callers := make([]uintptr, 20)
	callers = callers[:runtime.Callers(0, callers)]
	frame, _ := runtime.CallersFrames(callers[len(callers)-3:]).Next()
	fmt.Println(frame.Function)
	// Output: main.main
}
`})
	w.Racelab("hunt", "--", "go", "test", ".").Exits(0)
}
