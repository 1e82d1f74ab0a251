package suite

import (
	"encoding/json"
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
	"go.mod": "module example.com/m\n\ngo 1.25\n",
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
	assert.Zero(t, second.Suite.Trials)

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
