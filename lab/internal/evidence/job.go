package evidence

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// insideBundle is where the script puts the folder in a container.
	insideBundle = "/bundle"
	agentSource  = "agent/source"
	loopFile     = "loop.sh"
	// loopExcerpt is how many lines of a failure the loop shows.
	loopExcerpt = 40
)

//go:embed loop.sh
var loopText []byte

// loopVariable matches a variable that the loop may set itself.
var loopVariable = regexp.MustCompile(`^([a-z]\w*|PATH|TMPDIR|TMUX_TMPDIR)\b`)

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
	// As in a run, the agent pins itself where the engine has not. The loop cannot.
	if cores := j.cell.Condition.Cores(); cores > 0 {
		j.setup.CPUSet = lo.Range(cores)
	}
	j.block.MayNotStart = shown.Outcomes["exit 126"]+shown.Outcomes["exit 127"] > 0
	if written.Match != "" {
		j.block.Match = "(?m)" + written.Match
	}
	return j, err
}

// loopArgs gives loop.sh its arguments after the count, or nil where it would not count as the agent does.
// It lists what the loop can do, so that whatever the agent learns later is left to the agent.
func (j job) loopArgs(run *store.Run) []string {
	if len(j.block.Steps) != 1 || j.block.Steps[0].Run == nil || !byExitCodeAlone(run, j.Cell) {
		return nil
	}
	command := j.block.Steps[0].Run.Args
	bareBlock := wire.Block{First: 1, Count: j.trials, Timeout: j.block.Timeout, Steps: []wire.Step{{Run: &wire.Run{Args: command}}}}
	bareSetup := wire.Setup{Layers: j.setup.Layers, Env: j.setup.Env, Program: j.setup.Program, AskTmux: j.setup.AskTmux, Timeout: j.setup.Timeout}
	// A user's image need not have a shell.
	if !reflect.DeepEqual(j.block, bareBlock) || !reflect.DeepEqual(j.setup, bareSetup) || j.cell.Condition.Image() != "" ||
		j.programs != "" || slices.ContainsFunc(slices.Concat(j.setup.Env, j.askedFor), loopVariable.MatchString) {
		return nil
	}
	args := []string{strconv.FormatFloat(j.block.Timeout.Seconds(), 'f', -1, 64), ""}
	for _, layer := range j.setup.Layers {
		args[1] = layer.Archive
	}
	for _, template := range command {
		arg := strings.ReplaceAll(string(template), "$$", "$")
		if wire.Literal(arg) != template {
			return nil
		}
		args = append(args, arg)
	}
	// Such text could hide from someone who reads the script.
	if slices.ContainsFunc(slices.Concat(args, j.setup.Env), unprintable.MatchString) {
		return nil
	}
	return args
}

// byExitCodeAlone tells whether the stored trials needed nothing read from their output, and their failures fit the loop's excerpt.
func byExitCodeAlone(run *store.Run, cell summary.Cell) bool {
	return len(cell.Tests)+cell.Masked+cell.Errors == 0 && !slices.ContainsFunc(cell.Signatures, func(s summary.Signature) bool {
		output, _ := run.Output(s.Output) // a silent failure has none
		return bytes.Count(output, []byte("\n")) >= loopExcerpt
	})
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
