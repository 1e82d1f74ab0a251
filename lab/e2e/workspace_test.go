// Package e2e_test runs the built program as a user would.
package e2e_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/summary"
)

// workspace is a user's directory.
type workspace struct {
	t   *testing.T
	dir string
	env []string // over the test's own
}

// ending is how a program ended.
type ending struct {
	t              *testing.T
	stdout, stderr string
	exit           int
}

func newWorkspace(t *testing.T) *workspace {
	t.Helper()
	return &workspace{t: t, dir: t.TempDir()}
}

func dockerWorkspace(t *testing.T) *workspace {
	t.Helper()
	labtest.NeedDocker(t)
	return newWorkspace(t)
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(name, text string) {
	w.t.Helper()
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(text), 0o755))
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return string(text)
}

// launch starts a program, and gives a function that waits for it.
func (w *workspace) launch(program string, args ...string) (*os.Process, func() ending) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir = w.dir
	cmd.Env = append(cmd.Environ(), w.env...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(w.t, cmd.Start())
	return cmd.Process, func() ending {
		_ = cmd.Wait() // the exit code tells
		return ending{w.t, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

func (w *workspace) run(program string, args ...string) ending {
	w.t.Helper()
	_, wait := w.launch(program, args...)
	return wait()
}

func (w *workspace) racelab(args ...string) ending {
	w.t.Helper()
	return w.run(labtest.Racelab(w.t), args...)
}

// exits requires an exit code.
func (e ending) exits(code int) ending {
	e.t.Helper()
	require.Equal(e.t, code, e.exit, "stdout:\n%s\nstderr:\n%s", e.stdout, e.stderr)
	return e
}

func (e ending) decode(into any) {
	e.t.Helper()
	require.NoError(e.t, json.Unmarshal([]byte(e.stdout), into), "stdout:\n%s\nstderr:\n%s", e.stdout, e.stderr)
}

func (e ending) summary() (printed summary.Summary) {
	e.t.Helper()
	e.decode(&printed)
	return printed
}

// cell is the one cell whose id holds every part.
func (e ending) cell(parts ...string) summary.Cell {
	e.t.Helper()
	var found []summary.Cell
	for _, cell := range e.summary().Cells {
		matches := true
		for _, part := range parts {
			matches = matches && strings.Contains(cell.ID, part)
		}
		if matches {
			found = append(found, cell)
		}
	}
	require.Len(e.t, found, 1, "cells with %q in:\n%s", parts, e.stdout)
	return found[0]
}
