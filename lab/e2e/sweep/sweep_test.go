package sweep_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// nightly is a git repository with a sweep in nightly.yaml.
type nightly struct{ *user.Workspace }

func newNightly(t *testing.T, sweepFile string) nightly {
	n := nightly{user.DockerWorkspace(t)}
	n.output("git", "init", "-q")
	n.commitFile("nightly.yaml", "format: 1\n"+sweepFile)
	return n
}

// output runs a program that must succeed, and gives its stdout.
func (n nightly) output(program string, args ...string) string {
	n.T.Helper()
	return strings.TrimSpace(n.Run(program, args...).Exits(0).Stdout)
}

func (n nightly) commitFile(name, text string) {
	n.Write(name, text)
	n.output("git", "add", "-A")
	n.output("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "-qm", name)
}

// gated is the JSON of a sweep or a merge.
type gated struct {
	Run    string
	Cells  []summary.Cell
	Sweep  sweep.Gate
	Faults []string
	Exit   int `json:"exit_code"`
}

func gateOf(e user.Ending) (result gated) {
	e.T.Helper()
	e.Decode(&result)
	e.Exits(result.Exit)
	return result
}

func (n nightly) gate(args ...string) gated {
	n.T.Helper()
	return gateOf(n.Racelab(slices.Insert(args, 1, "--json")...))
}

func (n nightly) open(run string) *store.Run {
	stored, err := store.Open(n.Path(run))
	require.NoError(n.T, err)
	return stored
}

// requireEachTrialOnce checks that every cell has the trials from 1 to count.
func requireEachTrialOnce(t *testing.T, run *store.Run, count int) {
	last := map[string]int{}
	require.NoError(t, run.Trials(func(trial store.Trial) error {
		last[trial.Cell]++
		require.Equal(t, last[trial.Cell], trial.Number)
		return nil
	}))
	for _, cell := range run.Cells {
		require.Equal(t, count, last[cell.ID], cell.ID)
	}
}

func TestSweepRebuildsTheBaselineFromGitAndNamesARegression(t *testing.T) {
	n := newNightly(t, "trials: 20\nscenarios: [{name: unit, command: ./test.sh, expect: any}]\n")
	n.commitFile("test.sh", "#!/bin/sh\nexit 0\n")
	require.Equal(t, verdict.ExitInconclusive, n.gate("sweep", "nightly.yaml").Exit)
	n.Racelab("accept", "latest").Exits(0)
	n.commitFile("test.sh", "#!/bin/sh\n[ $((TRIAL % 2)) = 0 ]\n")
	n.commitFile("nightly.yaml", "format: 1\ntrials: 20\nscenarios: [{name: unit, command: ./test.sh, expect: any}, {name: broken, command: ./missing}]\n")
	require.NoError(t, os.RemoveAll(n.Path("results")))

	result := n.gate("sweep", "nightly.yaml", "--reports", "results/reports", "--no-bisect")
	assert.Equal(t, verdict.ExitBroken, result.Exit)
	assert.Len(t, result.Faults, 1)
	require.NotEmpty(t, result.Sweep.Regressions())
	move := result.Sweep.Regressions()[0]
	assert.Equal(t, "unit/command/plain", move.Cell)
	assert.Equal(t, sweep.FromGit, move.Rebuilt.From)
	assert.Zero(t, move.Beside.Failures)
	for _, name := range []string{"junit.xml", "report.html", "summary.md"} {
		assert.Contains(t, n.Read("results/reports/"+name), "for the baseline", name)
	}
	assert.Empty(t, n.output("git", "status", "--porcelain"))
}

func TestBisectNamesTheCommitOfARedNight(t *testing.T) {
	n := newNightly(t, "trials: 10\nscenarios: [{name: unit, command: ./test.sh, expect: any}]\n")
	n.commitFile("test.sh", "#!/bin/sh\n[ ${#TOKEN} = 12 ]\n")
	sweepArgs := []string{"sweep", "nightly.yaml", "--env", "TOKEN=madeup-token"}
	require.Equal(t, verdict.ExitInconclusive, n.gate(sweepArgs...).Exit)
	n.Racelab("accept", "latest").Exits(0)
	assert.Contains(t, n.Racelab("bisect", "latest").Exits(verdict.ExitBadInput).Stderr, "nothing to bisect")
	n.commitFile("notes.txt", "harmless")
	n.commitFile("test.sh", "#!/bin/sh\necho \"$TOKEN was refused\"; exit 1\n")
	culprit := n.output("git", "rev-parse", "HEAD")

	night := n.gate(append(sweepArgs, "--no-bisect")...)
	require.Equal(t, verdict.ExitBroken, night.Exit)
	require.Nil(t, night.Sweep.Causes[0].Commit)
	assert.Contains(t, n.Racelab("bisect", "latest", "--load", "2").Exits(verdict.ExitBadInput).Stderr, "--load would change")
	assert.Contains(t, n.Racelab("bisect", "latest").Exits(0).Stdout, "rose since "+culprit[:12])
	assert.Contains(t, n.Read(night.Run+"/summary.md"), "rose since "+culprit[:12])
	assert.Empty(t, n.Run("grep", "-ral", "madeup", "results").Stdout)
	assert.Empty(t, n.output("git", "status", "--porcelain"))
}

func TestASweepSeesAPackageBesideItsFolderAndATestThatSkips(t *testing.T) {
	n := newNightly(t, "trials: 6\nscenarios: [unit.yaml]\n")
	n.commitFile("unit.yaml", "format: 1\nfiles: svc\ncommand: go test .\nexpect: any\n")
	n.commitFile("go.mod", "module m\ngo 1.24\n")
	n.commitFile("lib/lib.go", "package lib\nconst State = `ok`\n")
	n.commitFile("svc/svc_test.go", `package svc
import ("m/lib"; "testing")
func TestOther(t *testing.T) {}
func TestSvc(t *testing.T) {
	if lib.State == "away" {
		t.Skip("no database")
	}
	if lib.State != "ok" {
		t.Fatal("lost")
	}
}`)
	require.Equal(t, verdict.ExitInconclusive, n.gate("sweep", "nightly.yaml").Exit)
	n.Racelab("accept", "latest").Exits(0)

	n.commitFile("lib/lib.go", "package lib\nconst State = `away`\n")
	assert.Contains(t, n.Racelab("sweep", "nightly.yaml").Exits(verdict.ExitInconclusive).Stdout, "no database")

	n.commitFile("lib/lib.go", "package lib\nconst State = `broken`\n")
	require.NoError(t, os.RemoveAll(n.Path("results")))
	result := n.gate("sweep", "nightly.yaml", "--no-bisect")
	require.Equal(t, verdict.ExitBroken, result.Exit)
	assert.Equal(t, sweep.Rebuilt{From: sweep.FromGit}, result.Sweep.Regressions()[0].Rebuilt)
}

func TestARecipeShowsARaceThatCameBackAndAHoldThatDidNotFire(t *testing.T) {
	n := newNightly(t, "scenarios: [{recipes: races}]\n")
	// The script fails if its write was held, so the outcome is certain.
	n.commitFile("test.sh", "#!/bin/bash\nbefore=${EPOCHREALTIME/./}\necho entry >$TRIAL_DIR/journal\n((${EPOCHREALTIME/./} - before < 200000))\n")
	const recipe = "format: 1\ntrials: 2\nfiles: $PWD\ncommand: ./test.sh\nhold: call=write,for=300ms,on="
	n.commitFile("races/back.yaml", recipe+"journal\n")
	n.commitFile("races/idle.yaml", recipe+"gone\n")

	result := n.gate("sweep", "nightly.yaml")
	assert.Equal(t, verdict.ExitBroken, result.Exit)
	statuses := map[string]sweep.RecipeStatus{}
	for _, r := range result.Sweep.Recipes {
		statuses[r.File] = r.Status
	}
	assert.Equal(t, map[string]sweep.RecipeStatus{"races/back.yaml": sweep.CameBack, "races/idle.yaml": sweep.DidNotFire}, statuses)
}

func TestSweepResumesAfterAKill(t *testing.T) {
	n := newNightly(t, "trials: 60\nscenarios: [{command: sleep 0.05}]\n")
	killed, wait := n.Launch(labtest.Racelab(t), "sweep", "nightly.yaml")
	var path string
	var before []byte
	require.Eventually(t, func() bool {
		if found, _ := filepath.Glob(filepath.Join(n.Dir, "results", "*", store.TrialsFile)); len(found) > 0 {
			path = found[0]
			before, _ = os.ReadFile(path)
		}
		return bytes.Count(before, []byte("\n")) >= 3
	}, 10*time.Minute, 10*time.Millisecond)
	_ = killed.Kill()
	wait()

	result := n.gate("sweep", "nightly.yaml", "--resume")
	requireEachTrialOnce(t, n.open(result.Run), 60)
	assert.Equal(t, filepath.Base(filepath.Dir(path)), filepath.Base(result.Run))
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, bytes.HasPrefix(after, before))
}

