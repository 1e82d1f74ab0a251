package e2e_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/verdict"
)

// historyRepo is a git repository for compare and bisect.
type historyRepo struct {
	t        *testing.T
	dir, out string
}

func newHistoryRepo(t *testing.T) *historyRepo {
	t.Helper()
	repo := &historyRepo{t: t, dir: t.TempDir(), out: t.TempDir()}
	repo.git("init", "-q")
	return repo
}

func (r *historyRepo) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	output, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

func (r *historyRepo) write(name, text string) {
	r.t.Helper()
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o755))
}

func (r *historyRepo) commit(subject string) string {
	r.t.Helper()
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", subject)
	return r.git("rev-parse", "HEAD")
}

// patch saves a change of one file as a patch, and undoes it.
func (r *historyRepo) patch(name, file, text string) string {
	r.t.Helper()
	r.write(file, text)
	path := filepath.Join(r.t.TempDir(), name)
	require.NoError(r.t, os.WriteFile(path, []byte(r.git("diff")+"\n"), 0o644))
	r.git("checkout", "-q", file)
	return path
}

func (r *historyRepo) racelab(command string, args ...string) (stdout, stderr string, exit int) {
	r.t.Helper()
	cmd := exec.Command(labtest.Racelab(r.t), append([]string{command, "--out", r.out}, args...)...)
	var out, errOut bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(r.t, err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

func (r *historyRepo) decode(stdout string, into any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(stdout), into), stdout)
}

const (
	passingScript = "#!/bin/sh\n"
	failingScript = "#!/bin/sh\necho lost the race; exit 1\n"
)

func TestCompareCallsTheWorkingTreeFixedAndLeavesGitAlone(t *testing.T) {
	labtest.NeedDocker(t)
	t.Parallel()
	repo := newHistoryRepo(t)
	repo.write("test.sh", failingScript)
	repo.commit("Add a test")
	repo.write("test.sh", "stashed")
	repo.git("stash")
	repo.write("staged", "")
	repo.git("add", "staged")
	repo.write("test.sh", passingScript)
	state := func() string { return repo.git("status", "--porcelain=v2", "--branch") + repo.git("stash", "list") }
	before := state()

	stdout, stderr, exit := repo.racelab("compare", "HEAD", ".", "--require", "fixed", "--json", "--", "./test.sh")
	require.Equal(t, 0, exit, stderr)
	var result verdict.Comparison
	repo.decode(stdout, &result)
	assert.Equal(t, verdict.ChangeFixed, result.Verdict)
	assert.Equal(t, verdict.Score{Trials: 158}, result.Contrasts[0].Head)
	assert.Less(t, result.Contrasts[0].Base.Trials, 50)
	assert.Equal(t, before, state())

	stored, _, exit := repo.racelab("report", "latest", "--format", "json")
	assert.Equal(t, 0, exit)
	assert.JSONEq(t, stdout, stored)
	text, _, _ := repo.racelab("report", "latest")
	assert.Contains(t, text, "fixed: the base failed")
}

func TestCompareOfAScenarioWhoseBaseNeverFailedIsInconclusive(t *testing.T) {
	labtest.NeedDocker(t)
	t.Parallel()
	repo := newHistoryRepo(t)
	repo.write("test.sh", passingScript)
	repo.write("race.yaml", "format: 1\nname: race\nfiles: .\narms:\n  one: {steps: [{run: ./test.sh}]}\n  two: {steps: [{run: \"false\"}]}\n")
	repo.commit("Add a test")
	repo.write("test.sh", failingScript)

	_, stderr, exit := repo.racelab("compare", "HEAD", ".", "race.yaml")
	assert.Equal(t, 2, exit)
	assert.Contains(t, stderr, "--arm")
	stdout, stderr, exit := repo.racelab("compare", "HEAD", ".", "race.yaml", "--arm", "one", "-n", "1")
	assert.Equal(t, 3, exit, stderr)
	assert.Contains(t, stdout, "inconclusive: the base failed 0/1")
	assert.Regexp(t, `(?s)New in the head.*lost the race`, stdout)
}

func TestCompareNamesTheTestsThatCatchEachBreak(t *testing.T) {
	labtest.NeedDocker(t)
	t.Parallel()
	const source = "package lock\n\nconst Locks, Waits = true, true\n"
	repo := newHistoryRepo(t)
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

	stdout, stderr, exit := repo.racelab("compare", "HEAD", "--break", noLock, "--break", noWait, "-n", "5", "--json", "--", "go", "test", ".")
	require.Equal(t, 1, exit, stderr)
	var result verdict.Comparison
	repo.decode(stdout, &result)
	require.Len(t, result.Breaks[0].CaughtBy, 1)
	assert.Contains(t, *result.Breaks[0].CaughtBy[0].Test, "TestLocks")
	assert.Equal(t, verdict.BreakMissed, result.Breaks[1].Verdict)

	_, stderr, exit = repo.racelab("compare", "HEAD", "--break", repo.patch("typo.patch", "lock.go", source+"oops\n"), "--", "go", "test", ".")
	assert.Equal(t, 4, exit)
	assert.Contains(t, stderr, "typo.patch")
	repo.write("lock.go", strings.Replace(source, "const", "var", 1))
	_, stderr, exit = repo.racelab("compare", "--break", noLock, "--", "go", "test", ".")
	assert.Equal(t, 2, exit)
	assert.Contains(t, stderr, "no-lock.patch")
}

func TestBisectFindsTheCommitWhereTheRateRose(t *testing.T) {
	labtest.NeedDocker(t)
	t.Parallel()
	failsEvery := func(n string) string { return "#!/bin/sh\n[ $((TRIAL % " + n + ")) != 0 ]\n" }
	repo := newHistoryRepo(t)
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

	stdout, stderr, exit := repo.racelab("bisect", good, "HEAD", "-n", "40", "--seed", "1", "--json", "--", "./test.sh")
	require.Equal(t, 0, exit, stderr)
	var result struct{ Bisect verdict.Bisection }
	repo.decode(stdout, &result)
	assert.Equal(t, culprit, *result.Bisect.Commit)
	assert.GreaterOrEqual(t, *result.Bisect.Probability, 0.99)
	assert.Contains(t, result.Bisect.Commits[2].Skipped+result.Bisect.Commits[3].Skipped, "test.sh")
	text, _, _ := repo.racelab("report", "latest")
	assert.Contains(t, text, "Found: failures rose")

	stdout, stderr, exit = repo.racelab("bisect", good, "HEAD~1", "--budget", "1s", "--json", "--", "./test.sh")
	assert.Equal(t, 3, exit, stderr)
	assert.Contains(t, stdout, `"commit": null`)
}

func TestCompareAndBisectRefuseBadArguments(t *testing.T) {
	repo := newHistoryRepo(t)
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
		words := strings.Fields(args)
		_, stderr, exit := repo.racelab(words[0], words[1:]...)
		assert.Equal(t, 2, exit, args)
		assert.Contains(t, stderr, want, args)
	}
}
