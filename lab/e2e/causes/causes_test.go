// Package causes_test hunts flakes that no delay causes. Every failure here is certain under its recipe.
package causes_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/method/hunt"
)

func cases(t *testing.T) *user.Workspace {
	t.Helper()
	w := user.DockerWorkspace(t)
	require.NoError(t, os.CopyFS(w.Dir, os.DirFS("testdata/cases")))
	return w
}

func hunted(w *user.Workspace, exit int, command string) hunt.Hunt {
	w.T.Helper()
	var printed struct {
		Hunt hunt.Hunt `json:"hunt"`
	}
	w.Racelab(strings.Fields("hunt --json --anew -n 12 " + command)...).Exits(exit).Decode(&printed)
	return printed.Hunt
}

func findingOf(t *testing.T, h hunt.Hunt, test string) hunt.Finding {
	t.Helper()
	for _, f := range h.Findings {
		if strings.HasSuffix(*f.Test, test) {
			require.True(t, f.Confirmed && f.Under.Always(), "%s %s", test, f.Cause)
			return f
		}
	}
	require.Failf(t, "no finding", "%s is not among %+v", test, h)
	return hunt.Finding{}
}

func TestASuiteGetsEachCauseWithItsLinesAndNoFixIsAccused(t *testing.T) {
	// The fix that reads the clock would get a whole search, which the soak tests give it.
	h := hunted(cases(t), 1, "-- go test -skip TestRecentFixed ./maporder ./leadzero ./second ./shuffle")
	assert.Len(t, h.Findings, 4)
	assert.Empty(t, h.Unrepeated)

	walk := findingOf(t, h, "TestList")
	assert.EqualValues(t, "map-order", walk.Kind)
	assert.Equal(t, "for name, active := range profiles {", walk.Where[0].Text)
	assert.Equal(t, walk.Cause, h.Findings[0].Cause, "it fails most often")

	draw := findingOf(t, h, "TestRecode")
	assert.EqualValues(t, "random", draw.Kind)
	assert.Contains(t, draw.Cause, "`rand.Read(scalar)` draws 0x00")
	assert.Positive(t, draw.Plain.Trials)

	second := findingOf(t, h, "TestRecent")
	assert.EqualValues(t, "clock", second.Kind)
	assert.Contains(t, second.Cause, "just before a second ends")
	assert.Len(t, second.Where, 2)

	order := findingOf(t, h, "TestTable")
	assert.EqualValues(t, "test-order", order.Kind)
	assert.Equal(t, []string{"example.com/cases/shuffle.TestOneColumn", "example.com/cases/shuffle.TestTable"}, order.Tests)
	require.NotNil(t, order.Command)
	assert.Contains(t, order.Command.Text, "-shuffle=")
}

func TestEachPinFailsItsTestEveryTimeAndSparesTheFix(t *testing.T) {
	w := cases(t)
	w.Write("pins.yaml", `command: go test ./more ./finalizer
trials: 2
matrix:
  - {test: TestServe TestServeFixed, pin: port}
  - {test: TestTomorrow TestTomorrowFixed, pin: [zone=America/Los_Angeles, "clock=2030-03-09T20:00:00Z"]}
  - {test: TestSeededByTimeFixed, pin: random=1}
  - {test: TestPool, pin: collect}
  - {pin: ['order="TestWrap TestExport"', "collect,at=finalizer/fd_test.go:27"]}
`)
	var failed []string
	for _, cell := range w.Racelab("run", "--json", "pins.yaml").Exits(1).Summary().Cells {
		for _, test := range cell.Tests {
			if assert.Contains(t, []int{0, 2}, test.Failures); test.Failures > 0 {
				failed = append(failed, test.Name[strings.LastIndex(test.Name, ".")+1:])
			}
		}
	}
	assert.ElementsMatch(t, []string{"TestServe", "TestTomorrow", "TestPool", "TestExport"}, failed)
}
