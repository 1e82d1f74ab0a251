package evidence

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/store"
)

// rerun finds pytest's count of reruns, which make a pass a masked failure.
const rerun = `\b[1-9]\d* reruns?\b.* in \d`

// work is what happens in one cell's container.
type work struct {
	setup      wire.Setup
	block      wire.Block
	askedFor   []string // variables that the script passes on from its own environment
	usersImage bool
}

func workOf(cell *plan.Cell, archives store.Archives, trials int) (w work, err error) {
	written := cell.Subject.Scenario
	w.usersImage = cell.Condition.Image() != ""
	// The script takes these from its own environment: never from this one, nor from the scenario's env, which they override.
	written.PrivateEnv = slices.DeleteFunc(written.PrivateEnv, func(entry string) bool {
		if strings.Contains(entry, "=") {
			return false
		}
		w.askedFor = append(w.askedFor, entry)
		delete(written.Env, entry)
		return true
	})
	var layers map[string]string
	if w.setup, layers, err = docker.Setup(cell, archives); err != nil {
		return w, err
	}
	for i, layer := range w.setup.Layers {
		w.setup.Layers[i].Archive = store.OpenArchives(insideBundle).Path(layers[path.Base(layer.Archive)])
	}
	if w.block, err = (plan.Block{Cell: cell, Count: trials}).Request(); err != nil {
		return w, err
	}
	w.setup.Filtered = len(w.block.Holds) > 0
	if match := written.Match; match != "" {
		w.block.Match = "(?m)" + match
	}
	if cell.Subject.Stored.Files != "" && cell.Subject.Stored.Programs == "" {
		w.block.Masked = rerun
	}
	return w, nil
}

// agentOptions give an image's user, who need not be root, the places that the agent writes to.
func agentOptions(cell *plan.Cell) []string {
	options := []string{"--tmpfs " + wire.LabDir + ":exec,mode=1777"}
	if cell.Condition.Image() != "" && cell.Subject.Scenario.Setup == "" {
		options = append(options, "--tmpfs "+wire.WorkDir+":exec,mode=1777")
	}
	return options
}

// writeJob stores a job, and with the first one the agent and its source.
func (b *bundle) writeJob(ctx context.Context, name string, w work, arch string) error {
	if err := b.render(name, func(out io.Writer) error {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(wire.Request{Setup: &w.setup}); err != nil {
			return err
		}
		return encoder.Encode(wire.Request{Block: &w.block})
	}); err != nil {
		return err
	}
	source := filepath.Join(b.dir, "agent", "source")
	if _, err := os.Stat(source); err == nil {
		return nil
	}
	built, err := b.Agent(ctx, arch)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	if err := b.write("agent/agent", program, 0o755); err != nil {
		return err
	}
	if err := os.CopyFS(source, agent.Source()); err != nil {
		return err
	}
	return b.write("agent/README", []byte(strings.Join([]string{
		"agent runs the job files beside it, in which times are nanoseconds. It is built for linux/" + arch + ".",
		"To build it yourself, or for another architecture, run this in source/:",
		"", "    CGO_ENABLED=0 GOOS=linux go build -o ../agent ./" + agent.MainPackage, "",
	}, "\n")), 0o644)
}
