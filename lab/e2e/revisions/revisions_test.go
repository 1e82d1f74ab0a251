package revisions_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/store"
)

// historyRepo is a git repository for compare and bisect.
type historyRepo struct{ *user.Workspace }

func newHistoryRepo(w *user.Workspace) historyRepo {
	w.T.Helper()
	w.Env = user.OwnGit
	repo := historyRepo{w}
	repo.git("init", "-q")
	repo.Write(".gitignore", "results/\n")
	return repo
}

func (r historyRepo) git(args ...string) string {
	r.T.Helper()
	return strings.TrimSpace(r.Run("git", args...).Exits(0).Stdout)
}

func (r historyRepo) commit(subject string) string {
	r.T.Helper()
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", subject)
	return r.git("rev-parse", "HEAD")
}

// patch saves a change of one file as a patch, and undoes it.
func (r historyRepo) patch(name, file, text string) string {
	r.T.Helper()
	r.Write(file, text)
	path := filepath.Join(r.T.TempDir(), name)
	r.git("diff", "--output", path)
	r.git("checkout", "-q", file)
	return path
}

const (
	passingScript = "#!/bin/sh\n"
	failingScript = "#!/bin/sh\necho lost the race; exit 1\n"
)

func TestCompareCallsTheWorkingTreeFixedAndLeavesGitAlone(t *testing.T) {
	repo := newHistoryRepo(user.Project(t, nil))
	repo.Write("test.sh", failingScript)
	repo.commit("Add a test")
	repo.Write("test.sh", "stashed")
	repo.git("stash")
	repo.Write("staged", "")
	repo.git("add", "staged")
	repo.Write("test.sh", passingScript)
	state := func() string { return repo.git("status", "--porcelain=v2", "--branch") + repo.git("stash", "list") }
	before := state()

	compared := repo.Racelab("compare", "HEAD", ".", "--require", "fixed", "--json", "--", "./test.sh").Exits(0)
	var result compare.Comparison
	compared.Decode(&result)
	assert.Equal(t, compare.Fixed, result.Verdict)
	assert.Equal(t, store.Score{Trials: 158}, result.Contrasts[0].Head)
	assert.Less(t, result.Contrasts[0].Base.Trials, 50)
	assert.Equal(t, before, state())

	assert.JSONEq(t, compared.Stdout, repo.Racelab("report", "latest", "--format", "json").Exits(0).Stdout)
	assert.Contains(t, repo.Racelab("report", "latest").Stdout, "fixed: the base failed")
}

func TestCompareOfAScenarioWhoseBaseNeverFailedIsInconclusive(t *testing.T) {
	repo := newHistoryRepo(user.Project(t, nil))
	repo.Write("test.sh", passingScript)
	repo.Write("race.yaml", "format: 1\nname: race\nfiles: .\narms:\n  one: {steps: [{run: ./test.sh}]}\n  two: {steps: [{run: \"false\"}]}\n")
	repo.commit("Add a test")
	repo.Write("test.sh", failingScript)

	assert.Contains(t, repo.Racelab("compare", "HEAD", ".", "race.yaml").Exits(2).Stderr, "--arm")
	stdout := repo.Racelab("compare", "HEAD", ".", "race.yaml", "--arm", "one", "-n", "1").Exits(3).Stdout
	assert.Contains(t, stdout, "inconclusive: the base failed 0/1")
	assert.Regexp(t, `(?s)New in the head.*lost the race`, stdout)
}

