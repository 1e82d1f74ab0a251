// Package released_test keeps two promises: what was written against the first release goes on
// working, and what that release stored opens whole. It knows the program by its command line alone.
//
// The release wrote everything in testdata/stored, and only the host's name was changed afterwards.
// Those files stand for the ones on users' disks, so they are never rewritten, not even by -update.
package released_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
)

const (
	stored = "testdata/stored"
	recipe = "results/20261227-074809-hunt-command/recipe.yaml"
)

// withStoredFiles gives a copy of the stored files, where no engine answers.
func withStoredFiles(t *testing.T) *user.Workspace {
	t.Helper()
	w := user.NewWorkspace(t)
	w.Env = []string{"DOCKER_HOST=unix://" + w.Path("s"), "TZ=UTC"}
	require.NoError(t, os.CopyFS(w.Dir, os.DirFS(stored)))
	return w
}

// storedFiles gives the stored files that match a pattern, as paths in a workspace.
func storedFiles(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(stored, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	for i, path := range paths {
		paths[i], err = filepath.Rel(stored, path)
		require.NoError(t, err)
	}
	return paths
}

var (
	usageLine = regexp.MustCompile(`(?m)^Usage:\n  (racelab(?: [a-z]+)*)`)
	flagLine  = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

// flagsOf gives each spelling of a help page's flags, and marks those that take a value.
func flagsOf(page string) (flags []string) {
	for _, found := range flagLine.FindAllStringSubmatch(page, -1) {
		short, long, takesValue := found[1], found[2], found[3] != ""
		if takesValue {
			long += " VALUE"
		}
		flags = append(flags, long)
		if short != "" {
			flags = append(flags, short+", "+long)
		}
	}
	return flags
}

func TestEveryCommandAndFlagStillExists(t *testing.T) {
	files := withStoredFiles(t)
	for _, path := range storedFiles(t, "help/*.txt") {
		released := files.Read(path)
		command := usageLine.FindStringSubmatch(released)[1]
		t.Run(command, func(t *testing.T) {
			page := user.NewWorkspace(t).Racelab(append(strings.Fields(command)[1:], "--help")...).Exits(0).Stdout
			// An unknown subcommand gets its parent's page.
			require.Contains(t, page, "Usage:\n  "+command)
			require.NotEmpty(t, flagsOf(released))
			assert.Subset(t, flagsOf(page), flagsOf(released))
		})
	}
}

func TestStoredFilesStillGiveTheirCells(t *testing.T) {
	const hold = "call=write,on=journal,program=bash,for=500ms,total=2s"
	for args, want := range map[string][]string{
		"run " + recipe + " --dry-run":                   {"1 cell", hold},
		"run --under " + recipe + " --dry-run -- true":   {"1 cell", hold},
		"run bundle --env TOKEN=another-token --dry-run": {"1 cell, 10 trials"},
		"run format1/scenario.yaml --dry-run":            {"4 cells, 24 trials"},
		"run format1/run --dry-run":                      {"4 cells, 24 trials"},
		"sweep project/nightly.yaml --dry-run":           {"4 cells, 20 trials"},
	} {
		printed := withStoredFiles(t).Racelab(strings.Fields(args)...).Exits(0).Stdout
		for _, part := range want {
			assert.Contains(t, printed, part, args)
		}
	}
}

func TestARunRepeatsFromOutsideTheCurrentDirectory(t *testing.T) {
	files, elsewhere := withStoredFiles(t), user.NewWorkspace(t)
	assert.Contains(t, elsewhere.Racelab("run", "run", "--out", files.Path("format1"), "--dry-run").Exits(0).Stdout, "4 cells, 24 trials")
}

func TestNoReportOfAnOlderRunHasItsValues(t *testing.T) {
	w := withStoredFiles(t)
	const run, value = "format1/run", "made-up-value-1"
	w.Write(run+"/manifest.json", regexp.MustCompile(`TOKEN=[\w-]+`).ReplaceAllString(w.Read(run+"/manifest.json"), "TOKEN="+value))
	w.Write(run+"/trials.jsonl", strings.ReplaceAll(w.Read(run+"/trials.jsonl"), `"signature":"`, `"signature":"`+value+" "))
	for format := range extensions {
		printed := w.Racelab("report", run, "--format", format).Exits(0).Stdout
		assert.NotContains(t, printed, value, format)
		assert.True(t, format == "junit" || strings.Contains(printed, "$TOKEN"), format)
	}
}
