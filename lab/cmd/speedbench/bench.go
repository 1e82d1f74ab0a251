package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/store"
)

const stressPackage = "golang.org/x/tools/cmd/stress@v0.52.0"

// bench is a scratch directory that contains racelab, stress, and an empty project to run in.
type bench struct{ dir string }

func newBench() (*bench, error) {
	dir, err := os.MkdirTemp("", "racelab-speed-")
	if err != nil {
		return nil, err
	}
	install := func(target string, env ...string) error {
		cmd := exec.Command("go", "install", target)
		cmd.Env, cmd.Stderr = slices.Concat(cmd.Environ(), env, []string{"GOBIN=" + dir}), os.Stderr
		return cmd.Run()
	}
	return &bench{dir}, errors.Join(os.Mkdir(filepath.Join(dir, "project"), 0o755), install("./lab/cmd/racelab"), install(stressPackage, "CGO_ENABLED=0"))
}

func (b *bench) run(args ...string) (stdout []byte, peakMB float64, err error) {
	cmd := exec.Command(args[0], args[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = filepath.Join(b.dir, "project"), &stderr
	if stdout, err = cmd.Output(); err != nil {
		return nil, 0, fmt.Errorf("%v: %w\n%s%s", args, err, stdout, &stderr)
	}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		peakMB = float64(usage.Maxrss) * 1024 / 1e6 // Linux counts KiB
	}
	return stdout, peakMB, nil
}

func (b *bench) racelab(args ...string) []string {
	return append([]string{filepath.Join(b.dir, "racelab")}, args...)
}

// dockerRun gives the start of a docker command with the image and the limits that racelab uses for these arguments.
func (b *bench) dockerRun(args ...string) ([]string, error) {
	output, _, err := b.run(b.racelab(append([]string{"run", "--json", "-n", "1"}, args...)...)...)
	if err != nil {
		return nil, err
	}
	var printed summary.Summary
	if err := json.Unmarshal(output, &printed); err != nil {
		return nil, err
	}
	run, err := store.Open(filepath.Join(b.dir, "project", printed.Run))
	if err != nil {
		return nil, err
	}
	return []string{
		"docker", "run", "--rm", "--network", "none", "--security-opt", "no-new-privileges",
		"--env", "LANG=C.UTF-8", // as a trial has; loading it slows every shell
		"--pids-limit", strconv.Itoa(docker.DefaultProcesses), "--memory", strconv.Itoa(docker.DefaultMemory),
		"-v", filepath.Join(b.dir, "stress") + ":/stress:ro", run.Containers[0].ImageID,
	}, nil
}
