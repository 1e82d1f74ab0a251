package sweep_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/stats/gate"
)

func cellsOf(t *testing.T, path string) (*sweep.File, []string) {
	file, err := sweep.Load(path, t.TempDir())
	require.NoError(t, err)
	p, err := sweep.NewPlan(file, shard.Shard{}, t.TempDir())
	require.NoError(t, err)
	return file, ids(p.Cells)
}

func TestTheShippedSweepHasEveryRaceAndEveryPinnedTmux(t *testing.T) {
	t.Chdir(t.TempDir())
	file, cells := cellsOf(t, "nightly")
	assert.Len(t, file.Scenarios, len(scenario.Builtins()))
	for _, version := range condition.TmuxVersions() {
		assert.Contains(t, cells, "respawn-race/naive/tmux="+version+",cpus=0.5,load=4")
		assert.Contains(t, cells, "kill-server-window/fixed/tmux="+version+",cpus=none,load=0,shim=late-kill")
	}
}

func TestANameMeansTheFileBesideTheSweepBeforeTheBuiltIn(t *testing.T) {
	t.Chdir(labtest.Root())
	file, _ := cellsOf(t, "scenarios/nightly.yaml")
	for _, s := range file.Scenarios {
		assert.Equal(t, filepath.Join(labtest.Root(), "scenarios"), s.Dir)
	}

	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("respawn-race.yaml", []byte("format: 1\nscenarios: [respawn-race]\n"), 0o644))
	_, cells := cellsOf(t, "respawn-race.yaml")
	assert.Contains(t, cells, "respawn-race/naive/tmux=3.7c,cpus=none,load=0", "a sweep named after its scenario")

	require.NoError(t, os.WriteFile("respawn-race.yaml", []byte("format: 1\ncommand: ./mine\n"), 0o644))
	_, cells = cellsOf(t, "nightly")
	assert.Contains(t, cells, "respawn-race/naive/tmux=3.7c,cpus=none,load=0", "a shipped sweep has no files beside it")
}

func TestEntriesOverrideTheSweepAndPathsAreFromItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("ci", 0o755))
	require.NoError(t, os.WriteFile("ci/own.yaml", []byte("format: 1\nname: own\nmatrix: {cpus: [1, 2]}\narms: {a: {steps: [{run: x}]}, b: {steps: [{run: y}]}}\n"), 0o644))
	text := `format: 1
budget: 10m
baseline: base.json
band: {rate: 5%}
matrix: {load: 2}
scenarios:
  - {scenario: own.yaml, arms: b, plain: true, matrix: {load: [0, 4]}}
  - {name: unit, command: "./t 'a b'", trials: 7}
`
	require.NoError(t, os.WriteFile("ci/all.yaml", []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o644))
	file, cells := cellsOf(t, "ci/all.yaml")
	assert.Equal(t, []string{"own/b/cpus=none,load=0", "own/b/cpus=none,load=4", "unit/command/load=2"}, cells)
	assert.Equal(t, "all", file.Name)
	assert.Equal(t, 10*time.Minute, file.Budget)
	assert.Equal(t, filepath.Join("ci", "base.json"), file.Baseline)
	assert.Equal(t, gate.Band{Rate: 0.05, Median: 2}, file.Band)
	assert.Equal(t, []int{100, 7}, []int{file.Scenarios[0].Trials, file.Scenarios[1].Trials})
	assert.Equal(t, []string{"./t", "a b"}, file.Scenarios[1].Arms[0].Steps[0].CommandArgs())

	file, cells = cellsOf(t, "ci/own.yaml")
	assert.Len(t, cells, 4)
	assert.Equal(t, filepath.Join("ci", "own.baseline.json"), file.Baseline)
}

