package guide_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// guideStep is what the guide says of one of its racelab commands.
type guideStep struct {
	command string
	exits   []int
	check   func(t *testing.T, run guideResult)
}

// guideCommands reads the shell blocks under one heading of the guide.
func guideCommands(t *testing.T, heading string) []*syntax.Stmt {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(labtest.Root(), "docs", "flaky-test.md"))
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "\n## "+heading+"\n")
	require.True(t, found, "the guide has no heading %q", heading)
	section, _, _ = strings.Cut(section, "\n## ")
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		script.WriteString(block[1])
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script.String()), "flaky-test.md")
	require.NoError(t, err)
	return file.Stmts
}

// followGuide types a section's commands into one shell, from the repository's root.
func followGuide(t *testing.T, heading string, steps []guideStep) {
	t.Helper()
	labtest.NeedDocker(t)
	var output bytes.Buffer
	env := slices.Concat(os.Environ(), user.OwnGit, []string{
		"PATH=" + filepath.Dir(labtest.Racelab(t)) + string(os.PathListSeparator) + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(),
	})
	shell, err := interp.New(interp.Dir(labtest.Root()), interp.StdIO(nil, &output, &output), interp.Env(expand.ListEnviron(env...)))
	require.NoError(t, err)

	for _, statement := range guideCommands(t, heading) {
		var line strings.Builder
		require.NoError(t, syntax.NewPrinter().Print(&line, statement))
		output.Reset()
		started := time.Now()
		err := shell.Run(t.Context(), statement)
		t.Logf("$ %s (%.0f s)\n%s", &line, time.Since(started).Seconds(), &output)
		if !strings.HasPrefix(line.String(), "racelab ") {
			require.NoError(t, err)
			require.NotEqual(t, labtest.Root(), shell.Dir, "the guide's first command leaves the repository")
			continue
		}
		require.NotEmpty(t, steps, "nothing is expected of this command")
		step := steps[0]
		steps = steps[1:]
		require.Equal(t, step.command, strings.Fields(line.String())[1])
		exit, _ := errors.AsType[interp.ExitStatus](err)
		require.Contains(t, step.exits, int(exit))
		var run guideResult
		(&user.Workspace{T: t, Dir: shell.Dir}).Racelab("report", "latest", "--format", "json").Decode(&run)
		step.check(t, run)
	}
	require.Empty(t, steps, "the guide lost a command")
}

func guideFailedTests(cell summary.Cell) (names []string) {
	for _, test := range cell.Tests {
		if test.Failures > 0 {
			names = append(names, test.Name)
		}
	}
	return names
}

func guideSaysFixed(t *testing.T, run guideResult) {
	assert.Equal(t, compare.Fixed, run.Verdict)
}

func guideFindsARace(t *testing.T, run guideResult) {
	require.Len(t, run.Hunt.Findings, 1)
	assert.NotEmpty(t, run.Hunt.Findings[0].Cause)
}

func guideNamesBothEnds(t *testing.T, run guideResult) {
	guideFindsARace(t, run)
	found := run.Hunt.Findings[0]
	require.NotNil(t, found.Late)
	require.NotNil(t, found.First)
	require.NotNil(t, found.Patch)
	assert.Equal(t, []string{"Log.drain", "TestCloseKeepsEveryEntry"}, []string{found.Late.Func, found.First.Func})
	require.NotNil(t, found.Wait)
	require.NotNil(t, found.Late.From)
	assert.Equal(t, []string{"time.Sleep(50 * time.Millisecond)", "log, err := Open(path)"}, []string{found.Wait.Text, found.Late.From.Text})
	assert.Contains(t, found.Patch.Text, "time.Sleep(")
	assert.Positive(t, found.Patch.Failures)
}

func TestTheGuideTakesAGoTestToAVerdict(t *testing.T) {
	flaky := "example.com/audit.TestCloseKeepsEveryEntry"
	followGuide(t, "A Go test", []guideStep{
		// The race is real, so a busy machine may lose it unaided.
		{"run", []int{0, 1}, func(t *testing.T, run guideResult) {
			require.Len(t, run.Cells, 2)
			assert.Equal(t, 20, run.Cells[0].Trials)
			assert.Len(t, run.Cells[0].Tests, 2)
		}},
		{"hunt", []int{1}, guideNamesBothEnds},
		{"run", []int{1}, func(t *testing.T, run guideResult) {
			assert.Equal(t, []string{flaky}, guideFailedTests(run.Cells[0]))
			assert.Contains(t, run.Cells[0].Signatures[0].Text, "the last entry is missing")
		}},
		{"compare", []int{0}, guideSaysFixed},
		{"compare", []int{0}, func(t *testing.T, run guideResult) {
			require.Len(t, run.Breaks, 1)
			require.Len(t, run.Breaks[0].CaughtBy, 1)
			assert.Equal(t, &flaky, run.Breaks[0].CaughtBy[0].Test)
		}},
	})
}

// guideResult is the JSON of any command that the guide shows.
type guideResult struct {
	verdict.Result
	compare.Comparison
	Hunt hunt.Hunt
}
