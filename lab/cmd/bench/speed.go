package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/store"
)

// A contest times racelab beside its peers, in the same image and limits, taking turns.
type contest struct {
	name, work, target string
	// sides are the commands: racelab's first, then what it is compared with.
	sides func(context.Context, *bench) ([]side, error)
	judge func(sides []side) (remark string, met bool)
}

type side struct {
	name string
	args []string

	seconds []float64
	outputs [][]byte
	peakMB  float64
}

func (s side) median() float64 { return median(s.seconds) }

func (b *bench) speed() table {
	t := table{columns: []string{"work", "racelab", "against", "ratio", "target"}}
	for _, c := range contests {
		t.rows = append(t.rows, row{name: c.name, measure: func(ctx context.Context) ([]string, bool, error) {
			sides, err := c.sides(ctx, b)
			if err == nil {
				err = b.alternate(ctx, sides)
			}
			if err != nil {
				return nil, false, err
			}
			var against []string
			for _, peer := range sides[1:] {
				against = append(against, fmt.Sprintf("%s: %.2f s", peer.name, peer.median()))
			}
			remark, met := c.judge(sides)
			return []string{c.work, fmt.Sprintf("%.2f s", sides[0].median()), strings.Join(against, "; "), remark, c.target}, met, nil
		}})
	}
	return t
}

// alternate starts each round with another side. The first round only warms caches.
func (b *bench) alternate(ctx context.Context, sides []side) error {
	for round := range b.rounds + 1 {
		for turn := range sides {
			s := &sides[(round+turn)%len(sides)]
			cmd := exec.CommandContext(ctx, s.args[0], s.args[1:]...)
			var stderr bytes.Buffer
			cmd.Dir, cmd.Stderr = b.path("project"), &stderr
			start := time.Now()
			output, err := cmd.Output()
			if err != nil {
				return fmt.Errorf("%q: %w\n%s%s", s.args, err, output, &stderr)
			}
			if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok && round > 0 {
				s.seconds, s.outputs = append(s.seconds, time.Since(start).Seconds()), append(s.outputs, output)
				s.peakMB = max(s.peakMB, float64(usage.Maxrss)*1024/1e6) // Linux counts KiB
			}
		}
	}
	return nil
}

func (b *bench) racelab(args ...string) []string { return append([]string{b.path("racelab")}, args...) }

// dockerRun gives the start of a docker command with the image and the limits that racelab uses for these arguments.
func (b *bench) dockerRun(ctx context.Context, args ...string) ([]string, error) {
	ran, err := b.ask(ctx, "racelab", b.path("project"), slices.Concat([]string{"run", "-n", "1"}, args)...)
	if err != nil {
		return nil, err
	}
	run, err := store.Open(ran.Run)
	if err != nil {
		return nil, err
	}
	return []string{
		"docker", "run", "--rm", "--network", "none", "--security-opt", "no-new-privileges",
		"--env", "LANG=C.UTF-8", // as a trial has; loading it slows every shell
		"--pids-limit", strconv.Itoa(docker.DefaultProcesses), "--memory", strconv.Itoa(docker.DefaultMemory),
		"-v", b.path("stress") + ":/stress:ro", run.Containers[0].ImageID,
	}, nil
}
