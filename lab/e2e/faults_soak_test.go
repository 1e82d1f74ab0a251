//go:build soak

package e2e_test

import (
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// The moments span a warm run's start: connecting, copying, making containers, and the first blocks.
func TestASignalAtAnyMomentLeavesAReadableRunAndNoContainer(t *testing.T) {
	const cleanUpLimit = 10 * time.Second
	user.DockerWorkspace(t).Racelab("run", "-n", "1", "--", "true").Exits(0)
	random := rand.New(rand.NewPCG(1, 1))
	var slowest time.Duration
	for i := range 45 {
		signal := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL}[i%3]
		moment := time.Duration(random.Int64N(int64(2 * time.Second)))
		w := user.NewWorkspace(t)
		process, wait := w.Launch(labtest.Racelab(t), "run", "--json", "--budget", "10m", "--load", "0,1", "--vary", "A=1,2", "--", "true")
		time.Sleep(moment)
		require.NoError(t, process.Signal(signal))
		sent := time.Now()
		ended := wait()
		user.LiveRun{Workspace: w, Process: process}.AwaitNoContainer()
		slowest = max(slowest, time.Since(sent))

		if manifests, _ := filepath.Glob(w.Path("results/*/manifest.json")); len(manifests) == 0 {
			continue
		}
		stored := w.Racelab("report", "latest", "--json").Exits(0).Summary().Cells
		for _, cell := range stored {
			assert.Zero(t, cell.Failures+cell.Errors, "%v after %v", signal, moment)
		}
		if signal != syscall.SIGKILL {
			assert.Equal(t, ended.Exits(130).Summary().Cells, stored, "%v after %v", signal, moment)
		}
	}
	t.Logf("the slowest clean-up took %v", slowest)
	assert.Less(t, slowest, cleanUpLimit)
}
