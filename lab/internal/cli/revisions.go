package cli

import (
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
)

// leadingRevisions takes what stands before `--`, or else before the last argument, which names a scenario.
func leadingRevisions(cmd *cobra.Command, args []string) (revisions, rest []string) {
	count := cmd.ArgsLenAtDash()
	if count < 0 {
		count = max(len(args)-1, 0)
	}
	count = min(count, 2)
	return args[:count:count], args[count:]
}

// oneScenario loads the command or the scenario that follows the revisions.
func (f *trialFlags) oneScenario(cmd *cobra.Command, args []string) (*scenario.Scenario, error) {
	scenarios, err := f.scenarios(cmd, args)
	if err != nil {
		return nil, err
	}
	if len(scenarios) != 1 {
		return nil, fault.Inputf("%s needs one scenario, or a command after `--`", cmd.Name())
	}
	return scenarios[0], nil
}
