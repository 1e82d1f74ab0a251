package e2e_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/labtest"
)

func TestASignalKeepsTheTrialsAndRemovesTheContainers(t *testing.T) {
	for signal, exit := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			run := user.StartStuckRun(user.DockerWorkspace(t))
			run.AwaitStuckTrial()
			require.Len(t, run.Containers(), 1)
			require.NoError(t, run.Process.Signal(signal))
			ended := run.Wait().Exits(exit)
			run.AwaitNoContainer()

			report := run.Racelab("report", "latest", "--json").Exits(0)
			assert.Equal(t, 2, report.Cell().Trials)
			assert.Zero(t, report.Cell().Failures)
			assert.NotEmpty(t, report.Summary().Warnings)
			if signal != syscall.SIGKILL {
				assert.Equal(t, 2, ended.Cell().Trials)
			}
		})
	}
}

func TestAKillBeforeTheFirstTrialLeavesNoContainer(t *testing.T) {
	run := user.StartStuckRun(user.DockerWorkspace(t))
	require.Eventually(t, func() bool { return len(run.Containers()) > 0 }, user.Patience, time.Millisecond)
	require.NoError(t, run.Process.Kill())
	run.Wait()
	run.AwaitNoContainer()
	assert.Zero(t, run.Racelab("report", "latest", "--json").Exits(0).Cell().Failures)
}

func assertOneTrialLost(t *testing.T, ended user.Ending) {
	t.Helper()
	cell := ended.Exits(0).Cell()
	assert.Equal(t, [3]int{5, 0, 1}, [3]int{cell.Trials, cell.Failures, cell.Errors})
	assert.Contains(t, strings.Join(cell.Warnings, "\n"), "error")
}

func TestAKilledContainerCostsOneTrial(t *testing.T) {
	run := user.StartStuckRun(user.DockerWorkspace(t))
	run.AwaitStuckTrial()
	run.Run("docker", "kill", run.Containers()[0]).Exits(0)
	assertOneTrialLost(t, run.Wait())
}

// stuckBehindProxy sends only racelab through the proxy, so that the test can still ask the engine.
func stuckBehindProxy(t *testing.T) (user.LiveRun, *cutter) {
	t.Helper()
	w := user.DockerWorkspace(t)
	proxy := newCutter(t)
	run := user.StartStuckRun(&user.Workspace{T: t, Dir: w.Dir, Env: []string{proxy.env()}})
	run.Workspace = w
	run.AwaitStuckTrial()
	return run, proxy
}

func TestACutConnectionCostsOneTrial(t *testing.T) {
	run, proxy := stuckBehindProxy(t)
	proxy.cut()
	assertOneTrialLost(t, run.Wait())
	run.AwaitNoContainer()
}

func TestAnEngineThatStaysAwayEndsTheRunWithWhatItHas(t *testing.T) {
	run, proxy := stuckBehindProxy(t)
	proxy.vanish()
	cell := run.Wait().Exits(4).Cell()
	assert.Equal(t, [3]int{2, 0, 1}, [3]int{cell.Trials, cell.Failures, cell.Errors})
	run.AwaitNoContainer()
}

func TestATrialThatRunsOutOfMemoryIsAFailure(t *testing.T) {
	// The kernel may kill the agent too, so the earlier trials get time to leave it.
	ended := user.DockerWorkspace(t).Racelab("run", "--json", "-n", "6", "--memory", "64m", "--", "sh", "-c", `[ $TRIAL != 3 ] || { sleep 2; tail /dev/zero; }`)
	assert.Equal(t, 1, ended.Exit)
	assert.Equal(t, map[string]int{"pass": 5, "out-of-memory": 1}, ended.Cell().Outcomes)
}

func TestAResultsDiskThatFillsEndsTheRunAndKeepsItReadable(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Racelab("run", "-n", "1", "--", "true").Exits(0)
	// A limit on file size refuses a write halfway, as a full disk does, and needs no privilege.
	ended := w.Run("sh", "-c", `ulimit -f 40; exec "$0" run --json -n 2000 -- true`, labtest.Racelab(t)).Exits(4)
	assert.Contains(t, ended.Stderr, "store results")
	stored := w.Racelab("report", "latest", "--json").Exits(0).Cell()
	assert.Equal(t, ended.Cell().Trials, stored.Trials)
	assert.Greater(t, stored.Trials, 50)
	assert.Less(t, stored.Trials, 2000)
}

func TestTwoRacelabsCanBuildOneImageAndShareOneResultsDirectory(t *testing.T) {
	w := user.DockerWorkspace(t)
	args := []string{"run", "--json", "-n", "20", "--setup", "echo " + w.Dir + " >built", "--", "cat", "built"}
	_, waitForFirst := w.Launch(labtest.Racelab(t), args...)
	second := w.Racelab(args...).Exits(0)
	first := waitForFirst().Exits(0)

	var images []string
	for _, ended := range []user.Ending{first, second} {
		assert.Equal(t, 20, ended.Cell().Trials)
		var made struct {
			Image   string `json:"image"`
			ImageID string `json:"image_id"`
		}
		user.Ending{T: t, Stdout: w.Read(filepath.Join(ended.Summary().Run, "containers.jsonl"))}.Decode(&made)
		images = append(images, made.ImageID)
		defer w.Run("docker", "rmi", made.Image)
	}
	assert.Equal(t, images[0], images[1])
	assert.NotEqual(t, first.Summary().Run, second.Summary().Run)
}

func TestJUnitPastItsLimitIsRefused(t *testing.T) {
	ended := user.DockerWorkspace(t).Racelab("run", "--read-junit", "big.xml", "--", "truncate", "-s", "17M", "big.xml").Exits(4)
	assert.Contains(t, ended.Stderr, "big.xml takes the trial's JUnit files past the limit of 16 MiB")
}
