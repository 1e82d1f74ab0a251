package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/e2e/user"
)

func withoutEngine(t *testing.T) *user.Workspace {
	t.Helper()
	w := user.NewWorkspace(t)
	w.Env = []string{"DOCKER_HOST=unix://" + w.Path("no-engine")}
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
		"run --under= -- true":          "--under is empty",
		"run --budget 0s -- true":       "--budget must be more than 0",
		"run --trails 3":                "--trails",
		"report latest":                 "no run yet",
		"report --format pdf":           "markdown",
	} {
		w := withoutEngine(t)
		ended := w.Racelab(strings.Fields(args)...)
		assert.Equal(t, 2, ended.Exit, "%s: %s", args, ended.Stderr)
		assert.Contains(t, ended.Stderr, want, args)
		assert.Empty(t, ended.Stdout, args)
		assert.NoDirExists(t, w.Path("results"), args)
	}
}

func TestNoEngineIsTheLabsFault(t *testing.T) {
	assert.Contains(t, withoutEngine(t).Racelab("run", "--", "true").Exits(4).Stderr, "no-engine")
}

func TestDryRunListsTheCellsAndNeedsNoEngine(t *testing.T) {
	w := withoutEngine(t)
	w.Write("recipe.yaml", "format: 1\nname: recipe\nmatrix: {cpus: 0.5, load: 2}\ntrials: 3\ncommand: [other]\n")
	assert.Equal(t, `respawn-race/naive/tmux=3.7c,cpus=0.5,load=0  (7 trials, expect any)
respawn-race/naive/tmux=3.7c,cpus=0.5,load=4  (7 trials, expect any)
2 cells, 14 trials
`, w.Racelab("run", "respawn-race", "--arm", "naive", "--under", "recipe.yaml", "--load", "0,4", "-n", "7", "--dry-run").Exits(0).Stdout)
}

func TestARecipeLeavesAScenarioItsImage(t *testing.T) {
	w := withoutEngine(t)
	w.Write("recipe.yaml", "format: 1\nname: recipe\nmatrix: {load: 2}\ncommand: [other]\n")
	w.Write("own.yaml", "format: 1\nname: own\nmatrix: {image: my-ci, cpus: 0.5}\ncommand: [x]\n")
	assert.Contains(t, w.Racelab("run", "own.yaml", "--under", "recipe.yaml", "--dry-run").Exits(0).Stdout, "/image=my-ci,cpus=none,load=2 ")
}

func TestLimitsAreReadBackInsideTheContainer(t *testing.T) {
	cell := user.DockerWorkspace(t).Racelab("run", "--json", "-n", "2", "--cpus", ".50", "--cores", "1", "--gomaxprocs", "3",
		"--", "sh", "-c", `[ $(nproc) = 1 ] && [ $GOMAXPROCS = 3 ]`).Exits(0).Cell()
	assert.Equal(t, "command/command/cpus=0.5,cores=1,gomaxprocs=3", cell.ID)
	assert.InDelta(t, 0.5, *cell.Observed.CPUs, 0)
	assert.Equal(t, 1, *cell.Observed.Cores)
}

func TestStoppingEarlyWidensTheInterval(t *testing.T) {
	w := user.DockerWorkspace(t)
	thirdFails := []string{"--", "sh", "-c", "[ $TRIAL != 3 ]"}
	planned := w.Racelab(append([]string{"run", "--json", "-n", "3"}, thirdFails...)...).Exits(1).Cell()
	stopped := w.Racelab(append([]string{"run", "--json", "-n", "500", "--fail-fast"}, thirdFails...)...).Exits(1).Cell()
	assert.Equal(t, [2]int{1, 3}, [2]int{stopped.Failures, stopped.Trials})
	assert.Less(t, *stopped.RateLow, *planned.RateLow)

	budgeted := w.Racelab("run", "--json", "--budget", "1ms", "--", "true").Exits(0).Cell()
	assert.Equal(t, 1, budgeted.Trials)
}
