package hunt

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
)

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
