package plan

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
	"github.com/racelab/racelab/lab/internal/testkind/pytest"
)

// steps are those of the cell's arm, narrowed to the build and the tests that its condition names.
func (c *Cell) steps() ([]wire.Step, error) {
	written, err := c.Does()
	if err != nil {
		return nil, err
	}
	steps, err := gotest.OnlyVariant(scenario.Compile(written.Arms[0].Steps), c.Condition.Env())
	steps = gotest.WithPins(steps, c.Condition.Pins())
	tests := c.Condition.Tests()
	if err != nil || len(tests) == 0 {
		return steps, err
	}
	runner, err := testkind.Of(steps)
	if err != nil {
		return nil, err
	}
	return runner.Select(steps, tests)
}

func listing(steps []wire.Step) ([]wire.Step, error) {
	runner, err := testkind.Of(steps)
	if err != nil {
		return nil, err
	}
	return runner.List(steps), nil
}

// Listed reads the output of a trial of a Block with List. The names are fit for condition.TestList.
func (c *Cell) Listed(output []byte, results []store.Test) ([]string, error) {
	steps, err := c.steps()
	if err != nil {
		return nil, err
	}
	runner, err := testkind.Of(steps)
	if err != nil {
		return nil, err
	}
	names := lo.Map(results, func(test store.Test, _ int) string { return test.Name })
	return runner.Listed(steps, wire.Listing{Output: string(output), Results: names, Table: c.Subject.Statements}), nil
}

// program names what the cell's container tests: its Go test binary, or else the first program of its only arm.
func (c *Cell) program() string {
	steps, _ := c.steps() // the block's request reports an error
	if i := slices.IndexFunc(steps, gotest.Runner{}.Runs); i >= 0 {
		if gotest.SetsProcessors(steps[i]) {
			return ""
		}
		return string(steps[i].Run.Args[0])
	}
	if len(c.Subject.Scenario.Arms) > 1 || len(steps) == 0 || steps[0].Run == nil || len(steps[0].Run.Args) == 0 || steps[0].Run.Args[0] == "go" {
		return ""
	}
	return string(steps[0].Run.Args[0])
}

// SelectsResults reports whether the test axis takes the names of the cell's results. pytest's are not its node ids.
func (c *Cell) SelectsResults() bool {
	steps, _ := c.steps() // the block's request reports an error
	runner, err := testkind.Of(steps)
	return err == nil && runner != testkind.Runner(pytest.Runner{})
}
