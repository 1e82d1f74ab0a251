package experiment

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/store"
)

const mostBarrenRounds = 4

// ErrOnlyErrors ends rounds that would otherwise go on without measuring anything.
var ErrOnlyErrors = fmt.Errorf("every trial in %d containers in a row was an error", mostBarrenRounds)

// Round is trials that are to be compared with each other.
type Round struct {
	Groups []Group
	Budget Budget
	// Number is stored with each trial. 0 takes the run's next.
	Number int
	// Turn is how many trials a cell runs before the next has its turn. 0 means 1.
	Turn int
	// KeepContainers lets later trials use this round's containers. The round is then no independent vote.
	KeepContainers bool
	// Each, if set, sees every trial.
	Each func(*plan.Cell, Result)
}

// Group is cells that each get the same number of trials in a round.
type Group struct {
	Cells  []*plan.Cell
	Trials int
}

// Play runs one round, or as much of it as the budget allows. The cells take turns, in a new random
// order each time, so that drift on the host falls on all of them alike.
func (e *Experiment) Play(ctx context.Context, round Round) error {
	if round.Number == 0 {
		round.Number = e.lastRound + 1
	}
	e.lastRound = max(e.lastRound, round.Number)
	cells := lo.FlatMap(round.Groups, func(group Group, _ int) []*plan.Cell { return group.Cells })
	if !round.KeepContainers {
		defer e.Retire(cells...)
	}
	blocks := e.turns(round, len(cells) == 1)
	e.StartAhead(ctx, blocks)
	return e.playBlocks(ctx, round, cells, blocks, e.Jobs)
}

func (e *Experiment) playBlocks(ctx context.Context, round Round, cells []*plan.Cell, blocks []plan.Block, jobs int) error {
	measured := map[*plan.Cell]bool{}
	err := e.run(ctx, blocks, jobs, func(cell *plan.Cell, result Result) bool {
		measured[cell] = measured[cell] || result.Status != store.Error
		if round.Each != nil {
			round.Each(cell, result)
		}
		return !round.Budget.Spent()
	})
	if err != nil {
		return err
	}
	for _, cell := range cells {
		state, err := e.enroll(cell)
		if err != nil {
			return err
		}
		if measured[cell] {
			state.barrenRounds = 0
		} else if state.barrenRounds++; state.barrenRounds >= mostBarrenRounds {
			return &CellError{cell, fmt.Errorf("%s: %w", cell.ID, ErrOnlyErrors)}
		}
	}
	return nil
}

// turns gives a cell that runs alone one block. Among others each turn is a block, so that all are run alike.
func (e *Experiment) turns(round Round, alone bool) []plan.Block {
	most := 0
	for _, group := range round.Groups {
		most = max(most, group.Trials)
	}
	turn := max(round.Turn, 1)
	if alone {
		turn = most
	}
	var blocks []plan.Block
	for done := 0; done < most; done += turn {
		for _, g := range e.Random.Perm(len(round.Groups)) {
			group := round.Groups[g]
			if done >= group.Trials {
				continue
			}
			for _, i := range e.Random.Perm(len(group.Cells)) {
				blocks = append(blocks, plan.Block{Cell: group.Cells[i], Count: min(turn, group.Trials-done), Round: round.Number})
			}
		}
	}
	return blocks
}
