package testkind_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// stepsOf takes commands with "; " between them. A tilde is a space within a word.
func stepsOf(commands string) []wire.Step {
	var steps []wire.Step
	for command := range strings.SplitSeq(commands, "; ") {
		run := new(wire.Run)
		for word := range strings.FieldsSeq(command) {
			run.Args = append(run.Args, wire.Literal(strings.ReplaceAll(word, "~", " ")))
		}
		steps = append(steps, wire.Step{Run: run})
	}
	return steps
}

const (
	binaryA   = "/racelab/bin/go-test-1/a.test"
	binaryB   = "/racelab/bin/go-test-1/b.test"
	announceA = "/racelab/bin/go-test-1/racelab-announce ===~PKG~~~m/a.v2; "
	announceB = "/racelab/bin/go-test-1/racelab-announce ===~PKG~~~m/b; "
)

func TestSelectRunsOnlyTheTestsNamed(t *testing.T) {
	both := announceA + binaryA + "; " + announceB + binaryB
	for _, c := range []struct{ command, tests, want string }{
		{binaryA + " -test.v=true word", "TestA TestB/x.TestY(1)", binaryA + ` -test.run=^TestA$|^TestB$/^x\.TestY\(1\)$ -test.v=true word`},
		{binaryA + " -test.run=A$/fast|B", "TestA TestB", binaryA + " -test.run=^TestA$/fast|^TestB$"},
		{both, "m/b.TestA", announceB + binaryB + " -test.run=^TestA$"},
		{both, "m/a.v2.TestA/x", announceA + binaryA + " -test.run=^TestA$/^x$"},
		{"pytest -q tests other -k slow", "tests/a.py::test", "pytest -q -k slow tests/a.py::test"},
		{"python3 -m pytest -o addopts= -p plugin tests/a.py", `"tests/a.py::test[$a, b]"`, "python3 -m pytest -o addopts= -p plugin tests/a.py::test[$a,~b]"},
		{"uv run pytest --reruns 2 --cov tests --slow tests/ -- more", "tests/a.py::test", "uv run pytest --reruns 2 --cov tests --slow tests/a.py::test"},
	} {
		value, err := condition.Parse(condition.Test, c.tests)
		require.NoError(t, err)
		assert.NotContains(t, value, ",")
		steps := stepsOf(c.command)
		runner, err := testkind.Of(steps)
		require.NoError(t, err)
		selected, err := runner.Select(steps, condition.Condition{condition.Test: value}.Tests())
		require.NoError(t, err)
		assert.Equal(t, stepsOf(c.want), selected, c.command)
		assert.Equal(t, stepsOf(c.command), steps)
	}
}

func TestASelectionThatCannotApplyIsBadInput(t *testing.T) {
	for _, command := range []string{"sh -c pytest~-q", "pip install pytest"} {
		_, err := testkind.Of(stepsOf(command))
		assert.True(t, fault.IsInput(err), command)
	}
	steps := stepsOf(announceA + binaryA)
	runner, err := testkind.Of(steps)
	require.NoError(t, err)
	_, err = runner.Select(steps, []string{"m/gone.TestA"})
	assert.ErrorContains(t, err, "no test named m/gone.TestA")
}

func TestListedNamesWhatTheCommandWouldRun(t *testing.T) {
	for command, c := range map[string]struct {
		output string
		want   []string
	}{
		binaryA + " -test.skip=B": {"\n=== PKG   m/a\nTestA\nTestB\nBenchmarkA\nTesting is fun\nExample\n", []string{"m/a.TestA", "m/a.Example"}},
		"pytest -v":               {"a/b.py::C::test[x y]\na/b.py::test\n\n2 tests collected in 0.01s\n", []string{"a/b.py::C::test[x y]", "a/b.py::test"}},
	} {
		runner, err := testkind.Of(stepsOf(command))
		require.NoError(t, err)
		assert.Equal(t, c.want, runner.Listed(stepsOf(command), wire.Listing{Output: c.output}))
	}
	assert.Equal(t, "a.b.C.test[x/y]", testkind.ResultName("a/b.py::C::test[x/y]"))
	assert.Equal(t, "m/a.TestA/std::vector", testkind.ResultName("m/a.TestA/std::vector"))
}
