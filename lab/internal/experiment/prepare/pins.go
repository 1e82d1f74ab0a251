package prepare

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/testkind/pytest"
)

// pinsOf lists those that any condition of the scenario has.
func pinsOf(s *scenario.Scenario) []wire.Pin {
	conditions, _ := condition.Expand(s.Matrix) // planning the cells reports a bad matrix
	return lo.Uniq(lo.FlatMap(conditions, func(c condition.Condition, _ int) []wire.Pin { return c.Pins() }))
}

func runsPython(s *scenario.Scenario) bool {
	return slices.ContainsFunc(s.Arms, func(arm scenario.Arm) bool { return pytest.RunsPython(scenario.Compile(arm.Steps)) })
}

// checkPins refuses a pin that could never apply, unless an edit may have changed its statement.
func checkPins(subject *plan.Subject, from plan.Source) error {
	table := subject.Statements
	for _, p := range pinsOf(subject.Scenario) {
		isGo := len(subject.Stored.Go) > 0
		switch {
		case p.Kind == pin.Zone, p.Kind == pin.HashSeed:
		case !isGo && runsPython(subject.Scenario) && (pytest.NeedsModule(p) || p.Kind == pin.Order):
		case !isGo && (pytest.NeedsModule(p) || p.Kind == pin.Order):
			return fault.Inputf("pin %s: the command must be `go test` or pytest, with no shell or script around it", p)
		case !isGo:
			return fault.Inputf("pin %s: the command must be `go test`, with no shell or script around it", p)
		case table == nil || !p.NeedsLibrary():
		case table.Unpinned != "":
			return fault.Inputf("pin %s: %s", p, table.Unpinned)
		case p.At.File != "" && p.At.Func == "" && !from.Edited:
			_, err := table.Find(p.At)
			// A variable of the package is set by no statement.
			isVariable := p.Kind != pin.Collect && p.At.Text == "" && subject.Sources[p.At.File] != nil
			if err != nil && !isVariable {
				return fault.Inputf("pin %s: %w", p, err)
			}
		}
	}
	return nil
}
