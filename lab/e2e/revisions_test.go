package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/verdict"
)

// ownGit keeps the settings of whoever runs the tests out of git.
var ownGit = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
}

// historyRepo is a git repository for compare and bisect.
type historyRepo struct{ *workspace }

func newHistoryRepo(w *workspace) historyRepo {
	w.t.Helper()
	w.env = ownGit
	repo := historyRepo{w}
	repo.git("init", "-q")
	repo.write(".gitignore", "results/\n")
	return repo
}

func (r historyRepo) git(args ...string) string {
	r.t.Helper()
	return strings.TrimSpace(r.run("git", args...).exits(0).stdout)
}

func (r historyRepo) commit(subject string) string {
	r.t.Helper()
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", subject)
	return r.git("rev-parse", "HEAD")
}

// patch saves a change of one file as a patch, and undoes it.
func (r historyRepo) patch(name, file, text string) string {
	r.t.Helper()
	r.write(file, text)
	path := filepath.Join(r.t.TempDir(), name)
	r.git("diff", "--output", path)
	r.git("checkout", "-q", file)
	return path
}

const (
	passingScript = "#!/bin/sh\n"
	failingScript = "#!/bin/sh\necho lost the race; exit 1\n"
)

func TestCompareCallsTheWorkingTreeFixedAndLeavesGitAlone(t *testing.T) {
	repo := newHistoryRepo(testedProject(t, nil))
	repo.write("test.sh", failingScript)
	repo.commit("Add a test")
	repo.write("test.sh", "stashed")
	repo.git("stash")
	repo.write("staged", "")
	repo.git("add", "staged")
	repo.write("test.sh", passingScript)
	state := func() string { return repo.git("status", "--porcelain=v2", "--branch") + repo.git("stash", "list") }
	before := state()

	compared := repo.racelab("compare", "HEAD", ".", "--require", "fixed", "--json", "--", "./test.sh").exits(0)
	var result verdict.Comparison
	compared.decode(&result)
	assert.Equal(t, verdict.ChangeFixed, result.Verdict)
	assert.Equal(t, verdict.Score{Trials: 158}, result.Contrasts[0].Head)
	assert.Less(t, result.Contrasts[0].Base.Trials, 50)
	assert.Equal(t, before, state())

	assert.JSONEq(t, compared.stdout, repo.racelab("report", "latest", "--format", "json").exits(0).stdout)
	assert.Contains(t, repo.racelab("report", "latest").stdout, "fixed: the base failed")
}

func TestCompareOfAScenarioWhoseBaseNeverFailedIsInconclusive(t *testing.T) {
	repo := newHistoryRepo(testedProject(t, nil))
	repo.write("test.sh", passingScript)
	repo.write("race.yaml", "format: 1\nname: race\nfiles: .\narms:\n  one: {steps: [{run: ./test.sh}]}\n  two: {steps: [{run: \"false\"}]}\n")
	repo.commit("Add a test")
	repo.write("test.sh", failingScript)

	assert.Contains(t, repo.racelab("compare", "HEAD", ".", "race.yaml").exits(2).stderr, "--arm")
	stdout := repo.racelab("compare", "HEAD", ".", "race.yaml", "--arm", "one", "-n", "1").exits(3).stdout
	assert.Contains(t, stdout, "inconclusive: the base failed 0/1")
	assert.Regexp(t, `(?s)New in the head.*lost the race`, stdout)
}

func TestCompareNamesTheTestsThatCatchEachBreak(t *testing.T) {
	const source = "package lock\n\nconst Locks, Waits = true, true\n"
	repo := newHistoryRepo(testedProject(t, nil))
	repo.write("go.mod", "module lock\n\ngo 1.22\n")
	repo.write("lock.go", source)
	repo.write("lock_test.go", `package lock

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

	var result verdict.Comparison
	repo.racelab("compare", "HEAD", "--break", noLock, "--break", noWait, "-n", "5", "--json", "--", "go", "test", ".").exits(1).decode(&result)
	require.Len(t, result.Breaks[0].CaughtBy, 1)
	assert.Contains(t, *result.Breaks[0].CaughtBy[0].Test, "TestLocks")
	assert.Equal(t, verdict.BreakMissed, result.Breaks[1].Verdict)

	typo := repo.patch("typo.patch", "lock.go", source+"oops\n")
	assert.Contains(t, repo.racelab("compare", "HEAD", "--break", typo, "--", "go", "test", ".").exits(4).stderr, "typo.patch")
	repo.write("lock.go", strings.Replace(source, "const", "var", 1))
	assert.Contains(t, repo.racelab("compare", "--break", noLock, "--", "go", "test", ".").exits(2).stderr, "no-lock.patch")
	repo.write("new_test.go", "package lock\nimport \"testing\"\nfunc TestNew(t *testing.T) {}")
	assert.Contains(t, repo.racelab("compare", "HEAD", ".", "--", "go", "test", "-run", "TestNew").exits(2).stderr, "--break PATCH")
}

func TestBisectFindsTheCommitWhereTheRateRose(t *testing.T) {
	failsEvery := func(n string) string { return "#!/bin/sh\n[ $((TRIAL % " + n + ")) != 0 ]\n" }
	repo := newHistoryRepo(testedProject(t, nil))
	repo.write("test.sh", failsEvery("20"))
	good := repo.commit("Add a test")
	repo.git("rm", "-q", "test.sh")
	// These fill the middle of the history, where the search starts.
	for range 3 {
		repo.commit("Go without the test")
	}
	repo.write("test.sh", failsEvery("20"))
	repo.commit("Bring the test back")
	repo.write("test.sh", failsEvery("2"))
	culprit := repo.commit("Make it worse")

	var result struct{ Bisect verdict.Bisection }
	repo.racelab("bisect", good, "HEAD", "-n", "40", "--seed", "1", "--json", "--", "./test.sh").exits(0).decode(&result)
	assert.Equal(t, culprit, *result.Bisect.Commit)
	assert.GreaterOrEqual(t, *result.Bisect.Probability, 0.99)
	assert.Contains(t, result.Bisect.Commits[2].Skipped+result.Bisect.Commits[3].Skipped, "test.sh")
	assert.Contains(t, repo.racelab("report", "latest").stdout, "Found: failures rose")

	assert.Contains(t, repo.racelab("bisect", good, "HEAD~1", "--budget", "1s", "--json", "--", "./test.sh").exits(3).stdout, `"commit": null`)
}

func TestCompareAndBisectRefuseBadArguments(t *testing.T) {
	repo := newHistoryRepo(newWorkspace(t))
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
		assert.Contains(t, repo.racelab(strings.Fields(args)...).exits(2).stderr, want, args)
	}
}
