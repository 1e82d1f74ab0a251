package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// runRace wants every expectation to be met, and gives a way to find a cell that had no errors.
func runRace(t *testing.T, args ...string) func(parts ...string) summary.Cell {
	t.Helper()
	ended := user.DockerWorkspace(t).Racelab(append([]string{"run", "--json"}, args...)...).Exits(0)
	return func(parts ...string) summary.Cell {
		t.Helper()
		cell := ended.Cell(parts...)
		require.Zero(t, cell.Errors, cell.ErrorCauses)
		return cell
	}
}

func TestTheRespawnRaceTimesEveryNaiveTrialAndItsFixWorks(t *testing.T) {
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

// only is the signatures of a cell that has one failure, which is no test's.
func only(text string, count int) []summary.Signature {
	return []summary.Signature{{Text: text, Count: count, Failure: &failure.Failure{Message: text, Signature: text}}}
}

func TestOnOneProcessorTheSupervisorFailsAndItsFixWorks(t *testing.T) {
	onOne := []string{"single-processor-supervisor", "--plain", "--gomaxprocs", "1"}
	// The first trial fails on a quiet machine. On a saturated one, Go often preempts the loop.
	cell := runRace(t, append(onOne, "--arm", "naive", "--fail-fast", "-n", "1000")...)
	assert.Equal(t, only(`outcome = "ran and did not finish", want "done"`, 1), cell("/naive/").Signatures)
	cell = runRace(t, append(onOne, "--arm", "fixed", "-n", "20")...)
	assert.Equal(t, map[string]int{"pass": 20}, cell("/fixed/").Outcomes)
}

// shownInTheManual gives the path of an example, whose whole text the manual must contain.
func shownInTheManual(t *testing.T, example string) string {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(labtest.Root(), "docs", "scenarios.md"))
	require.NoError(t, err)
	path := filepath.Join(labtest.Root(), "docs", "examples", example)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(manual), string(text))
	return path
}

func TestTheManualsServiceRunsBesideItsTest(t *testing.T) {
	ended := user.DockerWorkspace(t).Racelab("run", "--json", shownInTheManual(t, "redis/redis.yaml"), "--vary", "LEASE_MS=1,600000", "-n", "2").Exits(1)
	assert.Equal(t, map[string]int{"pass": 2}, ended.Cell("LEASE_MS=600000").Outcomes)
	assert.Equal(t, only("FAIL: the lock expired during the work", 2), ended.Cell("LEASE_MS=1").Signatures)
}

func TestEachCellHasItsOwnHooksAndNumbers(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Write("own.yaml", `
files: none
trials: 2
vary: {MS: 200}
memory: ${MS}MiB
arms:
  prepared:
    before_all: {run: touch /tmp/once}
    before_each: {run: touch $TRIAL_DIR/each}
    steps:
      - {file: /tmp/once}
      - {file: $TRIAL_DIR/each}
      - {pause: '${MS}ms'}
      - {shell: cat /sys/fs/cgroup/memory.max || cat /sys/fs/cgroup/memory/memory.limit_in_bytes, want: 209715200}
  bare:
    steps: [{file: /tmp/once, want: missing}, {file: $TRIAL_DIR/each, want: missing}]
`)
	ended := w.Racelab("run", "--json", "own.yaml").Exits(0)
	assert.Equal(t, map[string]int{"pass": 2}, ended.Cell("/bare/").Outcomes)
	assert.Equal(t, map[string]int{"pass": 2}, ended.Cell("/prepared/").Outcomes)
	assert.GreaterOrEqual(t, *ended.Cell("/prepared/").Latency["trial"].MedianMS, 200.0)
}

func TestTheManualsRaceRunsAsShown(t *testing.T) {
	shownInTheManual(t, "lost-update/slow-mv.yaml")
	cell := runRace(t, shownInTheManual(t, "lost-update/lost-update.yaml"), "-n", "5")
	assert.Positive(t, cell("/naive/", "slow-mv").Outcomes["lost-update"])
	assert.Equal(t, map[string]int{"pass": 5}, cell("/fixed/", "slow-mv").Outcomes)
}

func TestListNamesTheRacesAndPlacesAMistake(t *testing.T) {
	w := user.NewWorkspace(t)
	listed := w.Racelab("list").Exits(0).Stdout
	for _, name := range []string{"respawn-race", "kill-server-window", "single-processor-supervisor", "arm leak", "late-kill", "3.7c"} {
		assert.Contains(t, listed, name)
	}

	w.Write("race.yaml", "command: 'true'\ntrails: 3\n")
	for _, command := range []string{"list", "run"} {
		assert.Equal(t, "racelab: race.yaml:2:1: unknown key `trails`; did you mean `trials`?\n", w.Racelab(command, "race.yaml").Exits(2).Stderr)
	}
}

func TestInitWritesWhatRunWouldDoAndNeverOverwrites(t *testing.T) {
	w := user.NewWorkspace(t)
	require.NoError(t, os.Mkdir(w.Path("races"), 0o755))
	w.Write("slow.yaml", "program: git\nslow: 1s\n")
	flags := []string{"--cpus", "none,.5", "--shim", "slow.yaml", "--vary", "A=1,2", "-n", "7", "--", "./test.sh", "$a b"}
	file := filepath.Join("races", "command.yaml")
	w.Racelab(append([]string{"init", file}, flags...)...).Exits(0)
	written := w.Read(file)
	assert.Contains(t, written, "\ncommand: [./test.sh, '$a b']\n")
	assert.Contains(t, written, "\nfiles: ..\n")

	byFlags := w.Racelab(append([]string{"run", "--dry-run"}, flags...)...).Exits(0).Stdout
	assert.Contains(t, byFlags, "4 cells, 28 trials")
	assert.Equal(t, byFlags, w.Racelab("run", "--dry-run", file).Exits(0).Stdout)

	assert.Contains(t, w.Racelab("init", file).Exits(2).Stderr, "never overwrites")
	assert.Equal(t, written, w.Read(file))

	w.Racelab("init", "--shim", "missing.yaml").Exits(2)
	assert.NoFileExists(t, w.Path("scenario.yaml"))
}
