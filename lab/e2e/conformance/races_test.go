//go:build conformance

package conformance_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The guest of another architecture has no tmux, and leaves out the tests with InTmux in their names.

func TestTheRespawnRaceInTmux(t *testing.T) {
	// dash never replaces itself with the pane's command, so under it the read is stale however late it comes.
	ended := measure(workspace(t), "respawn-race", "--plain", "--arm", "naive", "--vary", "SHELL=/bin/dash", "-n", "1")
	assert.Equal(t, 1, ended.Cell().Failures)
	ended = measure(workspace(t), "respawn-race", "--plain", "--arm", "fixed", "-n", "2")
	assert.Equal(t, map[string]int{"sleep": 2}, ended.Cell().Outcomes)
}

func TestTheKillServerRaceInTmux(t *testing.T) {
	w := workspace(t)
	// The built-in shim's 0.3 s can pass before an emulated trial has looked.
	w.Write("later.yaml", "program: tmux\nsubcommand: kill-server\nlate: 4s\n")
	ended := measure(w, "kill-server-window", "--plain", "--shim", "later.yaml", "--arm", "naive,fixed,leak", "-n", "1")
	assert.Equal(t, map[string]int{"still-listening": 1}, ended.Cell("/naive/").Outcomes)
	assert.Equal(t, map[string]int{"pass": 1}, ended.Cell("/fixed/").Outcomes)
	assert.Equal(t, map[string]int{"leaked": 1}, ended.Cell("/leak/").Outcomes)
}

func TestTheSupervisorRace(t *testing.T) {
	w := workspace(t)
	// Go preempts a slow loop, which hides the fault in some trials.
	ended := measure(w, "single-processor-supervisor", "--plain", "--gomaxprocs", "1", "--arm", "naive", "--fail-fast", "-n", "1000")
	require.Len(t, ended.Cell().Signatures, 1)
	assert.Equal(t, `outcome = "ran and did not finish", want "done"`, ended.Cell().Signatures[0].Text)
	ended = measure(w, "single-processor-supervisor", "--plain", "--cores", "1", "--arm", "fixed", "-n", "5")
	assert.Equal(t, map[string]int{"pass": 5}, ended.Cell().Outcomes)
}
