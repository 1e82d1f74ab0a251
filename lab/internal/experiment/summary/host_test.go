package summary_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// warningsOn runs one trial on eight CPUs.
func warningsOn(t *testing.T, under condition.Condition, imageArch string) string {
	t.Helper()
	lab := sim.New(1)
	lab.Machine.CPUs = 8
	lab.Started = func(c *sim.Container) { c.Arch = imageArch }
	e := experiment.New(lab, experiment.Options{Out: t.TempDir()})
	require.NoError(t, e.Begin(store.KindRun, "race"))
	run, err := e.Finish(e.Run(t.Context(), []plan.Block{{Cell: lab.Cell("a", under, 0), Count: 1}}, nil))
	require.NoError(t, err)
	return strings.Join(summarise(t, run).Cells[0].Warnings, "\n")
}

func TestALoadThatLeavesCoresIdleIsWarnedOf(t *testing.T) {
	assert.Contains(t, warningsOn(t, condition.Condition{condition.Load: "4"}, ""), "The load left cores idle (it kept 4 of 8 busy)")
	for _, contends := range []condition.Condition{
		{}, {condition.Load: "8"}, {condition.Load: "2x"},
		{condition.Load: "4", condition.Cores: "2"}, {condition.Load: "4", condition.CPUs: "0.5"},
	} {
		assert.Empty(t, warningsOn(t, contends, ""), contends)
	}
}

func TestAnEmulatedImageIsWarnedOf(t *testing.T) {
	assert.Contains(t, warningsOn(t, nil, "arm64"), "The image is for arm64, which the engine had to emulate")
}
