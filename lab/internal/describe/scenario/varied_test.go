package scenario

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

const swept = `
name: café au lait
env: {N: 64, DELAY: 1s, CODE: 3}
timeout: ${N}s
memory: ${N}MiB
temp_size: ${N}KiB
processes: $N
steps:
  - together:
      - pause: ${DELAY}
      - until: {run: x, exit: $CODE, stderr: {want: '', keep: E}}
        within: ${N}ms
        every: ${N}us
`

const hooked = `
before_all: {run: all}
before_each: {run: before}
after_each: {run: after}
arms:
  command:
    before_all: {run: own-all}
    before_each: {run: own-before}
    after_each: {run: own-after}
    steps: {run: x}
  other:
    steps: {run: y}
`

func TestEachCellFillsInItsOwnNumbers(t *testing.T) {
	s := mustParse(t, swept)
	cell, err := s.Under("command", condition.Condition{"env.DELAY": "5ms"})
	require.NoError(t, err)
	assert.Equal(t, []any{64 * time.Second, int64(64 << 20), int64(64 << 10), int64(64)}, []any{cell.Timeout, cell.Memory, cell.TempSize, cell.Processes})
	probe := wire.Step{Run: &wire.Run{Args: []wire.Template{"x"}, Exit: 3, Stderr: &wire.Stderr{Keep: "E", Want: new(wire.Template(""))}}}
	assert.Equal(t, []wire.Step{{Together: [][]wire.Step{
		{{Pause: 5 * time.Millisecond}},
		{{Until: &wire.Until{Probe: probe, Within: 64 * time.Millisecond, Every: 64 * time.Microsecond}}},
	}}}, Compile(cell.Arms[0].Steps))
	assert.Equal(t, mustParse(t, swept), s, "the scenario itself is unchanged")
	assert.Equal(t, s, mustParse(t, s.Encode()))
}

func TestASweepOfPausesCanStartAtZero(t *testing.T) {
	for _, zero := range []string{"0", "0s", "0 ms"} {
		cell, err := mustParse(t, "steps: {pause: $D}").Under("command", condition.Condition{"env.D": zero})
		require.NoError(t, err)
		assert.Equal(t, []wire.Step{{}}, Compile(cell.Arms[0].Steps))
	}
}

func TestAValueThatCannotBeFilledInSaysWhy(t *testing.T) {
	for env, want := range map[string]string{
		"":                  "race: `pause: $D`: D has no value here",
		"env: {D: 5}":       "race: `pause: $D`: `pause: 5` needs a unit",
		"env: {D: -1s}":     "wants a duration above zero",
		"env: {D: $E}":      "no further variable",
		"private_env: D=1s": "give --vary D=VALUE",
	} {
		_, err := mustParse(t, "steps: {pause: $D}\n"+env).Under("command", nil)
		require.ErrorContains(t, err, want)
		assert.True(t, fault.IsInput(err))
	}
}

func TestAnOverrideReplacesAVariedSetting(t *testing.T) {
	s := mustParse(t, swept)
	_, err := Override{Timeout: time.Hour}.Apply("", s)
	require.NoError(t, err)
	cell, err := mustParse(t, s.Encode()).Under("command", nil)
	require.NoError(t, err)
	assert.Equal(t, time.Hour, cell.Timeout)
	assert.EqualValues(t, 64, cell.Processes)
}

func TestAShimsDelayCanBeSwept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "slow.yaml")
	require.NoError(t, os.WriteFile(path, []byte("program: mv\nlate: ${DELAY}"), 0o600))
	stored, err := LoadShim(path)
	require.NoError(t, err)
	shim, err := mustParse(t, swept).ShimUnder(stored, condition.Condition{"env.DELAY": "5ms"})
	require.NoError(t, err)
	assert.Equal(t, wire.Shim{Program: "mv", Late: 5 * time.Millisecond}, shim)
}

func TestAHoldsLengthCanBeSwept(t *testing.T) {
	s := mustParse(t, "command: x\nhold: call=write,for=${D}\nvary: D=1000us,2s")
	conditions, err := condition.Expand(mustParse(t, s.Encode()).Matrix)
	require.NoError(t, err)
	assert.Equal(t, []condition.Condition{{"hold": "call=write,for=1ms", "env.D": "1000us"}, {"hold": "call=write,for=2s", "env.D": "2s"}}, conditions)

	_, err = Parse("race.yaml", []byte("command: x\nhold: call=write,for=${D}"))
	require.ErrorContains(t, err, "whose variables come from `vary`")
}

func TestAnArmsHooksRunInsideTheScenarios(t *testing.T) {
	s := mustParse(t, hooked)
	order := func(arm string) (programs []string) {
		cell, err := s.Under(arm, nil)
		require.NoError(t, err)
		for _, steps := range [][]Step{cell.BeforeAll, cell.BeforeEach, cell.Arms[0].Steps, cell.AfterEach} {
			for _, step := range steps {
				programs = append(programs, step.Run)
			}
		}
		return programs
	}
	assert.Equal(t, []string{"all", "own-all", "before", "own-before", "x", "own-after", "after"}, order("command"))
	assert.Equal(t, []string{"all", "before", "y", "after"}, order("other"))

	s.Arms = s.Arms[:1]
	assert.Equal(t, s, mustParse(t, s.Encode()))
}
