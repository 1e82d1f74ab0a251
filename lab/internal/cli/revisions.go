package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/compare"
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

// oneArm loads the command or scenario, which must come down to one arm, and lists its conditions.
func (f *trialFlags) oneArm(cmd *cobra.Command, args []string) (*scenario.Scenario, []condition.Condition, error) {
	scenarios, err := f.scenarios(cmd, args)
	if err != nil {
		return nil, nil, err
	}
	if len(scenarios) != 1 {
		return nil, nil, fault.Inputf("%s needs one scenario, or a command after `--`", cmd.Name())
	}
	written := scenarios[0]
	if len(written.Arms) != 1 {
		var names []string
		for _, arm := range written.Arms {
			names = append(names, arm.Name)
		}
		return nil, nil, fault.Inputf("%s runs one arm at each revision; choose one of %s with --arm", cmd.Name(), strings.Join(names, ", "))
	}
	conditions, err := condition.Expand(written.Matrix)
	return written, conditions, err
}

// revisionCell puts a subject's one arm under another name. No expectation applies to it.
func revisionCell(made *plan.Subject, name string, under condition.Condition) *plan.Cell {
	cell := plan.NewCell(made, made.Scenario.Arms[0].Name, under).As(name)
	cell.Expect = condition.Expect{Kind: condition.Any}
	return cell
}

func budgetFromNow(limit time.Duration) compare.Budget {
	started := time.Now()
	return compare.Budget{Limit: limit, Elapsed: func() time.Duration { return time.Since(started) }}
}

// occasionalNotes passes on one note every few seconds, with the time so far.
func (b *bench) occasionalNotes() func(string) {
	const gap = 5 * time.Second
	started, last := time.Now(), time.Time{}
	return func(text string) {
		if time.Since(last) >= gap {
			last = time.Now()
			b.note(fmt.Sprintf("%s: %s", time.Since(started).Round(time.Second), text))
		}
	}
}