func TestAMistakeInASweepFileNamesItsCause(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"budgte: 1m\nscenarios: [respawn-race]":          "s.yaml:2:1: unknown key `budgte`; did you mean `budget`?",
		"trials: 0\nscenarios: [respawn-race]":           "s.yaml:2:9",
		"band: {rate: 20}\nscenarios: [respawn-race]":    "not a rate",
		"band: {median: 0.5}\nscenarios: [respawn-race]": "above 1",
		"budget: 1m":                                     "needs `scenarios`",
		"scenarios: [respawn-rase]":                      "did you mean `respawn-race`",
		"scenarios: [{name: x}]":                         "one of `scenario`, `command` and `recipes`",
		"scenarios: [{command: a}, {command: b}]":        "entry 2 of `scenarios`: two scenarios are named command",
		"scenarios: [{command: 'a | b'}]":                "no shell",
		"scenarios: [{command: 'a $HOME'}]":              "no shell",
		"scenarios: [{command: a, name: x/y}]":           "cannot be a name",
		"scenarios: [{scenario: respawn-race, arms: x}]": "naive",
		"command: ./x\ntrails: 5":                        "did you mean `trials`",
		"name: x\narms: {a: {stpes: []}}":                "did you mean `steps`",
	} {
		require.NoError(t, os.WriteFile("s.yaml", []byte("format: 1\n"+text+"\n"), 0o644))
		_, err := sweep.Load("s.yaml", t.TempDir())
		require.ErrorContains(t, err, want)
		assert.True(t, fault.IsInput(err), text)
	}
}

func TestAnEntrySaysWhatFlagsSay(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("ci", 0o755))
	require.NoError(t, os.WriteFile("ci/recipe.yaml", []byte("format: 1\nhold: call=write,for=1s\ncommand: x\n"), 0o644))
	require.NoError(t, os.WriteFile("ci/s.yaml", []byte(`format: 1
matrix: {load: 2, cores: 1}
scenarios:
  - {command: x, under: recipe.yaml, load: 4, memory: 1GiB, beside: sleep 1, fresh_copy: true, private_env: TOKEN}
`), 0o644))
	file, cells := cellsOf(t, "ci/s.yaml")
	assert.Equal(t, []string{"command/command/cores=1,load=4,hold=call=write,for=1s"}, cells)
	s := file.Scenarios[0]
	assert.Equal(t, []any{int64(1 << 30), "sleep 1", true, []string{"TOKEN"}}, []any{s.Memory, s.Beside, s.FreshCopy, s.PrivateEnv})
}

func TestAnEntrysCommandIsSplitIntoWords(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string][]string{
		`go test -run 'TestOK$' .`:   {"go", "test", "-run", "TestOK$", "."},
		"echo '`a`' '~' '$HOME' a~b": {"echo", "`a`", "~", "$HOME", "a~b"},
		`pytest t.py::test[a] -k x*`: {"pytest", "t.py::test[a]", "-k", "x*"},
	} {
		require.NoError(t, os.WriteFile("s.yaml", []byte("format: 1\nscenarios:\n  - command: "+line+"\n"), 0o644))
		file, _ := cellsOf(t, "s.yaml")
		assert.Equal(t, want, file.Scenarios[0].Arms[0].Steps[0].CommandArgs())
	}
}

func TestAnEntrysExpectationReplacesAnArmsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("s.yaml", []byte("format: 1\nscenarios: [{scenario: respawn-race, expect: any}]\n"), 0o644))
	file, _ := cellsOf(t, "s.yaml")
	for _, arm := range file.Scenarios[0].Arms {
		assert.Equal(t, condition.Any, arm.Expected(condition.Condition{}).Kind)
	}
}

func TestOnlyWithoutTakesASettingFromAScenario(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("own.yaml", []byte("{command: x, setup: make, network: true, match: a, read_junit: r.xml}"), 0o644))
	load := func(keys string) (*sweep.File, error) {
		require.NoError(t, os.WriteFile("sweep.yaml", []byte("scenarios:\n- {scenario: own, "+keys+"}"), 0o644))
		return sweep.Load("sweep.yaml", t.TempDir())
	}
	for keys, want := range map[string][]any{
		"trials: 3": {"make", true, "a", "r.xml"},
		"without: [setup, network, match, read_junit]": {"", false, "", ""},
		"without: network, setup: other":               {"other", false, "a", "r.xml"},
	} {
		file, err := load(keys)
		require.NoError(t, err)
		s := file.Scenarios[0]
		assert.Equal(t, want, []any{s.Setup, s.Network, s.Match, s.ReadJUnit}, keys)
	}
	for key, value := range map[string]string{"setup": "''", "network": "false", "match": "''", "read_junit": "''"} {
		_, err := load(key + ": " + value)
		require.ErrorContains(t, err, "`without: "+key+"`")
	}
	_, err := load("without: load")
	assert.ErrorContains(t, err, "and not `load`")
}
