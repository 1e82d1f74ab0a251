package hunt

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// Begin builds the scenario and starts the run. It sets the options' Subject, Arm and Base.
func Begin(ctx context.Context, e *experiment.Experiment, written *scenario.Scenario, options *Options) (err error) {
	if options.Base, err = StartingCondition(written.Matrix); err != nil {
		return err
	}
	if options.Arm = written.Arms[0].Name; len(written.Arms) > 1 {
		e.Note("hunting the arm " + options.Arm + "; --arm names another")
	}
	written.Arms, written.Matrix = written.Arms[:1], matrixOf(options.Base)
	if options.Subject, err = e.Make(ctx, written, plan.Source{Rewrite: true}); err != nil {
		return err
	}
	if err := e.Begin(store.KindHunt, "hunt-"+written.Name, options.Subject); err != nil {
		return err
	}
	// Images are built before the budget starts to run.
	return e.Prepare(ctx, PlainCell(*options))
}

// SearchAndSave makes the search's answer the run's.
func SearchAndSave(ctx context.Context, e *experiment.Experiment, options Options) (*Hunt, error) {
	options.Save = func(answer *Hunt) error { return e.Save(File, answer) }
	answer, err := Search(ctx, e, options)
	if answer.Coverage.OutOfBudget {
		e.Ending = store.OutOfBudget
	}
	return answer, err
}

// StartingCondition picks from a scenario's matrix the one condition that the search adds to. An axis
// with several values is put at its plain value, or at its first where the plain one would not do.
func StartingCondition(matrices []condition.Matrix) (condition.Condition, error) {
	all, err := condition.Expand(matrices)
	if err != nil {
		return nil, err
	}
	start := all[0].Without()
	for axis, first := range all[0] {
		has := func(value string) func(condition.Condition) bool {
			return func(c condition.Condition) bool { return c[axis] == value }
		}
		switch {
		case !slices.ContainsFunc(all, func(c condition.Condition) bool { return !has(first)(c) }):
		case slices.Contains([]condition.Axis{condition.CPUs, condition.Cores, condition.GOMAXPROCS, condition.Load, condition.Shim, condition.Hold}, axis):
			delete(start, axis)
		case slices.ContainsFunc(all, has(condition.Plain(axis))):
			start[axis] = condition.Plain(axis)
		}
	}
	return start, nil
}

// PlainCell is the first cell that a hunt runs. All the others use the same image.
func PlainCell(o Options) *plan.Cell {
	return plan.NewCell(o.Subject, o.Arm, o.Base).InStage(stagePlain)
}

func matrixOf(c condition.Condition) []condition.Matrix {
	if len(c) == 0 {
		return nil
	}
	return []condition.Matrix{lo.MapValues(c, func(value string, _ condition.Axis) []string { return []string{value} })}
}

// PrivateSettings are a scenario's private variables, as KEY=VALUE.
func PrivateSettings(s *scenario.Scenario) (settings []string) {
	for _, setting := range s.PrivateEnv {
		if !strings.Contains(setting, "=") {
			setting += "=" + os.Getenv(setting)
		}
		settings = append(settings, setting)
	}
	return settings
}

// PrivateValues are the words that no hold or name may contain.
func PrivateValues(s *scenario.Scenario) (values []string) {
	for _, setting := range PrivateSettings(s) {
		_, value, _ := strings.Cut(setting, "=")
		values = append(values, value)
	}
	return values
}
