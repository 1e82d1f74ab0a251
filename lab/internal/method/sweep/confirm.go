package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats/gate"
)

// confirm runs the rounds that the gate asks for, and tells whether the time was enough.
func (n *night) confirm(ctx context.Context, budget experiment.Budget) (bool, error) {
	for {
		suspects := slices.DeleteFunc(n.suspects(), func(s gate.Suspect) bool { return n.cells[s.Cell.ID] == nil })
		next := gate.Next(suspects)
		if len(next) == 0 || budget.Spent() {
			return len(next) == 0, nil
		}
		ids := lo.Map(next, func(s gate.Suspect, _ int) string { return s.Cell.ID })
		n.Status(func() string {
			return fmt.Sprintf("round %d of confirming %s", len(next[0].Cell.Rounds)+1, page.Some(ids, 1, " "))
		})
		// Each of a cell's rounds needs containers of its own. Different cells may share them.
		n.RetireAll()
		for _, suspect := range next {
			if err := n.round(ctx, suspect, budget); err != nil {
				return false, err
			}
		}
	}
}

// round runs what one round still lacks of tonight's build and of the baseline's, in a random order.
// It makes up for errors of the lab, as long as some trials come through.
func (n *night) round(ctx context.Context, suspect gate.Suspect, budget experiment.Budget) error {
	if budget.Spent() {
		return nil
	}
	planned, number := n.planned(suspect.Cell.ID), len(suspect.Cell.Rounds)+1
	beside, err := n.besideCell(ctx, planned)
	if err != nil {
		return err
	}
	// A round that a resumed run had begun keeps its size.
	if n.stored.Rule > gate.ThirdRule && len(planned.RoundSizes) == number-1 {
		size := gate.RoundSize(planned.Planned)
		if beside != nil {
			size = suspect.RoundSize(planned.Planned)
		}
		planned.RoundSizes = append(planned.RoundSizes, size)
		if err := n.Save(SweepFile, n.stored); err != nil {
			return err
		}
	}
	sides := lo.Compact([]*plan.Cell{inStage(n.cells[planned.ID], StageConfirm), beside})
	for err == nil && !budget.Spent() {
		groups := lo.FilterMap(sides, func(side *plan.Cell, _ int) (experiment.Group, bool) {
			owed := n.owed(planned, side.Stage, number)
			return experiment.Group{Cells: []*plan.Cell{side}, Trials: owed}, owed > 0
		})
		if len(groups) == 0 {
			return nil
		}
		err = n.Play(ctx, experiment.Round{Groups: groups, Budget: budget, Number: number, Turn: planned.roundSize(number), KeepContainers: true})
	}
	if failed, isCells := errors.AsType[*experiment.CellError](err); isCells && failed.Cell == beside {
		return n.useBand(planned, fmt.Errorf("it no longer runs: %w", err))
	}
	return n.giveUp(ctx, err)
}

func inStage(cell *plan.Cell, stage string) *plan.Cell {
	staged := cell.InStage(stage)
	staged.Planned, staged.Expect = 0, condition.Expect{Kind: condition.Any}
	return staged
}

// besideCell gives the cell in the baseline's own build, or nil where the band stands in for it.
func (n *night) besideCell(ctx context.Context, planned *PlannedCell) (*plan.Cell, error) {
	if cell := n.beside[planned.ID]; cell != nil || planned.Rebuilt.From == FromNowhere {
		return cell, nil
	}
	accepted := n.accepted[planned.ID]
	own := n.rebuild(ctx, accepted.Subject, n.cells[planned.ID].Subject)
	var cell *plan.Cell
	cause := own.err
	if cause == nil {
		cell = inStage(plan.NewCell(own.subject, accepted.Arm, accepted.Condition), StageBaseline)
		cause = n.Prepare(ctx, cell)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if cause != nil {
		return nil, n.useBand(planned, cause)
	}
	n.beside[planned.ID], planned.Rebuilt = cell, Rebuilt{From: own.from, Differs: own.differs}
	return cell, n.Save(SweepFile, n.stored)
}

func (n *night) useBand(planned *PlannedCell, cause error) error {
	n.Note(fmt.Sprintf("%s is compared with its stored figures, since the baseline's own build cannot be run: %v", planned.ID, cause))
	delete(n.beside, planned.ID)
	planned.Rebuilt = Rebuilt{From: FromNowhere, Why: cause.Error()}
	return n.Save(SweepFile, n.stored)
}
