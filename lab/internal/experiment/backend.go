package experiment

import (
	"context"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// Backend is where trials run: backend/docker, or backend/sim in tests.
type Backend interface {
	// Host describes the machine that the containers run on.
	Host() store.Host
	// Now is the clock that budgets are kept by.
	Now() time.Time
	// Make snapshots and compiles a scenario's files.
	Make(ctx context.Context, written *scenario.Scenario, from plan.Source) (*plan.Subject, error)
	// Prepare builds what the cell's containers need. It may be called for several cells at once.
	Prepare(ctx context.Context, cell *plan.Cell) error
	// Start makes a container that is ready for the block, on the CPUs at the given positions or, given none, on all.
	Start(ctx context.Context, block plan.Block, cpuset []int) (Container, store.Container, error)
}

// Container runs one block at a time.
type Container interface {
	// Run numbers the block's trials from first, and abandons the rest once each returns false.
	Run(ctx context.Context, block plan.Block, first int, each func(Result) bool) (Done, error)
	// Ended says whether the container went away since its last block.
	Ended() bool
	Close()
}

// Done is the end of a block.
type Done struct {
	Usage wire.Usage
	// Spent says that the container is unfit for more trials. The rest of the block needs a new one.
	Spent bool
}

// Result is a stored trial, with what is not stored.
type Result struct {
	store.Trial
	Text  []byte // all of its output
	Calls []wire.Call
	// CPU is its share of its block's CPU time, where Trials ran it and the engine says.
	CPU      time.Duration
	Trace    *wire.Trace
	Hang     *wire.Hang
	Skipping *wire.Skipped
	Events   []pin.Event // what a trial with pins logged
	Bubbled  bool        // a hold fired in a synctest bubble
}

// Fault is the agent's refusal of a setup or a block.
type Fault struct{ wire.Fault }

func (f *Fault) Error() string { return f.Message }

// LostError says that a container can no longer be heard.
type LostError struct{ Why string }

func (e *LostError) Error() string { return "lost the container: " + e.Why }

// CellError says which cell's block an error came from. It adds nothing to the error's text.
type CellError struct {
	Cell *plan.Cell
	Err  error
}

func (e *CellError) Error() string { return e.Err.Error() }
func (e *CellError) Unwrap() error { return e.Err }
