package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
)

// patience is far more than anything here needs, so that a busy machine cannot fail a test.
const patience = 3 * time.Minute

// liveRun is a racelab that a test disturbs.
type liveRun struct {
	*workspace
	process *os.Process
	wait    func() ending
}

// startStuckRun starts a run whose third trial lasts until something ends it.
func startStuckRun(w *workspace) liveRun {
	w.t.Helper()
	process, wait := w.launch(labtest.Racelab(w.t), "run", "--json", "-n", "6", "--load", "1", "--timeout", "10m", "--", "sh", "-c", `[ $TRIAL != 3 ] || sleep 600`)
	return liveRun{w, process, wait}
}

// awaitStuckTrial waits until the two trials before it are on disk.
func (r liveRun) awaitStuckTrial() {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		files, _ := filepath.Glob(r.path("results/*/trials.jsonl"))
		if len(files) != 1 {
			return false
		}
		lines, _ := os.ReadFile(files[0])
		return strings.Count(string(lines), "\n") >= 2
	}, patience, 10*time.Millisecond)
}

// containers lists those of this racelab alone, in any state.
func (r liveRun) containers() (ids []string) {
	listed := r.run("docker", "ps", "-a", "--filter", "label=racelab.process", "--format", `{{.ID}} {{.Label "racelab.process"}}`)
	for line := range strings.Lines(listed.stdout) {
		if strings.HasSuffix(line, fmt.Sprintf(" %d\n", r.process.Pid)) {
			ids = append(ids, strings.Fields(line)[0])
		}
	}
	return ids
}

func (r liveRun) awaitNoContainer() {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return len(r.containers()) == 0 }, patience, 50*time.Millisecond)
}

func TestASignalKeepsTheTrialsAndRemovesTheContainers(t *testing.T) {
	for signal, exit := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			run := startStuckRun(dockerWorkspace(t))
			run.awaitStuckTrial()
			require.Len(t, run.containers(), 1)
			require.NoError(t, run.process.Signal(signal))
			ended := run.wait().exits(exit)
			run.awaitNoContainer()

			report := run.racelab("report", "latest", "--json").exits(0)
			assert.Equal(t, 2, report.cell().Trials)
			assert.Zero(t, report.cell().Failures)
			assert.NotEmpty(t, report.summary().Warnings)
			if signal != syscall.SIGKILL {
				assert.Equal(t, 2, ended.cell().Trials)
			}
		})
	}
}

func TestAKillBeforeTheFirstTrialLeavesNoContainer(t *testing.T) {
	run := startStuckRun(dockerWorkspace(t))
	require.Eventually(t, func() bool { return len(run.containers()) > 0 }, patience, time.Millisecond)
	require.NoError(t, run.process.Kill())
	run.wait()
	run.awaitNoContainer()
	assert.Zero(t, run.racelab("report", "latest", "--json").exits(0).cell().Failures)
}

func assertOneTrialLost(t *testing.T, ended ending) {
	t.Helper()
	cell := ended.exits(0).cell()
	assert.Equal(t, [3]int{5, 0, 1}, [3]int{cell.Trials, cell.Failures, cell.Errors})
	assert.Contains(t, strings.Join(cell.Warnings, "\n"), "error")
}

func TestAKilledContainerCostsOneTrial(t *testing.T) {
	run := startStuckRun(dockerWorkspace(t))
	run.awaitStuckTrial()
	run.run("docker", "kill", run.containers()[0]).exits(0)
	assertOneTrialLost(t, run.wait())
}

func TestACutConnectionCostsOneTrial(t *testing.T) {
	w := dockerWorkspace(t)
	proxy := newCutter(t)
	run := startStuckRun(&workspace{t: t, dir: w.dir, env: []string{proxy.env()}})
	run.workspace = w
	run.awaitStuckTrial()
	proxy.cut()
	assertOneTrialLost(t, run.wait())
	run.awaitNoContainer()
}

func TestAnEngineThatStaysAwayEndsTheRunWithWhatItHas(t *testing.T) {
	w := dockerWorkspace(t)
	proxy := newCutter(t)
	run := startStuckRun(&workspace{t: t, dir: w.dir, env: []string{proxy.env()}})
	run.workspace = w
	run.awaitStuckTrial()
	proxy.vanish()
	cell := run.wait().exits(4).cell()
	assert.Equal(t, [3]int{2, 0, 1}, [3]int{cell.Trials, cell.Failures, cell.Errors})
	run.awaitNoContainer()
}

func TestATrialThatRunsOutOfMemoryIsAnError(t *testing.T) {
	ended := dockerWorkspace(t).racelab("run", "--json", "-n", "6", "--memory", "64m", "--", "sh", "-c", `[ $TRIAL != 3 ] || tail /dev/zero`)
	assertOneTrialLost(t, ended)
	assert.Contains(t, strings.Join(ended.cell().Warnings, "\n"), "memory")
}

func TestAResultsDiskThatFillsEndsTheRunAndKeepsItReadable(t *testing.T) {
	w := dockerWorkspace(t)
	w.racelab("run", "-n", "1", "--", "true").exits(0)
	// A limit on file size refuses a write halfway, as a full disk does, and needs no privilege.
	ended := w.run("sh", "-c", `ulimit -f 40; exec "$0" run --json -n 2000 -- true`, labtest.Racelab(t)).exits(4)
	assert.Contains(t, ended.stderr, "store results")
	stored := w.racelab("report", "latest", "--json").exits(0).cell()
	assert.Equal(t, ended.cell().Trials, stored.Trials)
	assert.Greater(t, stored.Trials, 50)
	assert.Less(t, stored.Trials, 2000)
}

func TestTwoRacelabsCanBuildOneImageAndShareOneResultsDirectory(t *testing.T) {
	w := dockerWorkspace(t)
	args := []string{"run", "--json", "-n", "20", "--setup", "echo " + w.dir + " >built", "--", "cat", "built"}
	_, waitForFirst := w.launch(labtest.Racelab(t), args...)
	second := w.racelab(args...).exits(0)
	first := waitForFirst().exits(0)

	var images []string
	for _, ended := range []ending{first, second} {
		assert.Equal(t, 20, ended.cell().Trials)
		var made struct {
			Image   string `json:"image"`
			ImageID string `json:"image_id"`
		}
		ending{t: t, stdout: w.read(filepath.Join(ended.summary().Run, "containers.jsonl"))}.decode(&made)
		images = append(images, made.ImageID)
		defer w.run("docker", "rmi", made.Image)
	}
	assert.Equal(t, images[0], images[1])
	assert.NotEqual(t, first.summary().Run, second.summary().Run)
}
