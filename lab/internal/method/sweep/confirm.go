package sweep

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// confirm runs the rounds that the gate asks for, and tells whether the time was enough.
func (n *night) confirm(ctx context.Context, until deadline) (bool, error) {
	for {
		suspects := slices.DeleteFunc(n.ledger.Suspects(), func(s gate.Suspect) bool { return n.cells[s.Cell.ID] == nil })
		next := gate.Next(suspects)
		if len(next) == 0 || until.passed() {
			return len(next) == 0, nil
		}
		// Each of a cell's rounds needs containers of its own. Different cells may share them.
		n.Runner.RetireAll()
		for _, cell := range next {
			if err := n.round(ctx, cell.ID, len(cell.Rounds)+1, until); err != nil {
				return false, err
			}
		}
	}
}

// round runs what one round still lacks of tonight's build and of the baseline's, in a random order.
func (n *night) round(ctx context.Context, id string, number int, until deadline) error {
	if until.passed() {
		return nil
	}
	planned := &n.stored.Cells[slices.IndexFunc(n.stored.Cells, func(c store.SweepCell) bool { return c.ID == id })]
	beside, err := n.besideCell(ctx, planned)
	if err != nil {
		return err
	}
	sides := []*plan.Cell{inStage(n.cells[id], store.StageConfirm)}
	if beside != nil {
		sides = append(sides, beside)
	}
	n.random.Shuffle(len(sides), func(i, j int) { sides[i], sides[j] = sides[j], sides[i] })
	for _, side := range sides {
		cause := n.fill(ctx, *planned, side, number, until)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case cause == nil:
		case side == beside:
			return n.useBand(planned, fmt.Errorf("it no longer runs: %w", cause))
		default:
			delete(n.cells, id)
			return n.fault(ctx, side.Scenario, cause)
		}
	}
	return nil
}

// fill makes up for errors of the lab, as long as some trials come through.
func (n *night) fill(ctx context.Context, planned store.SweepCell, side *plan.Cell, round int, until deadline) error {
	for fruitless := 0; ; {
		owed := n.ledger.Owed(planned, side.Stage, round)
		if owed == 0 || until.passed() {
			return nil
		}
		why := "no trial ran"
		if err := n.Runner.Run(ctx, []plan.Block{{Cell: side, Count: owed, Round: round}}, func(_ *plan.Cell, result experiment.Result) bool {
			n.ledger.Add(result.Trial)
			if result.Status == store.Error {
				why = "its trials are errors: " + result.Signature
			}
			return !until.passed()
		}); err != nil {
			return err
		}
		if n.ledger.Owed(planned, side.Stage, round) == owed {
			if fruitless++; fruitless == attempts {
				return errors.New(why)
			}
		}
	}
}

func inStage(cell *plan.Cell, stage string) *plan.Cell {
	staged := cell.InStage(stage)
	staged.Planned, staged.Expect = 0, condition.Expect{Kind: condition.Any}
	return staged
}

// besideCell gives the cell in the baseline's own build, or nil where the band stands in for it.
func (n *night) besideCell(ctx context.Context, planned *store.SweepCell) (*plan.Cell, error) {
	if cell := n.beside[planned.ID]; cell != nil || planned.Rebuilt.From == store.FromNowhere {
		return cell, nil
	}
	n.Note("confirming " + planned.ID)
	accepted := n.accepted[planned.ID]
	own := n.rebuild(ctx, accepted.Subject, n.cells[planned.ID].Subject)
	var cell *plan.Cell
	cause := own.err
	if cause == nil {
		cell = inStage(plan.NewCell(own.subject, accepted.Arm, accepted.Condition), store.StageBaseline)
		cause = n.Runner.Prepare(ctx, cell)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if cause != nil {
		return nil, n.useBand(planned, cause)
	}
	n.beside[planned.ID], planned.Rebuilt = cell, store.Rebuilt{From: own.from}
	return cell, n.save()
}

func (n *night) useBand(planned *store.SweepCell, cause error) error {
	n.Note(fmt.Sprintf("%s is held against the declared band, since the baseline's own build cannot be run: %v", planned.ID, cause))
	delete(n.beside, planned.ID)
	planned.Rebuilt = store.Rebuilt{From: store.FromNowhere, Why: cause.Error()}
	return n.save()
}

func (n *night) save() error {
	return store.WriteFile(filepath.Join(n.Writer.Dir(), store.SweepFile), n.stored)
}
