// Package paired sets two revisions against each other round by round. Compare and bisect both measure and judge by it.
package paired

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// Patience is after how many trials without a failure a pair is given up, where the user set no budget.
const Patience = 1000

// Conditions lists those of a scenario, which must come down to one arm.
func Conditions(kind store.Kind, written *scenario.Scenario) ([]condition.Condition, error) {
	if len(written.Arms) != 1 {
		names := lo.Map(written.Arms, func(arm scenario.Arm, _ int) string { return arm.Name })
		return nil, fault.Inputf("%s runs one arm at each revision; choose one of %s with --arm", kind, strings.Join(names, ", "))
	}
	return condition.Expand(written.Matrix)
}

// Cell puts a revision's one arm under another name. No expectation applies to it.
func Cell(made *plan.Subject, name string, under condition.Condition) *plan.Cell {
	cell := plan.NewCell(made, made.Scenario.Arms[0].Name, under).As(name)
	cell.Expect = condition.Expect{Kind: condition.Any}
	return cell
}

// Text writes failures of trials.
func Text(s store.Score) string {
	text := fmt.Sprintf("%d/%d", s.Failures, s.Trials)
	if s.Other > 0 {
		text += fmt.Sprintf(" (and %s)", page.Quantity(s.Other, "other failure"))
	}
	return text
}

// RateText adds the rate and its interval.
func RateText(s store.Score, sequential bool) string {
	text := page.Rate(summary.Count(s.Failures, s.Trials, sequential))
	if s.Other > 0 {
		text += fmt.Sprintf(", %d other", s.Other)
	}
	return text
}

// Short is enough of a hash to name its commit.
func Short(commit string) string { return commit[:min(len(commit), 12)] }
