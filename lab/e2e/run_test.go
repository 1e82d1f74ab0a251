package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func withoutEngine(t *testing.T) *workspace {
	t.Helper()
	w := newWorkspace(t)
	w.env = []string{"DOCKER_HOST=unix://" + w.path("no-engine")}
	return w
}

func TestBadArgumentsAreNamedBeforeTheEngineIsAsked(t *testing.T) {
	for args, want := range map[string]string{
		"run respawn-rase":              "respawn-race",
		"run respawn-race --arm niave":  "naive",
		"run --cpus fast -- true":       "--cpus",
		"run --tmux 3.10 respawn-race":  "3.10",
		"run --shim late-kil -- true":   "late-kill",
		"run -n 0 -- true":              "--trials must be more than 0",
		"run --match ( -- true":         "--match",
		"run --vary SHELL -- true":      "KEY=a,b",
		"run --env 1=2 -- true":         "not a variable's name",
		"run --env NEVER_SET_X -- true": "NEVER_SET_X",
		"run --out . -- true":           "current directory",
		"run --":                        "no command",
		"run respawn-race -- true":      "--under",
		"run --trails 3":                "--trails",
		"report latest":                 "no run yet",
		"report --format pdf":           "markdown",
	} {
		w := withoutEngine(t)
		ended := w.racelab(strings.Fields(args)...)
		assert.Equal(t, 2, ended.exit, "%s: %s", args, ended.stderr)
		assert.Contains(t, ended.stderr, want, args)
		assert.Empty(t, ended.stdout, args)
		assert.NoDirExists(t, w.path("results"), args)
	}
}

func TestNoEngineIsTheLabsFault(t *testing.T) {
	assert.Contains(t, withoutEngine(t).racelab("run", "--", "true").exits(4).stderr, "no-engine")
}

func TestDryRunListsTheCellsAndNeedsNoEngine(t *testing.T) {
	w := withoutEngine(t)
	w.write("recipe.yaml", "format: 1\nname: recipe\nmatrix: {cpus: 0.5, load: 2}\ntrials: 3\ncommand: [other]\n")
	assert.Equal(t, `respawn-race/naive/tmux=3.7c,cpus=0.5,load=0  (7 trials, expect any)
respawn-race/naive/tmux=3.7c,cpus=0.5,load=4  (7 trials, expect any)
2 cells, 14 trials
`, w.racelab("run", "respawn-race", "--arm", "naive", "--under", "recipe.yaml", "--load", "0,4", "-n", "7", "--dry-run").exits(0).stdout)
}

func TestLimitsAreReadBackInsideTheContainer(t *testing.T) {
	cell := dockerWorkspace(t).racelab("run", "--json", "-n", "2", "--cpus", ".50", "--cores", "1", "--gomaxprocs", "3",
		"--", "sh", "-c", `[ $(nproc) = 1 ] && [ $GOMAXPROCS = 3 ]`).exits(0).cell()
	assert.Equal(t, "command/command/cpus=0.5,cores=1,gomaxprocs=3", cell.ID)
	assert.InDelta(t, 0.5, *cell.Observed.CPUs, 0)
	assert.Equal(t, 1, *cell.Observed.Cores)
}

func TestStoppingEarlyWidensTheInterval(t *testing.T) {
	w := dockerWorkspace(t)
	thirdFails := []string{"--", "sh", "-c", "[ $TRIAL != 3 ]"}
	planned := w.racelab(append([]string{"run", "--json", "-n", "3"}, thirdFails...)...).exits(1).cell()
	stopped := w.racelab(append([]string{"run", "--json", "-n", "500", "--fail-fast"}, thirdFails...)...).exits(1).cell()
	assert.Equal(t, [2]int{1, 3}, [2]int{stopped.Failures, stopped.Trials})
	assert.Less(t, *stopped.RateLow, *planned.RateLow)

	budgeted := w.racelab("run", "--json", "--budget", "1ms", "--", "true").exits(0).cell()
	assert.Equal(t, 1, budgeted.Trials)
}

func TestFormat1StaysReadable(t *testing.T) {
	w := withoutEngine(t)
	if err := os.CopyFS(w.dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, w.racelab("run", "scenario.yaml", "--dry-run").exits(0).stdout, "4 cells, 24 trials")
	for _, format := range []string{"text", "markdown", "html", "csv", "junit"} {
		assert.Contains(t, w.racelab("report", "run", "--format", format).exits(0).stdout, "every-key", format)
	}
	cell := w.racelab("report", "run", "--json").exits(0).cell("naive", "load=0")
	assert.Equal(t, [2]int{3, 6}, [2]int{cell.Failures, cell.Trials})
	assert.Equal(t, map[string]int{"odd": 3, "even": 3}, cell.Outcomes)
	assert.Equal(t, 6, cell.Latency["window"].N)
	assert.Contains(t, w.racelab("run", "run", "--dry-run").exits(0).stdout, "4 cells, 24 trials")
}
