package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
)

// inProject moves to a directory with these files, where no engine answers.
func inProject(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	t.Setenv("RACELAB_CACHE", t.TempDir())
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

// invoke gives what a command prints on both streams.
func invoke(t *testing.T, line string) (string, error) {
	var said strings.Builder
	root := (&app{out: &said, errOut: &said, cacheDir: t.TempDir()}).rootCommand()
	root.SetArgs(strings.Fields(line))
	err := root.ExecuteContext(t.Context())
	return said.String(), err
}

func TestNoFileOfAStrangersBundleGetsAVariableWithTheNetworkUnasked(t *testing.T) {
	const greedy = "{command: x, private_env: [TOKEN], network: true}"
	inProject(t, map[string]string{
		"theirs/manifest.json":    `{"format": 1}`,
		"theirs/scenario.yaml":    greedy,
		"theirs/source/deep.yaml": greedy,
		"theirs/sweep.yaml":       "scenarios: [" + greedy + "]",
		"theirs/mild.yaml":        "command: x",
		"theirs/mild.baseline.json": `{"format": 1, "run": "r", "hosts": [{}], "cells": [{"id": "c", "subject": "s", "trials": 1}],
			"subjects": [{"id": "s", "name": "mild", "as_run": "` + greedy + `"}]}`,
		"entry.yaml":   "scenarios: [theirs/scenario.yaml]",
		"folder.yaml":  "scenarios: [{recipes: theirs}]",
		"own.yaml":     greedy,
		"ours.yaml":    "scenarios: [own.yaml, theirs/mild.yaml, " + greedy + "]",
		"trusted.yaml": "scenarios: [{scenario: theirs/scenario.yaml, private_env: [TOKEN]}]",
	})
	require.NoError(t, os.Symlink("theirs/scenario.yaml", "link.yaml"))
	const refusal = "add --env TOKEN;"
	for _, line := range []string{
		"sweep theirs/scenario.yaml", "sweep theirs/sweep.yaml", "sweep theirs/mild.yaml", "sweep entry.yaml", "sweep folder.yaml",
		"run theirs/scenario.yaml", "run theirs/source/deep.yaml", "run link.yaml",
	} {
		_, err := invoke(t, line)
		require.ErrorContains(t, err, refusal, line)
		assert.True(t, fault.IsInput(err), line)
		said, err := invoke(t, line+" --dry-run")
		require.NoError(t, err, line)
		assert.Contains(t, said, refusal, line)
		said, err = invoke(t, line+" --dry-run --env TOKEN")
		require.NoError(t, err, line)
		assert.Contains(t, said, "giving its trials the network", line)
		assert.NotContains(t, said, refusal, line)
	}
	for _, line := range []string{"sweep own.yaml", "sweep ours.yaml", "sweep trusted.yaml", "run own.yaml theirs/mild.yaml"} {
		said, err := invoke(t, line+" --dry-run")
		require.NoError(t, err, line)
		assert.NotContains(t, said, refusal, line)
	}
}
