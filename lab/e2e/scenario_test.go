package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
)

// inScenarioDir runs racelab in dir.
func inScenarioDir(t *testing.T, dir string, args ...string) (stdout, stderr string, exit int) {
	t.Helper()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(t.Context(), labtest.Racelab(t), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errOut
	if err := cmd.Run(); err != nil {
		require.ErrorAs(t, err, new(*exec.ExitError))
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

type raceCell struct {
	ID         string
	Trials     int
	Failures   int
	Errors     int
	Outcomes   map[string]int
	Signatures []struct{ Text string }
	Latency    map[string]struct{ N int }
}

// runRace wants every expectation to hold, and gives a way to find a cell by parts of its id.
func runRace(t *testing.T, args ...string) func(parts ...string) raceCell {
	t.Helper()
	labtest.NeedDocker(t)
	stdout, stderr, exit := inScenarioDir(t, t.TempDir(), append([]string{"run", "--json"}, args...)...)
	require.Zero(t, exit, "%s\n%s", stderr, stdout)
	var summary struct{ Cells []raceCell }
	require.NoError(t, json.Unmarshal([]byte(stdout), &summary))
	return func(parts ...string) raceCell {
		t.Helper()
		var found []raceCell
		for _, cell := range summary.Cells {
			matches := true
			for _, part := range parts {
				matches = matches && strings.Contains(cell.ID, part)
			}
			if matches {
				found = append(found, cell)
			}
		}
		require.Len(t, found, 1, parts)
		require.Zero(t, found[0].Errors)
		return found[0]
	}
}

func TestTheRespawnRaceTimesEveryNaiveTrialAndItsFixHolds(t *testing.T) {
	cell := runRace(t, "respawn-race", "--plain", "-n", "5")
	assert.Equal(t, 5, cell("/naive/").Latency["window"].N)
	assert.Equal(t, map[string]int{"sleep": 5}, cell("/fixed/").Outcomes)
}

func TestUnderDashTheRespawnedPaneStaysStale(t *testing.T) {
	cell := runRace(t, "respawn-race", "--plain", "--arm", "paused", "--vary", "SHELL=/bin/dash", "-n", "3")
	assert.Equal(t, 3, cell("/paused/").Failures)
}

func TestALateKillBreaksThePauseButNotTheFix(t *testing.T) {
	cell := runRace(t, "kill-server-window", "--plain", "--shim", "late-kill", "-n", "5")
	naive := cell("/naive/")
	assert.Equal(t, naive.Failures, naive.Latency["window"].N)
	assert.Positive(t, cell("/paused/").Outcomes["still-listening"])
	assert.Equal(t, map[string]int{"pass": 5}, cell("/fixed/").Outcomes)
	assert.Equal(t, map[string]int{"leaked": 5}, cell("/leak/").Outcomes)
}

func TestOnOneProcessorTheSupervisorFailsAndItsFixHolds(t *testing.T) {
	onOne := []string{"single-processor-supervisor", "--plain", "--gomaxprocs", "1"}
	// The first trial fails on a quiet machine. On a saturated one, Go often preempts the loop.
	cell := runRace(t, append(onOne, "--arm", "naive", "--fail-fast", "-n", "1000")...)
	assert.Equal(t, []struct{ Text string }{{`outcome = "ran and did not finish", want "done"`}}, cell("/naive/").Signatures)
	cell = runRace(t, append(onOne, "--arm", "fixed", "-n", "20")...)
	assert.Equal(t, map[string]int{"pass": 20}, cell("/fixed/").Outcomes)
}

func TestTheManualsRaceRunsAsShown(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(labtest.Root(), "docs", "scenarios.md"))
	require.NoError(t, err)
	dir := filepath.Join(labtest.Root(), "docs", "examples", "lost-update")
	for _, name := range []string{"increment.sh", "slow-mv.yaml", "lost-update.yaml"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Contains(t, string(manual), string(text))
	}

	cell := runRace(t, filepath.Join(dir, "lost-update.yaml"), "-n", "5")
	assert.Positive(t, cell("/naive/", "slow-mv").Outcomes["lost-update"])
	assert.Equal(t, map[string]int{"pass": 5}, cell("/fixed/", "slow-mv").Outcomes)
}

func TestListNamesTheRacesAndPlacesAMistake(t *testing.T) {
	dir := t.TempDir()
	stdout, _, exit := inScenarioDir(t, dir, "list")
	assert.Zero(t, exit)
	for _, name := range []string{"respawn-race", "kill-server-window", "single-processor-supervisor", "arm leak", "late-kill", "3.7c"} {
		assert.Contains(t, stdout, name)
	}

	require.NoError(t, os.WriteFile(filepath.Join(dir, "race.yaml"), []byte("command: 'true'\ntrails: 3\n"), 0o644))
	for _, command := range []string{"list", "run"} {
		_, stderr, exit := inScenarioDir(t, dir, command, "race.yaml")
		assert.Equal(t, 2, exit)
		assert.Equal(t, "racelab: race.yaml:2:1: unknown key `trails`; did you mean `trials`?\n", stderr)
	}
}

func TestInitWritesWhatRunWouldDoAndNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "races"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "slow.yaml"), []byte("program: git\nslow: 1s\n"), 0o644))
	flags := []string{"--cpus", "none,.5", "--shim", "slow.yaml", "--vary", "A=1,2", "-n", "7", "--", "./test.sh", "$a b"}
	file := filepath.Join("races", "command.yaml")
	_, stderr, exit := inScenarioDir(t, dir, append([]string{"init", file}, flags...)...)
	require.Zero(t, exit, stderr)
	written, err := os.ReadFile(filepath.Join(dir, file))
	require.NoError(t, err)
	assert.Contains(t, string(written), "\ncommand: [./test.sh, '$a b']\n")
	assert.Contains(t, string(written), "\nfiles: ..\n")

	byFlags, _, _ := inScenarioDir(t, dir, append([]string{"run", "--dry-run"}, flags...)...)
	byFile, _, _ := inScenarioDir(t, dir, "run", "--dry-run", file)
	assert.Contains(t, byFlags, "4 cells, 28 trials")
	assert.Equal(t, byFlags, byFile)

	_, stderr, exit = inScenarioDir(t, dir, "init", file)
	assert.Equal(t, 2, exit)
	assert.Contains(t, stderr, "never overwrites")
	after, err := os.ReadFile(filepath.Join(dir, file))
	require.NoError(t, err)
	assert.Equal(t, written, after)

	_, _, exit = inScenarioDir(t, dir, "init", "--shim", "missing.yaml")
	assert.Equal(t, 2, exit)
	assert.NoFileExists(t, filepath.Join(dir, "scenario.yaml"))
}
