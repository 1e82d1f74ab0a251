package plan

import (
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Block is consecutive trials of one cell.
type Block struct {
	Cell  *Cell
	Count int
	Round int  // stored with each trial, for strategies that let blocks vote
	Watch bool // list each trial's system calls
	List  bool // print the tests for Cell.Listed, and run none
	Trace bool // of the statements of a rewritten build

	// Unstored trials are only given to the caller. A search runs thousands, each with changes of its own.
	Unstored bool
	// NotAfterFailure gives up the container if a trial fails.
	NotAfterFailure bool
	Holds           []wire.Hold // before those of the cell's condition
	Skipping        *wire.Skipping
}

// Filtered says whether the block needs a container whose system calls can be held and watched.
func (b Block) Filtered() bool {
	return b.Watch || slices.ContainsFunc(b.AllHolds(), wire.Hold.OnCall)
}

// AllHolds has the block's own holds, and then its cell's.
func (b Block) AllHolds() []wire.Hold { return slices.Concat(b.Holds, b.Cell.Condition.Holds()) }

// A block has a fixed cost, since its load must start and settle. These keep that cost small, and
// still spread a cell over the whole run.
const (
	maxPasses      = 10
	trialsPerBlock = 5
)

// Blocks orders the planned trials that are not yet done. It makes several passes over the cells, each
// in a new order, so that drift on the host falls on all cells alike.
func Blocks(cells []*Cell, done map[string]int, seed uint64) []Block {
	most := 0
	for _, cell := range cells {
		most = max(most, cell.Planned-done[cell.ID])
	}
	passes := min(max(most/trialsPerBlock, 2), maxPasses)

	random := rand.New(rand.NewPCG(seed, 0))
	var blocks []Block
	for pass := range passes {
		for _, i := range random.Perm(len(cells)) {
			left := cells[i].Planned - done[cells[i].ID]
			count := left*(pass+1)/passes - left*pass/passes
			if left < passes { // too few to spread, so they pay for one block
				count = lo.Ternary(pass == i%passes, left, 0)
			}
			if count > 0 {
				blocks = append(blocks, Block{Cell: cells[i], Count: count})
			}
		}
	}
	return blocks
}

// Pass is one pass over the cells for a run that has no planned end. Its blocks start at one trial, so
// that slow trials reach every cell, and grow, so that fast ones do not pay a block's cost each.
func Pass(cells []*Cell, pass, seed uint64) []Block {
	const largestBlock = 100
	var blocks []Block
	for _, i := range rand.New(rand.NewPCG(seed, pass)).Perm(len(cells)) {
		blocks = append(blocks, Block{Cell: cells[i], Count: int(min(pass+1, largestBlock))})
	}
	return blocks
}
