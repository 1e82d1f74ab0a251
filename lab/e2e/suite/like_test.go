package suite

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/agent/failure"
)

func TestALogsFailureIsRepeatedWithItsFlags(t *testing.T) {
	for name, c := range map[string]struct {
		kind  failure.Kind
		taken []string
	}{"like-background-panic": {kind: failure.Panic}, "like-data-race": {failure.DataRace, []string{"-race"}}} {
		t.Run(name, func(t *testing.T) {
			w := user.Project(t, sample(t, name+"/base"))
			log, err := filepath.Abs(filepath.Join("testdata", name, "ci.log"))
			require.NoError(t, err)
			var found answer
			w.Racelab("hunt", "--json", "-n", "6", "--like", log, "--", "go", "test", "./...").Exits(1).Decode(&found)
			require.NotEmpty(t, found.Hunt.Findings)
			assert.Equal(t, c.kind, found.Hunt.Findings[0].Failure.Kind)
			if c.kind == failure.Panic {
				require.NotNil(t, found.Hunt.Findings[0].Patch, "it splits the line that panics")
				assert.Positive(t, found.Hunt.Findings[0].Patch.Failures)
			}
			assert.Equal(t, c.taken, found.Suite.Taken)
		})
	}
}

func TestALogsOrderOfTestsIsRepeated(t *testing.T) {
	w := user.Project(t, map[string]string{"go.mod": module, "m_test.go": `package m

import "testing"

var verbose bool

func TestQuiet(t *testing.T) {
	if verbose {
		t.Fatal("it is verbose")
	}
}

func TestLoud(t *testing.T) { verbose = true }
`})
	w.Write("job.log", "-test.shuffle 2\n--- FAIL: TestQuiet (0.00s)\n    m_test.go:9: it is verbose\nFAIL\nFAIL\texample.com/m\t0.003s\n")
	ending := w.Racelab("hunt", "--like", "job.log", "--", "go", "test", ".").Exits(1)
	assert.Contains(t, ending.Stdout, "taken from the log: -shuffle=2")
	assert.Contains(t, ending.Stdout, "after TestLoud")
}
