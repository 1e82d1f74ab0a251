package user

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
)

// Patience is far more than anything here needs, so that a busy machine cannot fail a test.
const Patience = 3 * time.Minute

// LiveRun is a racelab that a test disturbs.
type LiveRun struct {
	*Workspace
	Process *os.Process
	Wait    func() Ending
}

// StartStuckRun starts a run whose third trial lasts until something ends it.
func StartStuckRun(w *Workspace) LiveRun {
	w.T.Helper()
	// Building the image must not count against the patience.
	NewWorkspace(w.T).Racelab("images", "build").Exits(0)
	process, wait := w.Launch(labtest.Racelab(w.T), "run", "--json", "-n", "6", "--load", "1", "--timeout", "10m", "--", "sh", "-c", `[ $TRIAL != 3 ] || sleep 600`)
	return LiveRun{w, process, wait}
}

// AwaitStuckTrial waits until the two trials before it are on disk.
func (r LiveRun) AwaitStuckTrial() {
	r.T.Helper()
	require.Eventually(r.T, func() bool {
		files, _ := filepath.Glob(r.Path("results/*/trials.jsonl"))
		if len(files) != 1 {
			return false
		}
		lines, _ := os.ReadFile(files[0])
		return strings.Count(string(lines), "\n") >= 2
	}, Patience, 10*time.Millisecond)
}

// Containers lists those of this racelab alone, in any state.
func (r LiveRun) Containers() (ids []string) {
	listed := r.Run("docker", "ps", "-a", "--filter", "label=racelab.process", "--format", `{{.ID}} {{.Label "racelab.process"}}`)
	for line := range strings.Lines(listed.Stdout) {
		if strings.HasSuffix(line, fmt.Sprintf(" %d\n", r.Process.Pid)) {
			ids = append(ids, strings.Fields(line)[0])
		}
	}
	return ids
}

// AwaitNoContainer waits until the engine has none of them.
func (r LiveRun) AwaitNoContainer() {
	r.T.Helper()
	require.Eventually(r.T, func() bool { return len(r.Containers()) == 0 }, Patience, 50*time.Millisecond)
}