func TestCompareNamesTheTestsThatCatchEachBreak(t *testing.T) {
	const source = "package lock\n\nconst Locks, Waits = true, true\n"
	repo := newHistoryRepo(user.Project(t, nil))
	repo.Write("go.mod", "module lock\n\ngo 1.22\n")
	repo.Write("lock.go", source)
	repo.Write("lock_test.go", `package lock

import "testing"

func TestElse(t *testing.T) {}

func TestLocks(t *testing.T) {
	if !Locks {
		t.Fatal("no lock")
	}
}
`)
	repo.commit("Lock and wait")
	noLock := repo.patch("no-lock.patch", "lock.go", strings.Replace(source, "true,", "false,", 1))
	noWait := repo.patch("no-wait.patch", "lock.go", strings.Replace(source, ", true", ", false", 1))

	var result compare.Comparison
	repo.Racelab("compare", "HEAD", "--break", noLock, "--break", noWait, "-n", "5", "--json", "--", "go", "test", ".").Exits(1).Decode(&result)
	require.Len(t, result.Breaks[0].CaughtBy, 1)
	assert.Contains(t, *result.Breaks[0].CaughtBy[0].Test, "TestLocks")
	assert.Equal(t, compare.BreakMissed, result.Breaks[1].Verdict)

	typo := repo.patch("typo.patch", "lock.go", source+"oops\n")
	assert.Contains(t, repo.Racelab("compare", "HEAD", "--break", typo, "--", "go", "test", ".").Exits(4).Stderr, "typo.patch")
	repo.Write("lock.go", strings.Replace(source, "const", "var", 1))
	assert.Contains(t, repo.Racelab("compare", "--break", noLock, "--", "go", "test", ".").Exits(2).Stderr, "no-lock.patch")
	repo.Write("new_test.go", "package lock\nimport \"testing\"\nfunc TestNew(t *testing.T) {}")
	assert.Contains(t, repo.Racelab("compare", "HEAD", ".", "--", "go", "test", "-run", "TestNew").Exits(2).Stderr, "--break PATCH")
}

func TestBisectFindsTheCommitWhereTheRateRose(t *testing.T) {
	failsEvery := func(n string) string { return "#!/bin/sh\n[ $((TRIAL % " + n + ")) != 0 ]\n" }
	repo := newHistoryRepo(user.Project(t, nil))
	repo.Write("test.sh", failsEvery("20"))
	good := repo.commit("Add a test")
	repo.git("rm", "-q", "test.sh")
	// These fill the middle of the history, where the search starts.
	for range 3 {
		repo.commit("Go without the test")
	}
	repo.Write("test.sh", failsEvery("20"))
	repo.commit("Bring the test back")
	repo.Write("test.sh", failsEvery("2"))
	culprit := repo.commit("Make it worse")

	var result struct{ Bisect bisect.Bisection }
	repo.Racelab("bisect", good, "HEAD", "-n", "40", "--seed", "1", "--json", "--", "./test.sh").Exits(0).Decode(&result)
	assert.Equal(t, culprit, *result.Bisect.Commit)
	assert.GreaterOrEqual(t, *result.Bisect.Probability, 0.99)
	assert.Contains(t, result.Bisect.Commits[2].Skipped+result.Bisect.Commits[3].Skipped, "test.sh")
	assert.Contains(t, repo.Racelab("report", "latest").Stdout, "Found: failures rose")

	assert.Contains(t, repo.Racelab("bisect", good, "HEAD~1", "--budget", "1s", "--json", "--", "./test.sh").Exits(3).Stdout, `"commit": null`)
}

func TestCompareAndBisectRefuseBadArguments(t *testing.T) {
	repo := newHistoryRepo(user.NewWorkspace(t))
	repo.commit("One")
	repo.commit("Two")
	for args, want := range map[string]string{
		"compare HEAD -- true":                    "two revisions",
		"compare HEAD .":                          "two revisions",
		"compare HEAD . --require better -- true": "only `fixed`",
		"compare HEAD . --below 5 -- true":        "0.05 or 5%",
		"compare HEAD . --budget 0s -- true":      "--budget",
		"bisect HEAD -- true":                     "two revisions",
		"bisect HEAD~1 . -- true":                 "working tree",
		"bisect HEAD HEAD~1 -- true":              "not an ancestor",
		"bisect HEAD~1 HEAD --load 0,4 -- true":   "2 conditions",
		"bisect HEAD~1 no-such-revision -- true":  "no-such-revision",
	} {
		assert.Contains(t, repo.Racelab(strings.Fields(args)...).Exits(2).Stderr, want, args)
	}
}