// remoteEngine serves this machine's engine on a loopback TCP port, and counts the connections.
func (n nightly) remoteEngine() (string, *atomic.Int64) {
	engine, err := url.Parse(n.output("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"))
	require.NoError(n.T, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.T, err)
	n.T.Cleanup(func() { listener.Close() })
	var connections atomic.Int64
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.(interface{ CloseWrite() error }).CloseWrite()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			connections.Add(1)
			go func() {
				defer client.Close()
				if server, err := net.Dial(engine.Scheme, engine.Host+engine.Path); err == nil {
					defer server.Close()
					go pour(server, client)
					pour(client, server)
				}
			}()
		}
	}()
	return "tcp://" + listener.Addr().String(), &connections
}

func TestShardsOnARemoteEngineMerge(t *testing.T) {
	n := newNightly(t, "trials: 5\nscenarios: [{command: [sh, -c, 'test -f nightly.yaml'], matrix: {vary: {PART: [a, b]}}}]\n")
	address, connections := n.remoteEngine()
	n.Env = []string{"DOCKER_HOST=" + address}
	for part := 1; part <= 2; part++ {
		shard := n.gate("sweep", "nightly.yaml", "--shard", fmt.Sprint(part, "/2"), "--out", fmt.Sprint("shards/", part))
		assert.Len(t, shard.Cells, 1)
	}
	assert.Positive(t, connections.Load())

	merged := n.gate("merge", "shards")
	require.Len(t, merged.Cells, 2)
	for _, cell := range merged.Cells {
		assert.Equal(t, verdict.ExpectationMet, cell.Expectation)
	}
	requireEachTrialOnce(t, n.open(merged.Run), 5)
	assert.Equal(t, sweep.MissingShard, n.gate("merge", "shards/2").Sweep.Notices[0].Kind)
}
