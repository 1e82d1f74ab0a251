package sweep_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
)

func (w *world) git(args ...string) string {
	settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
	out, err := exec.Command("git", append(settings, args...)...).CombinedOutput()
	require.NoError(w.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// commitInGit makes so many commits that behave alike, and gives the first.
func (w *world) commitInGit(count int, changes map[string]behaviour) (first string) {
	for i := range count {
		w.git("commit", "-q", "--allow-empty", "-m", fmt.Sprint("step ", len(w.commits)))
		w.head = w.git("rev-parse", "HEAD")
		if w.commits[w.head] = changes; i == 0 {
			first = w.head
		}
	}
	return first
}

func acceptedInGit(t *testing.T, file string, before map[string]behaviour) *world {
	w := newWorld(t)
	w.write(file)
	w.git("init", "-q")
	w.commitInGit(1, before)
	w.accept(w.sweep())
	return w
}

func (w *world) explain(night *verdict.Result, budget time.Duration) *verdict.Result {
	_, err := sweep.Explain(w.t.Context(), night, sweep.Inquiry{
		Budget: budget, CacheDir: w.t.TempDir(), Note: func(string) {},
		Conduct: func(out string, run func(*experiment.Experiment) error) (*verdict.Result, error) {
			e := w.experiment(out, func() {})
			return method.Conclude(e, run(e), w.t.TempDir())
		},
	})
	require.NoError(w.t, err)
	return judge(w.t, night.Stored.Dir)
}

func culprits(night *verdict.Result) map[string]string {
	return lo.Associate(sweep.Of(night).Causes, func(c sweep.Cause) (string, string) { return c.Cell, lo.FromPtr(c.Commit).SHA })
}

func TestARedNightFindsTheCommitOfEachMove(t *testing.T) {
	w := acceptedInGit(t, twoCommands, nil)
	w.commitInGit(3, nil)
	flaky := w.commitInGit(4, alphaFlakes)
	slow := w.commitInGit(3, map[string]behaviour{"alpha": {failEvery: 5}, "beta": {ms: 20}})
	night := w.sweep()
	assert.Contains(t, inFormat(t, "text", night), "racelab bisect "+night.Stored.Dir)

	// A search that its budget cut short names no commit, and the next begins it again.
	night = w.explain(night, 30*time.Second)
	assert.Equal(t, []string{"", "", "", ""}, lo.Values(culprits(night)))
	night = w.explain(night, 24*time.Hour)
	assert.Equal(t, map[string]string{
		"alpha/command/load=0": flaky, "alpha/command/load=2": flaky, "beta/command/load=0": slow, "beta/command/load=2": slow,
	}, culprits(night))
	assert.Equal(t, verdict.ExitBroken, night.Exit)
	checked := judge(t, filepath.Join(night.Stored.Dir, sweep.Of(night).Causes[2].Bisect.Run))
	assert.Len(t, checked.Cells, 2, "a second cell only checks the commit of the first")
	assert.Contains(t, report.PageOf(night).Finding, "It began at commit "+flaky[:12]+" (step 5).")

	summary := inFormat(t, "markdown", night)
	assert.Equal(t, 1, strings.Count(summary, "### The failure rate rose since "+flaky[:12]))
	assert.Equal(t, 1, strings.Count(summary, "### The median trial rose since "+slow[:12]))
	assert.NotContains(t, summary, "To look for the commit")
	alone, err := scenario.Parse("cell.yaml", []byte(sweep.Of(night).Causes[0].Scenario))
	require.NoError(t, err)
	assert.Len(t, alone.Matrix, 1)

	latest, err := store.Find(w.results, "latest")
	require.NoError(t, err)
	assert.Equal(t, night.Stored.Dir, latest, "`accept latest` still means the night")
}

func TestTheBisectionFollowsTheRedTestAndNotALargerMove(t *testing.T) {
	const file = "format: 1\ntrials: 40\nscenarios: [{name: alpha, command: ./alpha, expect: any}]\n"
	suite := func(a, b int) map[string]behaviour {
		return map[string]behaviour{"alpha": {tests: map[string]int{"TestA": a, "TestB": b}}}
	}
	w := acceptedInGit(t, file, suite(0, 0))
	w.commitInGit(2, suite(0, 0))
	second := w.commitInGit(3, suite(0, 4))
	first := w.commitInGit(3, suite(1, 4))
	causes := sweep.Of(w.explain(w.sweep(), 24*time.Hour)).Causes
	require.Len(t, causes, 2, "the cell's rate follows from its tests'")
	assert.Equal(t, []string{"TestA", first}, []string{causes[0].Test, lo.FromPtr(causes[0].Commit).SHA})
	assert.Equal(t, []string{"TestB", second}, []string{causes[1].Test, lo.FromPtr(causes[1].Commit).SHA})
	assert.Nil(t, causes[0].Hunt, "it fails every time")
	assert.NotNil(t, causes[1].Hunt)
}

func TestAKnownCulpritIsNotBlamedForAMoveThatItHardlyBegan(t *testing.T) {
	takes := func(idle, loaded float64) map[string]behaviour {
		return map[string]behaviour{"alpha": {script: func(r sim.Request) experiment.Result {
			result := sim.FailIf(false)
			result.MS = lo.Ternary(r.Cell.Condition.Load() == 0, idle, loaded)
			return result
		}}}
	}
	w := acceptedInGit(t, twoCommands, nil)
	w.commitInGit(2, nil)
	first := w.commitInGit(2, takes(50, 13))
	second := w.commitInGit(2, takes(50, 50))
	assert.Equal(t, map[string]string{"alpha/command/load=0": first, "alpha/command/load=2": second}, culprits(w.explain(w.sweep(), 24*time.Hour)))
}

func TestSlowerPassesAreFoundBehindEarlyFailures(t *testing.T) {
	passesIn := func(ms float64) map[string]behaviour {
		return map[string]behaviour{"alpha": {script: oneIn(3, takes(ms, passes), takes(1, says(store.Fail, "lost")))}}
	}
	w := acceptedInGit(t, "format: 1\ntrials: 100\nscenarios: [{name: alpha, command: ./alpha, expect: any}]\n", passesIn(10))
	w.commitInGit(2, passesIn(10))
	slow := w.commitInGit(2, passesIn(100))
	night := w.explain(w.sweep(), 24*time.Hour)
	assert.Equal(t, []string{"alpha/command/plain p95 trial"}, regressions(night))
	assert.Equal(t, map[string]string{"alpha/command/plain": slow}, culprits(night))
}

func TestATailIsBisectedToo(t *testing.T) {
	w := acceptedInGit(t, "format: 1\ntrials: 100\nscenarios: [{name: alpha, command: ./alpha}]\n", nil)
	w.commitInGit(4, nil)
	slowTail := w.commitInGit(3, map[string]behaviour{"alpha": {script: func(r sim.Request) experiment.Result {
		result := sim.FailIf(false)
		result.MS = lo.Ternary(r.Number%8 == 0, 100.0, 10)
		return result
	}}})
	night := w.explain(w.sweep(), 24*time.Hour)
	assert.Equal(t, map[string]string{"alpha/command/plain": slowTail}, culprits(night))
	assert.Contains(t, sweep.Of(night).Causes[0].Bisect.Finding, "the p95 of trial rose")
}

func TestTheOnlyCommitNeedsNoTrialsUnlessMoreThanTheCodeChanged(t *testing.T) {
	w := acceptedInGit(t, twoCommands, nil)
	only := w.commitInGit(1, alphaFlakes)
	night := w.explain(w.sweep(), 0)
	assert.Equal(t, only, culprits(night)["alpha/command/load=0"])
	assert.NoDirExists(t, filepath.Join(night.Stored.Dir, sweep.CausesDir))

	w.image = "sha256:newer"
	assert.Empty(t, culprits(w.explain(w.sweep(), 0))["alpha/command/load=0"])
	w.image, w.dirty = "", true
	assert.Empty(t, culprits(w.explain(w.sweep(), 0))["alpha/command/load=0"])
}

func TestANightWithoutCommitsToSearchSaysWhy(t *testing.T) {
	w := accepted(t)
	_, err := sweep.ToExplain(w.sweep(), nil)
	require.ErrorContains(t, err, "nothing to bisect")

	w.commit(alphaFlakes)
	night := w.explain(w.sweep(), time.Hour)
	assert.False(t, sweep.Of(night).HasEveryCommit())
	assert.Contains(t, sweep.Of(night).Causes[0].Bisect.Finding, "could not be listed")

	require.NoError(t, os.WriteFile(filepath.Join(night.Stored.Dir, sweep.CausesFile), []byte("{"), 0o644))
	assert.Equal(t, verdict.ExitBroken, judge(t, night.Stored.Dir).Exit)
	dir := lo.Must(filepath.Abs(night.Stored.Dir))
	t.Chdir(t.TempDir())
	_, err = sweep.ToExplain(judge(t, dir), nil)
	assert.ErrorContains(t, err, "where the sweep ran")
}

func TestRetentionPrunesTheSearchesAndKeepsTheirAnswer(t *testing.T) {
	w := acceptedInGit(t, twoCommands+"retention: {output: 1}\n", nil)
	flaky := w.commitInGit(2, alphaFlakes)
	old := w.explain(w.sweep(), 24*time.Hour).Stored.Dir
	require.DirExists(t, filepath.Join(old, sweep.CausesDir))
	w.sweep()
	assert.NoDirExists(t, filepath.Join(old, sweep.CausesDir))
	night := judge(t, old)
	assert.Equal(t, flaky, culprits(night)["alpha/command/load=0"])
	assert.NotContains(t, inFormat(t, "text", night), "In full")
}
