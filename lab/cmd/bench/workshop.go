package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite"
	"github.com/racelab/racelab/lab/internal/stats"
)

const stressPackage = "golang.org/x/tools/cmd/stress@v0.52.0"

// bench is a scratch directory that contains racelab, stress, and an empty project to run in.
type bench struct {
	dir, peer           string
	rounds              int
	fixedBudget         time.Duration
	skipStress, verbose bool
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) setUp(ctx context.Context) (err error) {
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(b.path("project"), 0o755),
		tool(ctx, ".", nil, "go", "build", "-o", b.path("racelab"), "./lab/cmd/racelab"),
		tool(ctx, b.dir, []string{"CGO_ENABLED=0", "GOBIN=" + b.dir}, "go", "install", stressPackage),
	)
}

func tool(ctx context.Context, dir string, env []string, args ...string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", args, err, output)
	}
	return nil
}

// answer is what the benchmarks read of racelab's JSON.
type answer struct {
	Run   string         `json:"run"`
	Cells []summary.Cell `json:"cells"`
	Hunt  hunt.Hunt      `json:"hunt"`
	Suite suite.Ranking  `json:"suite"`
	Exit  int            `json:"exit_code"`
	took  time.Duration  // with its builds
}

// ask runs a racelab in dir. args are its command, its flags and then the user's command.
func (b *bench) ask(ctx context.Context, program, dir string, args ...string) (a answer, err error) {
	args = slices.Concat(args[:1], []string{"--json", "--out", b.path("results")}, args[1:])
	cmd := exec.CommandContext(ctx, b.path(program), args...)
	var progress bytes.Buffer
	if cmd.Dir, cmd.Stderr = dir, &progress; b.verbose {
		cmd.Stderr = os.Stderr
	}
	started := time.Now()
	output, err := cmd.Output()
	if a.took = time.Since(started); !slices.Contains([]int{0, 1, 3}, cmd.ProcessState.ExitCode()) {
		return a, fmt.Errorf("racelab %q: %w\n%s", args, err, &progress)
	}
	return a, json.Unmarshal(output, &a)
}

func median(values []float64) float64 { return stats.Median(slices.Sorted(slices.Values(values))) }
