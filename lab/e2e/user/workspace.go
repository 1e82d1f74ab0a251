// Package user runs the built program as a user would. The tests that do so are in several
// packages, so that each ends well within the time limit that go test gives a package.
package user

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/racelab/racelab/lab/internal/cli" // so that a change to the program ends the tests' cached results
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// OwnGit is an environment in which git ignores the machine's settings.
var OwnGit = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
}

// Workspace is a user's directory.
type Workspace struct {
	T   *testing.T
	Dir string
	Env []string // over the test's own
}

// Ending is how a program ended.
type Ending struct {
	T              *testing.T
	Stdout, Stderr string
	Exit           int
}

// NewWorkspace gives an empty directory.
func NewWorkspace(t *testing.T) *Workspace {
	t.Helper()
	return &Workspace{T: t, Dir: t.TempDir()}
}

// DockerWorkspace gives an empty directory to a test that needs an engine.
func DockerWorkspace(t *testing.T) *Workspace {
	t.Helper()
	labtest.NeedDocker(t)
	return NewWorkspace(t)
}

// Project is a workspace with these files, for a test that runs beside others.
func Project(t *testing.T, files map[string]string) *Workspace {
	t.Helper()
	w := DockerWorkspace(t)
	t.Parallel()
	for name, text := range files {
		w.Write(name, text)
	}
	return w
}

// Path is where a file of the workspace is.
func (w *Workspace) Path(name string) string { return filepath.Join(w.Dir, name) }

// Write makes an executable file, and its directories.
func (w *Workspace) Write(name, text string) {
	w.T.Helper()
	require.NoError(w.T, os.MkdirAll(filepath.Dir(w.Path(name)), 0o755))
	require.NoError(w.T, os.WriteFile(w.Path(name), []byte(text), 0o755))
}

// Read requires a file, and returns its text.
func (w *Workspace) Read(name string) string {
	w.T.Helper()
	text, err := os.ReadFile(w.Path(name))
	require.NoError(w.T, err)
	return string(text)
}

// Launch starts a program, and gives a function that waits for it.
func (w *Workspace) Launch(program string, args ...string) (*os.Process, func() Ending) {
	w.T.Helper()
	cmd := exec.CommandContext(w.T.Context(), program, args...)
	cmd.Dir = w.Dir
	cmd.Env = append(cmd.Environ(), w.Env...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(w.T, cmd.Start())
	return cmd.Process, func() Ending {
		_ = cmd.Wait() // the exit code tells
		return Ending{w.T, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// Run runs a program to its end.
func (w *Workspace) Run(program string, args ...string) Ending {
	w.T.Helper()
	_, wait := w.Launch(program, args...)
	return wait()
}

// Racelab runs the program built from this checkout.
func (w *Workspace) Racelab(args ...string) Ending {
	w.T.Helper()
	return w.Run(labtest.Racelab(w.T), args...)
}

// Exits requires an exit code.
func (e Ending) Exits(code int) Ending {
	e.T.Helper()
	require.Equal(e.T, code, e.Exit, "stdout:\n%s\nstderr:\n%s", e.Stdout, e.Stderr)
	return e
}

// Decode reads stdout as JSON.
func (e Ending) Decode(into any) {
	e.T.Helper()
	require.NoError(e.T, json.Unmarshal([]byte(e.Stdout), into), "stdout:\n%s\nstderr:\n%s", e.Stdout, e.Stderr)
}

// Summary is what --json printed.
func (e Ending) Summary() (printed summary.Summary) {
	e.T.Helper()
	e.Decode(&printed)
	return printed
}

// Cell is the one cell whose id contains every part.
func (e Ending) Cell(parts ...string) summary.Cell {
	e.T.Helper()
	var found []summary.Cell
	for _, cell := range e.Summary().Cells {
		matches := true
		for _, part := range parts {
			matches = matches && strings.Contains(cell.ID, part)
		}
		if matches {
			found = append(found, cell)
		}
	}
	require.Len(e.T, found, 1, "cells with %q in:\n%s", parts, e.Stdout)
	return found[0]
}
