//go:build conformance

package conformance_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/store"
)

// measure gives trials all the time that they may need, and wants every expectation met.
func measure(w *user.Workspace, args ...string) user.Ending {
	w.T.Helper()
	return w.Racelab(append([]string{"run", "--json", "--timeout", "5m"}, args...)...).Exits(0)
}

func stored(w *user.Workspace, ended user.Ending) *store.Run {
	w.T.Helper()
	run, err := store.Open(w.Path(ended.Summary().Run))
	require.NoError(w.T, err)
	return run
}

func engineCPUs(w *user.Workspace) int {
	w.T.Helper()
	cpus, err := strconv.Atoi(ask(w, "info", "--format", "{{.NCPU}}"))
	require.NoError(w.T, err)
	return cpus
}

func TestLimitsAreAppliedAndReadBack(t *testing.T) {
	w := workspace(t)
	all := engineCPUs(w)
	w.Write("limits.yaml", `
trials: 1
timeout: 5m
memory: 200MiB
processes: 100
command: [sh, -c, 'echo $(nproc) cores; false']
`)
	ended := w.Racelab("run", "--json", "limits.yaml", "--cpus", "0.5", "--cores", fmt.Sprint("1,", all)).Exits(1)
	require.Len(t, ended.Summary().Cells, 2)
	for _, cell := range ended.Summary().Cells {
		cores := cell.Condition.Cores()
		require.Len(t, cell.Signatures, 1)
		assert.Equal(t, fmt.Sprint(cores, " cores"), cell.Signatures[0].Text)
		assert.Equal(t, &cores, cell.Observed.Cores)
		assert.Equal(t, new(0.5), cell.Observed.CPUs)
		assert.Equal(t, new(int64(200<<20)), cell.Observed.MemoryBytes)
		assert.Equal(t, new(int64(100)), cell.Observed.Processes)
	}
}

func TestThrottlingIsCounted(t *testing.T) {
	w := workspace(t)
	// The trial spins until the kernel has throttled it twice.
	ended := measure(w, "-n", "1", "--cpus", "0.5", "--", "sh", "-c", `
		throttled() { cat /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat 2>/dev/null | sed -n 's/^nr_throttled //p'; }
		before=$(throttled); until [ $(throttled) -gt $((before + 1)) ]; do :; done`)
	require.NotNil(t, ended.Cell().Observed.ThrottledShare)
	assert.Positive(t, *ended.Cell().Observed.ThrottledShare)
	assert.Positive(t, *stored(w, ended).Blocks[0].Usage.ThrottledPeriods)
}

func TestALoadFillsEveryCoreOrSaysThatItDidNot(t *testing.T) {
	w := workspace(t)
	// The trial waits until so many threads are runnable at once.
	const awaitBusy = `until [ $(cat /proc/[0-9]*/task/*/stat 2>/dev/null | grep -c ') R ') -ge $0 ]; do :; done`
	const idle = "The load left cores idle"
	full := measure(w, "-n", "1", "--load", "2x", "--", "sh", "-c", awaitBusy, strconv.Itoa(2*engineCPUs(w)+1)).Cell()
	assert.NotContains(t, fmt.Sprint(full.Warnings), idle)
	assert.Contains(t, fmt.Sprint(measure(w, "-n", "1", "--load", "1", "--", "true").Cell().Warnings), idle)
}

func TestATrialThatRunsOutOfMemoryIsAFailure(t *testing.T) {
	// The kernel may kill the agent too, so the earlier trial gets time to leave it.
	cell := workspace(t).Racelab("run", "--json", "--timeout", "5m", "-n", "3", "--memory", "64m", "--",
		"sh", "-c", `[ $TRIAL != 2 ] || { sleep 5; tail /dev/zero; }`).Exits(1).Cell()
	assert.Equal(t, map[string]int{"pass": 2, "out-of-memory": 1}, cell.Outcomes)
}

// assertHeld wants the hold to fire once in each trial, and the command to go on afterwards and pass.
func assertHeld(w *user.Workspace, hold string, command ...string) {
	w.T.Helper()
	ended := measure(w, append([]string{"-n", "2", "--hold", hold, "--"}, command...)...)
	var held [][]int
	require.NoError(w.T, stored(w, ended).Trials(func(trial store.Trial) error {
		held = append(held, trial.Held)
		return nil
	}))
	assert.Equal(w.T, [][]int{{1}, {1}}, held)
}

func TestASystemCallIsHeld(t *testing.T) {
	assertHeld(workspace(t), "call=mkdir,program=mkdir,for=3s",
		"bash", "-ec", `SECONDS=0; mkdir $TRIAL_DIR/made; [ -d $TRIAL_DIR/made ]; [ $SECONDS -ge 3 ]`)
}

func TestAStatementIsHeld(t *testing.T) {
	w := workspace(t)
	w.Write("go.mod", "module held\n\ngo 1.26\n")
	w.Write("held_test.go", `package held

import ("testing"; "time")

func TestLate(t *testing.T) {
	sent, start := make(chan bool), time.Now()
	go func() {
		sent <- true
	}()
	<-sent
	if time.Since(start) < 3*time.Second {
		t.Fatal("the send was not held")
	}
}
`)
	assertHeld(w, "at=held_test.go:8,for=3s", "go", "test", ".")
}

func TestATrialHasAnOrdinaryUserAndAnAddress(t *testing.T) {
	const script = `[ $(id -un) = $0 ]; getent hosts $(uname -n); ip -o address show eth0 | grep 'inet 10'; ! ip link set eth0 down`
	w := workspace(t)
	measure(w, "-n", "1", "--", "sh", "-ec", script, "runner")
	measure(w, "-n", "1", "--root", "--", "sh", "-ec", script, "root")
}
