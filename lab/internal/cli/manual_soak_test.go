//go:build soak

package cli

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// notRun says why a command of the manual is only parsed.
var notRun = map[string]string{
	`pip install`:                "needs the reader's Python project, and downloads its build tools",
	`GOTOOLCHAIN=`:               "downloads other versions of Go",
	`\./singleflight`:            "needs a checkout of that public project",
	`racelab clean\b`:            "would remove what other tests use",
	`racelab images self`:        "the test of Compose runs it",
	`racelab images (save|load)`: "copies every image of the engine",
}

// exits has the commands that do not end in 0, in the project of testdata/project.sh and at the test's size.
var exits = []struct {
	page, command string
	firstTime     bool // only
	exit          int
	why           string
}{
	{"README.md", "racelab sweep", false, verdict.ExitInconclusive, "the sweep has no baseline"},
	{"compare.md", "--measure", false, verdict.ExitInconclusive, "the trials are too few for a ratio"},
	{"compare.md", "racelab bisect", false, verdict.ExitInconclusive, "neither end fails"},
	{"compare.md", "compare main HEAD", false, verdict.ExitInconclusive, "the base does not fail"},
	{"compare.md", "--require fixed", false, verdict.ExitBroken, "the base does not fail, so nothing is fixed"},
	{"compare.md", "--break", false, verdict.ExitBroken, "no test notices the patch"},
	{"hunt.md", "respawn-race --arm paused", false, verdict.ExitBroken, "the arm has a race"},
	{"hunt.md", "--like", false, verdict.ExitInconclusive, "the log's failure does not come again"},
	{"races.md", "SHELL=/bin/bash,/bin/dash", false, verdict.ExitBroken, "the fix fails with dash"},
	{"nightly.md", "--shard", false, verdict.ExitInconclusive, "the sweep has no baseline"},
	{"nightly.md", "racelab merge", false, verdict.ExitInconclusive, "the sweep has no baseline"},
	{"nightly.md", "sweep scenarios/nightly.yaml", true, verdict.ExitInconclusive, "the first night has no baseline"},
}

// typedToo are the commands around racelab's that set a page's scene. The rest install or test racelab itself.
var typedToo = regexp.MustCompile(`^(\w+=|(git|cd|cp|mkdir|echo|export) )`)

// TestEveryCommandInTheManualRuns types each page into a shell, in a project that has the files which
// the manual takes for granted. Each command gets few trials, and must end in its exit code.
// Package guide follows flaky-test.md at full size.
func TestEveryCommandInTheManualRuns(t *testing.T) {
	labtest.NeedDocker(t)
	scripts := manualScripts(t)
	delete(scripts, "flaky-test.md")
	for _, page := range slices.Sorted(maps.Keys(scripts)) {
		script := parseScript(t, page, scripts[page])
		if len(racelabCalls(t, script)) > 0 {
			t.Run(page, func(t *testing.T) { typePage(t, page, script) })
		}
	}
}

func typePage(t *testing.T, page string, script *syntax.File) {
	var output bytes.Buffer
	program := labtest.Racelab(t)
	env := append(os.Environ(), "REPOSITORY="+labtest.Root(), "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"), "TMPDIR="+t.TempDir(),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	shell, err := interp.New(interp.Dir(t.TempDir()), interp.StdIO(nil, &output, &output), interp.Env(expand.ListEnviron(env...)), interp.CallHandler(withFewTrials))
	require.NoError(t, err)
	setUp, err := os.ReadFile(filepath.Join("testdata", "project.sh"))
	require.NoError(t, err)
	require.NoError(t, shell.Run(t.Context(), parseScript(t, "project.sh", string(setUp))), "%s", &output)

	var typedBefore []string
	for _, statement := range script.Stmts {
		var line strings.Builder
		require.NoError(t, syntax.NewPrinter().Print(&line, statement))
		isRacelab := len(racelabCalls(t, statement)) > 0
		if why := whyNotRun(line.String()); why != "" {
			t.Logf("not run, since it %s: %s", why, &line)
		} else if isRacelab || typedToo.MatchString(line.String()) {
			output.Reset()
			err := shell.Run(t.Context(), statement)
			exit, _ := errors.AsType[interp.ExitStatus](err)
			t.Logf("exit %d: %s", exit, &line)
			if assert.Equal(t, err != nil, exit != 0, "$ %s\n%v", &line, err) {
				want, why := expectedExit(page, line.String(), typedBefore)
				assert.Equal(t, want, int(exit), "%s\n$ %s\n%s", why, &line, &output)
			}
			typedBefore = append(typedBefore, line.String())
		}
	}
}

func expectedExit(page, line string, typedBefore []string) (exit int, why string) {
	for _, e := range exits {
		if e.page == page && strings.Contains(line, e.command) && (!e.firstTime || !slices.Contains(typedBefore, line)) {
			return e.exit, e.why
		}
	}
	return verdict.ExitOK, "exits has no row for it"
}

func whyNotRun(line string) string {
	for pattern, why := range notRun {
		if regexp.MustCompile(pattern).MatchString(line) {
			return why
		}
	}
	return ""
}

// withFewTrials adds flags that override a command's size, where it takes them.
func withFewTrials(_ context.Context, command []string) ([]string, error) {
	args, isRacelab := racelabArgs(command)
	if !isRacelab {
		return command, nil
	}
	cmd, err := parseOnly(args)
	if err != nil {
		return nil, err
	}
	var small []string
	switch cmd.Name() {
	case "run", "compare", "sweep":
		small = []string{"-n", "2"}
	case "hunt", "bisect":
		small = []string{"--budget", "30s"}
	}
	if slices.Contains(args, "--shard") {
		small = append(small, "--out", "shards") // where the reader is told to copy them
	}
	dash := slices.Index(append(slices.Clone(args), "--"), "--")
	return slices.Concat([]string{"racelab"}, args[:dash], small, args[dash:]), nil
}
