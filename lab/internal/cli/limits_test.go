package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
)

func TestInputPastItsLimitIsRefused(t *testing.T) {
	var values []string
	for i := range 80 {
		values = append(values, fmt.Sprint(i))
	}
	list, bomb := strings.Join(values, ","), "a0: &a0 [x, x]\n"
	for i := range 25 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	const two, manifest = "scenarios: [{name: a, command: x}, {name: b, command: x}]\n", `{"format": 1, "kind": "run"}`
	files := map[string]string{
		"two.yaml": two, "bomb.yaml": bomb, "list.yaml": "[" + strings.Repeat("x,", 500_000) + "]",
		"wide.yaml":  two + "matrix: {vary: {A: [" + list + "], B: [" + list + "]}}",
		"entry.yaml": "scenarios: [big.yaml]", "folder.yaml": "scenarios: [{recipes: recipes}]",
		"trials/manifest.json": manifest, "cells/manifest.json": manifest,
	}
	huge := []string{"big.yaml", "big.json", "recipes/big.yaml", "run/manifest.json", "trials/trials.jsonl", "cells/cells.jsonl"}
	for _, name := range huge {
		files[name] = ""
	}
	inProject(t, files)
	for _, name := range huge {
		require.NoError(t, os.Truncate(name, 2<<30))
	}
	for line, limit := range map[string]string{
		"run --dry-run big.yaml":                       "1 MiB",
		"run --dry-run --under big.yaml -- x":          "1 MiB",
		"sweep --dry-run big.yaml":                     "1 MiB",
		"sweep --dry-run /dev/zero":                    "1 MiB",
		"sweep --dry-run entry.yaml":                   "1 MiB",
		"sweep --dry-run folder.yaml":                  "1 MiB",
		"sweep --dry-run bomb.yaml":                    "20000 keys",
		"sweep --dry-run list.yaml":                    "20000 keys",
		"sweep --dry-run wide.yaml":                    "10000 cells",
		"sweep --dry-run two.yaml --baseline big.json": "48 MiB",
		"report run":                                   "48 MiB",
		"report trials":                                "32 MiB",
		"report cells":                                 "1 GiB",
		"sweep --dry-run two.yaml --vary A=" + list + " --vary B=" + list: "10000 cells",
	} {
		_, err := invoke(t, line)
		require.ErrorContains(t, err, "over the limit of "+limit, line)
		assert.True(t, fault.IsInput(err), line)
	}
}

func TestASweepFileCanBeAPipe(t *testing.T) {
	inProject(t, nil)
	from, to, err := os.Pipe()
	require.NoError(t, err)
	defer from.Close()
	_, err = to.WriteString("scenarios: [{name: piped, command: x}]")
	require.NoError(t, errors.Join(err, to.Close()))
	said, err := invoke(t, fmt.Sprint("sweep --dry-run /dev/fd/", from.Fd()))
	require.NoError(t, err)
	assert.Contains(t, said, "piped/command")
}
