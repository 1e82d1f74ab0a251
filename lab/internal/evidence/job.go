package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// insideBundle is where the script puts the folder in a container.
	insideBundle = "/bundle"
	agentSource  = "agent/source"
)

// job is what happens in one cell's container: the very requests that racelab sends its agent.
type job struct {
	part
	cell     *plan.Cell
	setup    wire.Setup
	block    wire.Block
	programs string   // the hash of their archive
	askedFor []string // variables that the script passes on from its own environment
}

func jobOf(run *store.Run, shown part) (j job, err error) {
	j.part = shown
	if j.cell, err = plan.Stored(run, shown.Stored); err != nil {
		return j, err
	}
	j.programs = j.cell.Subject.Stored.Programs
	written := j.cell.Subject.Scenario
	// The script takes these from its own environment: never from this one, nor from the scenario's env, which they override.
	written.PrivateEnv = slices.DeleteFunc(written.PrivateEnv, func(entry string) bool {
		if strings.Contains(entry, "=") {
			return false
		}
		j.askedFor = append(j.askedFor, entry)
		delete(written.Env, entry)
		return true
	})
	var layers map[string]string
	if j.setup, layers, err = docker.Setup(j.cell, run.Archives()); err != nil {
		return j, err
	}
	for i, layer := range j.setup.Layers {
		j.setup.Layers[i].Archive = store.OpenArchives(insideBundle).Path(layers[path.Base(layer.Archive)])
	}
	j.block, err = plan.Block{Cell: j.cell, Count: shown.trials}.Request()
	j.setup.Filtered = slices.ContainsFunc(j.block.Holds, wire.Hold.OnCall)
	// As in a run, the agent pins itself where the engine has not.
	if cores := j.cell.Condition.Cores(); cores > 0 {
		j.setup.CPUSet = lo.Range(cores)
	}
	j.block.MayNotStart = shown.Outcomes["exit 126"]+shown.Outcomes["exit 127"] > 0
	if written.Match != "" {
		j.block.Match = "(?m)" + written.Match
	}
	return j, err
}

func (j job) encode(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return errors.Join(encoder.Encode(wire.Request{Setup: &j.setup}), encoder.Encode(wire.Request{Block: &j.block}))
}

func (b *bundle) writeAgent(ctx context.Context, arch string) error {
	if err := os.CopyFS(filepath.Join(b.dir, agentSource), agent.Source()); err != nil || b.Small {
		return err
	}
	built, err := b.Agent(ctx, arch)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	return b.write("agent/agent", program, 0o755)
}
