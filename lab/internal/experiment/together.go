package experiment

import (
	"context"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
)

// StartAhead starts side by side the containers that some blocks would start one by one, so that none starts
// beside a trial. It leaves every failure for the block to meet.
func (e *Experiment) StartAhead(ctx context.Context, blocks []plan.Block) {
	e.startEach(ctx, lo.UniqBy(blocks, func(block plan.Block) key { return keyOf(block, nil) }))
}

// startEach gives each block an idle container of its own.
func (e *Experiment) startEach(ctx context.Context, blocks []plan.Block) {
	idle := e.idle.count()
	blocks = lo.Filter(blocks, func(block plan.Block, _ int) bool {
		wanted := keyOf(block, nil)
		idle[wanted]--
		// Its cores are chosen at its turn. With a network, two setups could meet outside their containers.
		return idle[wanted] < 0 && block.Cell.Condition.Cores() == 0 && !block.Cell.Subject.Scenario.Network
	})
	if e.AtOnce < 2 || len(blocks) < 2 || len(blocks) > maxIdle {
		return
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(e.AtOnce)
	for _, block := range blocks {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			started, err := e.start(ctx, block, nil)
			if err == nil {
				closeAll(e.idle.put(started))
			}
			return err
		})
	}
	_ = group.Wait()
}

// Room is how many of a cell's trials can run at once and leave the cores mostly idle, by the CPU time of those so far.
func (e *Experiment) Room(cell *plan.Cell) int {
	const busyShare = 0.25
	e.mu.Lock()
	defer e.mu.Unlock()
	state := e.cells[cell.ID]
	if state == nil || state.cpu == 0 {
		return 1
	}
	took := wire.Duration(e.Tally.Cell(cell.ID).MS)
	return max(min(int(busyShare*float64(e.Host().CPUs)*float64(took)/float64(state.cpu)), e.AtOnce), 1)
}

// PlayTogether runs rounds of one cell at once, each of so many trials and in a fresh container.
func (e *Experiment) PlayTogether(ctx context.Context, cell *plan.Cell, sizes []int, budget Budget) error {
	defer e.Retire(cell)
	defer e.ShareCores()()
	blocks := lo.Map(sizes, func(size, _ int) plan.Block {
		e.lastRound++
		return plan.Block{Cell: cell, Count: size, Round: e.lastRound}
	})
	e.startEach(ctx, blocks)
	return e.playBlocks(ctx, Round{Budget: budget}, []*plan.Cell{cell}, blocks, len(blocks))
}
