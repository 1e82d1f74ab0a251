package history_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/store/history"
)

func definition(t *testing.T, text, arm string) string {
	t.Helper()
	s, err := scenario.Parse("a.yaml", []byte(text))
	require.NoError(t, err)
	return history.Definition(s, arm)
}

func TestAReleasedBaselineStillMatches(t *testing.T) {
	baseline, err := sweep.ReadBaseline(filepath.FromSlash("../../../e2e/released/testdata/stored/project/nightly.baseline.json"))
	require.NoError(t, err)
	require.Len(t, baseline.Cells, 4)
	for _, cell := range baseline.Cells {
		subject, _ := baseline.Subject(cell.Subject)
		assert.Equal(t, cell.Definition, definition(t, subject.Written, cell.Arm), cell.ID)
	}
}

// awkward has the keys and the kinds of text that the released baseline lacks.
var awkward = `format: 1
name: awkward
files: .
fresh_copy: true
programs: {run: ./b, name: ./a}
package: [jq, procps]
setup: "make\n\nmake install\n"
env: {run: "it's", name: "null", TAB: "a\tb", RAW: !!binary /w==, EMPTY: "", NOTE: "a: b"}
network: true
memory: 1500KiB
steps:
  - {shell: "a\nb", dir: sub, exit: 3, keep_going: true, measure: late, only_failed: true}
  - {run: [echo, é, ` + strings.Repeat("long", 25) + `], want: ""}
  - pause: 90s
`

func TestEveryKindOfTextHashesAsInTheFirstRelease(t *testing.T) {
	assert.Equal(t, "fa060e27695a8fa6", definition(t, awkward, "command"))
}

func TestADefinitionChangesOnlyWithWhatTrialsDo(t *testing.T) {
	const text = "format: 1\ntimeout: 1m\nenv: {A: 1, B: 2}\ncommand: [x, y]\n"
	plain := definition(t, text, "command")
	assert.Equal(t, plain, definition(t, "steps:\n- run: ['x', \"y\"]\nenv:\n  B: '2'\n  A: 1\ntimeout: 60s\ntrials: 7\nabout: z\nexpect: any\nformat: 1\n", "command"))
	assert.NotEqual(t, plain, definition(t, strings.Replace(text, "B: 2", "B: 3", 1), "command"))
	assert.NotEqual(t, plain, definition(t, text+"network: true\n", "command"))
}
