package plan

import (
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// steps are those of the cell's arm, narrowed to the tests that its condition names.
func (c *Cell) steps() ([]wire.Step, error) {
	written, err := c.Does()
	if err != nil {
		return nil, err
	}
	steps, tests := scenario.Compile(written.Arms[0].Steps), c.Condition.Tests()
	if len(tests) == 0 {
		return steps, nil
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
func (c *Cell) Listed(output []byte) ([]string, error) {
	steps, err := c.steps()
	if err != nil {
		return nil, err
	}
	runner, err := testkind.Of(steps)
	if err != nil {
		return nil, err
	}
	return runner.Listed(steps, string(output)), nil
}
